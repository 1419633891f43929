"""Time the apps beside Debian's darknet, on the same weights, and print a Markdown table.

Start-up is left out. A command that reads a list runs on a long and a short one, and the difference
counts. For the rest, what a trivial run of the same command takes is subtracted.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from timing import print_table

import pydarknet

CFG = Path(__file__).resolve().parents[1] / "cfg"
OURS = [sys.executable, "-m", "pydarknet"]
ORIGINAL = ["/usr/bin/darknet"]

Run = tuple[str, str]  # a command line and its stdin


def model(name: str, **changes: int) -> str:
    """Write a cfg of cfg/ for one input at a time, and untrained weights."""
    changes = {"batch": 1, "time_steps": 1, **changes}
    lines = []
    for line in (CFG / f"{name}.cfg").read_text().splitlines():
        key = line.partition("=")[0]
        lines.append(f"{key}={changes.pop(key)}" if key in changes else line)
    stem = f"{name}{len(os.listdir())}"
    Path(f"{stem}.cfg").write_text("\n".join(lines) + "\n")
    pydarknet.Network(f"{stem}.cfg").save(f"{stem}.weights")
    return f"{stem}.cfg {stem}.weights"


def picture(name: str, width: int, height: int) -> str:
    coarse = np.random.default_rng(0).integers(0, 256, (9, 12, 3), np.uint8)
    planes = pydarknet.Image(coarse).to_input((width, height))
    pydarknet.Image(planes.transpose(1, 2, 0)).save(name)
    return name


def cases() -> Iterator[tuple[str, int, Run, Run]]:
    """Give a title, a number of items, a run of that many more than the other, and the other."""
    for name, width, count in (("rnn", 96, 30000), ("lstm", 96, 20000), ("gru", 1024, 1500)):
        net = model(name, output=width)
        for action in ("valid", "vec"):
            line = f"rnn {action} {net}"
            yield (
                f"rnn {action}, {name} of {width}, a byte",
                count,
                (line, "a" * count + "ab\n"),
                (line, "ab\n"),
            )
        line = f"rnn generate {net} -srand 1 -len"
        yield (
            f"rnn generate, {name} of {width}, a byte",
            count,
            (f"{line} {count + 1}", ""),
            (f"{line} 1", ""),
        )

    os.makedirs("data/cifar/cifar-10-batches-bin")
    Path("data/tags.txt").write_text("\n".join("abcdefghij"))
    path = picture("photo.jpg", 640, 480) + "\n"
    for name in ("regressor", "tag"):
        line = f"{name} test {model(name)}"
        yield f"{name} test, an image", 80, (line, path * 81), (line, path)

    records = np.random.default_rng(0).integers(0, 10, (10000, 3073), np.uint8)
    records.tofile("data/cifar/cifar-10-batches-bin/test_batch.bin")
    layers = "[convolutional] filters=16 size=3 stride=2 activation=leaky [connected] output=10 [softmax]"
    Path("small.cfg").write_text(f"[net] width=32 height=32 channels=3 {layers}".replace(" ", "\n"))
    pydarknet.Network("small.cfg").save("small.weights")
    trivial = ("3d " + f"{picture('dot.jpg', 8, 8)} " * 2, "")
    yield "cifar test, an image", 10000, ("cifar test small.cfg small.weights", ""), trivial
    yield "3d, 1920 x 1080", 1, ("3d " + f"{picture('wide.jpg', 1920, 1080)} " * 2, ""), trivial

    # The original then waits at a window, so these end when their picture is saved.
    enlarger = (
        "[convolutional] filters=32 size=3 pad=1 " * 2 + "[convolutional] filters=3 [upsample]"
    )
    Path("large.cfg").write_text(
        f"[net] width=640 height=480 channels=3 {enlarger}".replace(" ", "\n")
    )
    Path("tiny.cfg").write_text(f"[net] width=8 height=8 channels=3 {enlarger}".replace(" ", "\n"))
    pydarknet.Network("tiny.cfg").save("large.weights")
    for command in ("super test", "lsd test"):
        yield (
            f"{command}, 640 x 480",
            1,
            (f"{command} large.cfg large.weights photo.jpg", ""),
            (f"{command} tiny.cfg large.weights dot.jpg", ""),
        )


def seconds(program: list[str], line: str, stdin: str) -> float:
    Path("stdin").write_text(stdin)
    saved = Path("out.jpg")
    saved.unlink(missing_ok=True)
    start = time.perf_counter()
    with open("stdin") as source:
        process = subprocess.Popen(
            [*program, *line.split()],
            stdin=source,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"QT_QPA_PLATFORM": "offscreen"},
        )
    while process.poll() is None and not (
        saved.exists() and saved.read_bytes()[-2:] == b"\xff\xd9"
    ):
        time.sleep(0.002)
    elapsed = time.perf_counter() - start
    if process.poll():
        sys.exit(f"{program[-1]} {line} failed")
    process.kill()
    process.wait()
    return elapsed


def rows(repeats: int) -> Iterator[list[object]]:
    for title, count, *runs in cases():
        times = []
        for program in (ORIGINAL, OURS):
            long, short = (min(seconds(program, *run) for _ in range(repeats)) for run in runs)
            times.append(1e6 * (long - short) / count)
        yield [title, *times, times[0] / times[1]]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=1, help="take the best of this many runs")
    repeats = parser.parse_args().repeats
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        print_table(["Command", "Darknet, µs", "pydarknet, µs", "Speed-up"], rows(repeats))
