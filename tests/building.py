"""Running CMake and other build tools."""

import os
import subprocess
import sys
from pathlib import Path

from reference_data import ROOT

PATH = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])  # pip brings CMake


def run(*words, env=None, **options):
    done = subprocess.run(
        [*map(str, words)],
        capture_output=True,
        text=True,
        env={**os.environ, "PATH": PATH, **(env or {})},
        **options,
    )
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-4000:]
    return done.stdout


def build(folder, *settings, source=ROOT, targets=()):
    run("cmake", "-S", source, "-B", folder, *(f"-D{setting}" for setting in settings))
    run(
        "cmake",
        "--build",
        folder,
        "--parallel",
        os.cpu_count(),
        *(["--target", *targets] if targets else []),
    )
    return folder
