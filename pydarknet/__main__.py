"""`python -m pydarknet` is the darknet command, with OpenCV's image formats.

The C core has the table of commands. It runs its own in this process and calls back for the rest.
"""

import argparse
import os
import signal
import sys

import numpy as np
from numpy.typing import NDArray

from pydarknet import _codec, _core
from pydarknet.errors import ArgumentError, DarknetError
from pydarknet.network import load


def _size(text: str) -> tuple[int, int]:
    width, _, height = text.lower().partition("x")
    return int(width), int(height or width)


def _export(words: list[str]) -> None:
    parser = argparse.ArgumentParser("darknet export", add_help=False, allow_abbrev=False)
    for name in ("command", "cfg", "weights", "out"):
        parser.add_argument(name)
    parser.add_argument("-names", "--names")
    parser.add_argument("-dialect", "--dialect", type=str.lower)
    parser.add_argument("-size", "--size", type=_size)
    parser.add_argument("-no_decode", "--no_decode", action="store_true")
    args = parser.parse_intermixed_args(words)
    network = load(args.cfg, args.weights, args.names, size=args.size, dialect=args.dialect)
    network.export_onnx(args.out, decode=not args.no_decode)
    print(f"Saved {args.out}", file=sys.stderr)


class _PythonSide:
    """What the C command calls."""

    problem: BaseException | None = None
    decode = staticmethod(_codec.decode)

    def encode_jpeg(self, bgr: NDArray[np.uint8]) -> bytes:
        return _codec.encode(bgr, ".jpg")

    def run(self, words: list[str]) -> int:
        _export(words)
        return 0


def main(arguments: list[str]) -> int:
    python_side = _PythonSide()
    status = _core.run_command([os.fsencode(word) for word in arguments], python_side)
    if isinstance(python_side.problem, DarknetError):
        print(f"darknet: {python_side.problem}", file=sys.stderr)
        return 2 if isinstance(python_side.problem, ArgumentError) else 1
    if python_side.problem:
        raise python_side.problem
    return status


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Python's handler would wait for the C code
    sys.exit(main(sys.argv[1:]))
