"""Running the apps in this process, on the cfgs of cfg/ and on generated pictures."""

import io
import re
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from reference_data import ROOT

import pydarknet


@pytest.fixture(name="run")
def run_fixture(capfd, monkeypatch):
    """Run a command line, and give what it printed as `out` and `err`."""
    monkeypatch.delenv("DISPLAY", raising=False)

    def run(line, stdin="", status=0):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin.encode()), "utf-8"))
        capfd.readouterr()
        words = line.split()
        if re.match(r"\w+ (train|distill)", line):  # networks this small gain nothing from more
            words += ["-threads", "1"]
        given = pydarknet.main(words)
        printed = capfd.readouterr()
        assert given == status, printed.err
        return printed

    return run


def app_cfg(name, **keys):
    """Copy a cfg of cfg/ to the working directory, with other values for the first of some keys."""
    text = (ROOT / "cfg" / f"{name}.cfg").read_text()
    for key, value in keys.items():
        text, count = re.subn(rf"(?m)^{key}=.*", f"{key}={value}", text, count=1)
        assert count
    Path(f"{name}.cfg").write_text(text)
    return f"{name}.cfg"


def model(name):
    return f"{name}.cfg backup/{name}.weights"


def save(path, rgb):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    pydarknet.Image(rgb, "rgb").save(path)
    return path


def read(path):
    """Give RGB floats from 0 to 255."""
    return cv2.imread(str(path))[..., ::-1].astype(float)


def smooth_picture(width=64, height=48, seed=0):
    """One that JPEG changes little."""
    coarse = np.random.default_rng(seed).integers(40, 216, (3, 4, 3), np.uint8)
    return cv2.resize(coarse, (width, height))


def write_scenes(count=60, width=32, height=32, most=2):
    """A red (0) and a green (1) rectangle on noise, or one of them, each in its half.

    Gives each picture's boxes as {class: (left, top, right, bottom)}. The first ten are not in the list.
    """
    random, scenes = np.random.default_rng(0), []
    for index in range(count):
        picture, boxes = random.integers(60, 130, (height, width, 3), np.uint8), {}
        for half, class_id in enumerate(
            random.permutation(2)[: random.integers(1, most + 1)].tolist()
        ):
            w, h = random.integers(8, width // 2, 2).tolist()
            left = width // 2 * half + int(random.integers(width // 2 - w))
            top = int(random.integers(height - h))
            picture[top : top + h, left : left + w, class_id] = 250
            boxes[class_id] = (left, top, left + w, top + h)
        save(f"images/{index}.png", picture)
        scenes.append(boxes)
    Path("train.txt").write_text("".join(f"images/{index}.png\n" for index in range(10, count)))
    Path("scenes.data").write_text("classes=2\ntrain=train.txt\n")
    return scenes


def write_cifar(counts, folder="data/cifar/cifar-10-batches-bin"):
    """Each class has a colour. Gives the records of the last file."""
    random = np.random.default_rng(0)
    colours = random.integers(0, 156, (10, 3))
    Path(folder).mkdir(parents=True)
    for name, count in counts.items():
        labels = random.integers(10, size=count)
        pixels = colours[labels].repeat(1024, 1) + random.integers(0, 100, (count, 3072), np.uint8)
        records = np.column_stack([labels, pixels]).astype(np.uint8)
        records.tofile(f"{folder}/{name}.bin")
    return records
