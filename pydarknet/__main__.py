"""`python -m pydarknet` is the darknet command, with OpenCV's image formats.

The C core has the table of commands. It runs its own in this process, and for the rest it checks the
arguments and calls back.
"""

import argparse
import os
import shlex
import signal
import sys
import warnings

from pydarknet import _core
from pydarknet.errors import ArgumentError, DarknetError
from pydarknet.loading import load
from pydarknet.project import new


def _size(text: str) -> tuple[int, int]:
    width, _, height = text.lower().partition("x")
    return int(width), int(height or width)


def _export(args: argparse.Namespace, cfg: str, weights: str, out: str) -> None:
    load(cfg, weights, args.names, size=args.size, dialect=args.dialect).export_onnx(
        out, decode=not args.no_decode
    )
    print(f"Saved {out}", file=sys.stderr)


def _new(args: argparse.Namespace, folder: str) -> None:
    project = new(folder, args.out, model=args.model, size=args.size or 416, names=args.names)
    print(
        "Ready. Train with:",
        shlex.join(["darknet", "detector", "train", str(project.data), str(project.cfg), "-map"]),
    )


def _chart(args: argparse.Namespace, history: str, out: str = "chart.png") -> None:
    from pydarknet import charts

    charts.draw(charts.read(history), out)
    print(f"Saved {out}", file=sys.stderr)


class _PythonSide:
    """What the C command calls."""

    problem: BaseException | None = None

    def run(self, words: list[str]) -> int:
        parser = argparse.ArgumentParser("darknet", add_help=False, allow_abbrev=False)
        parser.add_argument("words", nargs="+")
        for flag, kind in (("names", str), ("out", str), ("dialect", str.lower), ("size", _size)):
            parser.add_argument(f"-{flag}", f"--{flag}", type=kind)
        parser.add_argument("-model", "--model", default="yolov4-tiny")
        parser.add_argument("-no_decode", "--no_decode", action="store_true")
        args = parser.parse_intermixed_args(words)
        command, *rest = args.words
        {"export": _export, "new": _new, "chart": _chart}[command](args, *rest)  # type: ignore[operator]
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
    warnings.formatwarning = lambda message, *_: f"darknet: warning: {message}\n"
    sys.exit(main(sys.argv[1:]))
