import os

import pytest
from hypothesis import settings

import pydarknet

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def _runs(isa):
    cfg = pydarknet.models.Cfg("probe", (1, 1))
    cfg.add("avgpool")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DARKNET_ISA", isa)
        try:
            pydarknet.Network(cfg)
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
