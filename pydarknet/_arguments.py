"""Checking arguments on their way to the C core."""

import operator
import os
from typing import Any

from pydarknet.errors import ArgumentError, ArgumentTypeError, DeviceError

PathLike = str | bytes | os.PathLike[str]
DIALECTS = (None, "original", "alexeyab")  # in the order of dn_dialect
PRECISIONS = ("fp32", "fast")  # and of dn_precision


def encode_path(path: PathLike, what: str) -> bytes:
    if not isinstance(path, str | bytes | os.PathLike):
        raise ArgumentTypeError(f"{what} must be a path, not {type(path).__name__}")
    encoded = os.fsencode(path)
    if b"\0" in encoded:
        raise ArgumentError(f"{what} must be a path, but it holds a NUL character")
    return encoded


def check_device(device: str) -> None:
    if str(device).startswith("cuda"):
        raise DeviceError("this build of pydarknet has no CUDA backend; use device='cpu'")
    if device not in ("auto", "cpu"):
        raise ArgumentError(f"device must be 'auto' or 'cpu', not {device!r}")


def precision_number(precision: str) -> int:
    if precision not in PRECISIONS:
        raise ArgumentError(f"precision must be 'fp32' or 'fast', not {precision!r}")
    return PRECISIONS.index(precision)


def positive(value: Any, what: str) -> int:
    if not hasattr(value, "__index__"):
        raise ArgumentTypeError(f"{what} must be a whole number, not {value!r}")
    if value < 1:
        raise ArgumentError(f"{what} must be at least 1, not {value}")
    return min(operator.index(value), 2**31 - 1)


def dialect_number(dialect: str | None) -> int:
    if dialect not in DIALECTS:
        raise ArgumentError(f"dialect must be 'original' or 'alexeyab', not {dialect!r}")
    return DIALECTS.index(dialect)
