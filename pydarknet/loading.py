"""Loading trained networks."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pydarknet._arguments import PathLike, encode_path
from pydarknet.errors import ArgumentError, ArgumentTypeError
from pydarknet.models import Cfg
from pydarknet.network import Dialect, Names, Network

_BUILT_IN = Path(__file__).parent / "builtin"


def load(
    cfg: PathLike | Cfg,
    weights: PathLike | None = None,
    names: Names = None,
    *,
    device: str = "auto",
    precision: str = "fp32",
    threads: int | None = None,
    size: tuple[int, int] | None = None,
    letterbox: bool | None = None,
    dialect: Dialect | None = None,
) -> Network:
    """Load a trained network. The weights must fit the cfg exactly.

    `load("codes")` gives the built-in detector of QR codes and barcodes.

    `names` is a list, a names file or a .data file. `size` is (width, height), in place of the
    cfg's. `letterbox` and `dialect` override what the files suggest.
    """
    if weights is None:
        if cfg != "codes":
            raise ArgumentTypeError(
                f"give the weights too: 'codes' is the only built-in model, and {cfg!r} is not"
            )
        cfg, weights, names = (
            _BUILT_IN / "codes.cfg",
            _BUILT_IN / "codes.weights",
            names or _BUILT_IN / "codes.names",
        )
    network = Network(
        cfg,
        0,
        names,
        device=device,
        precision=precision,
        threads=threads,
        size=size,
        letterbox=letterbox,
        dialect=dialect,
        _weights=encode_path(weights, "weights"),
    )
    network._native.prepare()
    return network


def average(
    cfg: PathLike | Cfg, checkpoints: Iterable[PathLike], names: Names = None, **options: Any
) -> Network:
    """Load the mean of several checkpoints of one training. The options are those of `load`."""
    paths = [encode_path(path, "a checkpoint") for path in checkpoints]
    if not paths:
        raise ArgumentError("there are no checkpoints to average")
    network = Network(cfg, 0, names, **options, _weights=paths[0])
    network._native.average(paths)
    return network
