"""Streaming against what decoding and forward passes allow, and the memory of streams and tiles."""

import multiprocessing
import re
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from timing import print_table

import pydarknet

PICTURE = Path(__file__).parent.parent / "docs/codes.jpg"
LONG = 10_000


def write_video(path: str, count: int, size: tuple[int, int]) -> None:
    picture = cv2.resize(cv2.imread(str(PICTURE)), size)
    writer = cv2.VideoWriter(path, cv2.VideoWriter.fourcc(*"mp4v"), 25, size)
    for number in range(count):
        writer.write(np.roll(picture, 2 * number, 1))
    writer.release()


def seconds(run: Callable[[], object]) -> float:
    start = time.perf_counter()
    run()
    return time.perf_counter() - start


def decode(path: str) -> None:
    capture = cv2.VideoCapture(path)
    while capture.read()[0]:
        pass


def forward(net: pydarknet.Network, count: int, callers: int) -> None:
    x = np.full((1, *net.input_shape), 0.5, np.float32)
    with ThreadPoolExecutor(callers) as pool:
        list(pool.map(lambda _: len(net.forward(x)), range(count)))


def stream(net: pydarknet.Network, path: str, **options: Any) -> None:
    for _ in net.stream(path, progress=False, **options):
        pass


def speeds(name: str, load: Callable[..., pydarknet.Network], count: int, folder: str) -> list[Any]:
    """Frames a second, the best of three. The ceiling shares all cores between decoding and passes."""
    net, path = load(device="cpu"), f"{folder}/short.mp4"
    write_video(path, count, (1280, 720))
    runs = [
        partial(decode, path),
        partial(forward, net, count, 1),
        partial(forward, load(device="cpu", threads=1), count, net.threads),
        partial(stream, net, path),
        partial(stream, net, path, track=True, save=f"{folder}/out.mp4"),
    ]
    decoding, *passes, plain, full = np.min([[*map(seconds, runs)] for _ in range(3)], 0).tolist()
    ceiling = decoding + min(passes)
    rates = [count / spent for spent in (decoding, min(passes), ceiling, plain)]
    return [name, *rates, f"{ceiling / plain:.0%}", count / full]


def megabytes(field: str) -> float:
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024e-6


def stream_memory(folder: str) -> list[Any]:
    write_video(f"{folder}/long.mp4", LONG, (128, 96))
    results = pydarknet.load("codes", size=(96, 96), device="cpu").stream(
        f"{folder}/long.mp4",
        track=True,
        save=f"{folder}/out.mp4",
        jsonl=f"{folder}/out.jsonl",
        progress=False,
    )
    sizes = [megabytes("VmRSS") for found in results if found.frame in (999, LONG - 1)]
    return [f"tracking and saving: after 1,000 frames, and {LONG:,}", *sizes]


def tile_memory() -> list[Any]:
    net, tile = (
        pydarknet.load("codes", device="cpu"),
        cv2.resize(cv2.imread(str(PICTURE)), (500, 500)),
    )
    picture = np.empty((10_000, 10_000, 3), np.uint8)
    picture.reshape(20, 500, 20, 500, 3)[:] = tile[:, None]
    before = megabytes("VmRSS")
    net.detect(picture, tile=True)
    return [
        "tiling 100 megapixels: with its 300 MB loaded, and the peak",
        before,
        megabytes("VmHWM"),
    ]


def in_new_process(measure: Callable[[], list[Any]]) -> list[Any]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(measure).result()


def untrained_yolov4_tiny(**options: Any) -> pydarknet.Network:
    net = pydarknet.Network(pydarknet.models.yolov4_tiny(), **options)
    for before, layer in zip(net.layers, net.layers[1:], strict=False):
        if layer.type == "yolo":  # as in a trained one, few boxes pass the threshold
            before.biases = np.full_like(before.biases, -8)
    return net


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        models = (
            ("codes, 288", partial(pydarknet.load, "codes"), 200),
            ("yolov4-tiny, 416", untrained_yolov4_tiny, 40),
        )
        print_table(
            [
                "720p frames a second",
                "Decoding",
                "Passes",
                "Ceiling",
                "Stream",
                "Of the ceiling",
                "Tracked and saved",
            ],
            (speeds(*model, folder) for model in models),
        )
        print_table(
            ["Resident MB", "Before", "After"],
            map(in_new_process, [partial(stream_memory, folder), tile_memory]),
        )


if __name__ == "__main__":
    main()
