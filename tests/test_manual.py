"""The examples of the pages about detecting, each page's in order."""

import re
import shlex
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from helpers import darknet
from reference_data import ROOT
from shapes import classifier_cfg

import pydarknet
from pydarknet import zoo


@pytest.fixture
def files(tiles, monkeypatch):
    for suffix in ("cfg", "weights", "names", "data"):
        shutil.copy(f"tiles.{suffix}", f"my.{suffix}")
    for iteration in (1000, 2000):
        shutil.copy("my.weights", f"my_{iteration}.weights")
    Path("frames").mkdir()
    for name in ("dog.jpg", "frames/1.jpg", "frames/2.jpg"):
        cv2.imwrite(name, tiles)
    cv2.imwrite("large.jpg", np.tile(tiles, (3, 3, 1)))
    writer = cv2.VideoWriter("in.mp4", cv2.VideoWriter.fourcc(*"mp4v"), 25, (384, 256))
    for _ in range(3):
        writer.write(cv2.resize(cv2.imread(str(ROOT / "docs/codes.jpg")), (384, 256)))
    writer.release()
    pydarknet.Network(Path(classifier_cfg()).rename("classifier.cfg")).save("classifier.weights")

    def fetch(name):
        pydarknet.Network(zoo.cfg_of(name)).save("fetched.weights")
        return Path("fetched.weights")

    monkeypatch.setattr(zoo, "fetch", fetch)


@pytest.mark.parametrize("page", ["python.md", "video.md", "coming-from.md"])
def test_examples(page, files):
    blocks = re.findall(
        r"^```(python|sh)\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.S | re.M
    )
    names, counts = {}, []
    for language, code in blocks:
        if language == "python":
            exec(code, names)
            counts.append(len(names.get("found", ())))
        else:
            darknet(*shlex.split(code)[1:])
    assert max(counts) > 0
