"""Real models and recorded numbers, in a `shared` folder beside the checkout. Tests skip without it."""

import importlib.util
import json
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"
DATA = SHARED / "data"
PRESENT = (SHARED / "conformance").is_dir()

needed = pytest.mark.skipif(not PRESENT, reason="the reference data is not beside the checkout")


def recorded(name):
    return json.loads((SHARED / "conformance" / f"{name}.json").read_text()) if PRESENT else {}


def forward_cases(pattern="*"):
    return sorted(path.stem for path in (SHARED / "conformance/forward").glob(f"{pattern}.json"))


def seeded():
    spec = importlib.util.spec_from_file_location("seeded", SHARED / "conformance/seeded.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def model_files(name):
    return [DATA / "models" / name / f"model.{suffix}" for suffix in ("cfg", "weights", "names")]
