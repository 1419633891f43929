"""Paths on their way to the C core."""

import os

from pydarknet.errors import ArgumentError, ArgumentTypeError

PathLike = str | bytes | os.PathLike[str]


def encode_path(path: PathLike, what: str) -> bytes:
    if not isinstance(path, str | bytes | os.PathLike):
        raise ArgumentTypeError(f"{what} must be a path, not {type(path).__name__}")
    encoded = os.fsencode(path)
    if b"\0" in encoded:
        raise ArgumentError(f"{what} must be a path, but it holds a NUL character")
    return encoded
