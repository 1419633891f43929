"""Time Caffe models beside OpenCV 4's Caffe reader, and print a Markdown table.

Each folder holds a deploy.prototxt and a model.caffemodel. It needs `opencv-python-headless<5`.
"""

import argparse
import statistics
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from timing import milliseconds, print_table

import pydarknet

ROUNDS = 3


def compare(folder: Path, threads: int, batch: int, size: tuple[int, int] | None) -> list[object]:
    files = str(folder / "deploy.prototxt"), str(folder / "model.caffemodel")
    net = pydarknet.load(
        *files, scale=1 / 255, color="rgb", device="cpu", threads=threads, size=size
    )
    x = np.random.default_rng(0).random((batch, *net.input_shape), np.float32)
    cv2.setNumThreads(threads)
    peer = cv2.dnn.readNetFromCaffe(*files)  # type: ignore[attr-defined,unused-ignore]
    names = peer.getUnconnectedOutLayersNames()

    def run_peer() -> Any:
        peer.setInput(x)
        return peer.forward(names)

    runs = partial(net.forward, x), run_peer
    error = max(abs(a.ravel() - b.ravel()).max() for a, b in zip(runs[0](), runs[1](), strict=True))
    rounds = [[1000 * milliseconds(run, 0.2) for run in runs] for _ in range(ROUNDS)]
    ours, theirs = map(statistics.median, zip(*rounds, strict=True))
    shape = " x ".join(map(str, x.shape))
    return [folder.name, shape, threads, ours, theirs, theirs / ours, f"{error:.0e}"]


def rows(folders: list[Path], threads: list[int]) -> Iterator[list[object]]:
    for folder in folders:
        # MTCNN's first net runs on whole pictures, and the others on batches of crops.
        large = (1, (640, 480)) if "pnet" in folder.name else (64, None)
        try:
            for count in threads:
                for batch, size in (1, None), large:
                    yield compare(folder, count, batch, size)
        except cv2.error:
            print(f"OpenCV cannot run {folder.name}", file=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2])
    arguments = parser.parse_args()
    if not hasattr(cv2.dnn, "readNetFromCaffe"):
        parser.error(f"OpenCV {cv2.__version__} has no Caffe reader; install version 4")
    print_table(
        ["Model", "Input", "Threads", "pydarknet, µs", "OpenCV 4, µs", "Speed-up", "Difference"],
        rows(arguments.folders, arguments.threads),
    )


if __name__ == "__main__":
    main()
