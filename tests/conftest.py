import os
import runpy
from pathlib import Path

import numpy as np
import pytest
from helpers import TILE_FILES, network
from hypothesis import settings
from reference_data import ROOT

import pydarknet

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def _runs(isa):
    cfg = pydarknet.models.Cfg("probe", (1, 1))
    cfg.add("avgpool")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DARKNET_ISA", isa)
        try:
            pydarknet.Network(cfg, device="cpu")
        except pydarknet.DeviceError:
            return False
    return True


@pytest.fixture(scope="session")
def instruction_sets():
    return [isa for isa in ("avx512", "avx2", "neon", "generic") if _runs(isa)]


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path):
    """Commands write to the working directory, and nothing may depend on being in the checkout."""
    previous = os.getcwd()
    os.chdir(tmp_path)
    yield
    os.chdir(previous)


@pytest.fixture
def tiles():
    """Write the first example's model and picture, and give the picture."""
    example = runpy.run_path(str(ROOT / "examples/first_detection.py"))
    example["write_model"]()
    picture = example["draw_picture"]()
    pydarknet.Image(picture).save("tiles.png")
    Path("tiles.data").write_text("classes = 3\nnames = tiles.names\n")
    return picture


@pytest.fixture
def tile_net(tiles):
    return pydarknet.load(*TILE_FILES)


@pytest.fixture
def noisy():
    """An untrained detector, which finds many overlapping boxes, and a picture for it."""
    net = network(
        "[conv] filters=16 size=3 stride=2 pad=1 batch_normalize=1 activation=leaky "
        "[conv] filters=32 size=3 pad=1 activation=mish [maxpool] size=2 stride=2 "
        "[conv] filters=14 activation=linear [yolo] num=2 classes=2 anchors=10,14,20,12",
        (48, 32),
        3,
    )
    net.save("net.weights")
    return net, np.random.default_rng(0).integers(0, 256, (45, 70, 3), np.uint8)
