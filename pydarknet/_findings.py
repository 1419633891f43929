"""What the core reports while it checks data."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from pydarknet.errors import DataError, DataWarning


@contextmanager
def findings(lines: list[str]) -> Iterator[None]:
    """Make the lines that the block adds part of its `DataError`, or else warn of the problems."""
    try:
        yield
    except DataError as error:
        raise DataError("\n".join([str(error), *lines])) from None
    problems = [line for line in lines if "left out" in line or line.startswith("warning: ")]
    lines[:] = [
        line for line in lines if "left out" not in line and not line.startswith("warning: ")
    ]
    if problems:
        warnings.warn("\n".join(problems), DataWarning, stacklevel=4)
