"""Caffe models, translated into cfgs and run like any other."""

import os
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from pydarknet._arguments import PathLike
from pydarknet.caffe import schema
from pydarknet.caffe.layers import (
    LAYERS,
    MOST_BOTTOMS,
    Floats,
    MissingBlob,
    Translation,
    Unsupported,
)
from pydarknet.errors import ArgumentError, CfgError, WeightsError
from pydarknet.image import Color
from pydarknet.models import Cfg
from pydarknet.network import Names, Network

PerChannel = float | Sequence[float]


class _Prototxt:
    def __init__(self, path: PathLike) -> None:
        self.path = os.fsdecode(path)
        for layer in self._layers_of(schema.read_text(path, "Net", strict=False)):
            if self.kind(layer) not in (*LAYERS, "input"):
                raise self.error(
                    layer,
                    "this type of layer is not supported; a training net needs its deploy version",
                )
        self.net = schema.read_text(path, "Net", strict=True)
        self.layers = self._layers_of(self.net)

    @staticmethod
    def _layers_of(net: Any) -> list[Any]:
        """Those of the test phase."""

        def holds(rules: Any) -> bool:
            return any(
                not rule.HasField("phase") or schema.name_of(rule, "phase") == "TEST"
                for rule in rules
            )

        return [
            one
            for one in (*net.layer, *net.layers)
            if (not one.include or holds(one.include)) and not holds(one.exclude)
        ]

    @staticmethod
    def type(layer: Any) -> str:
        return layer.type if isinstance(layer.type, str) else schema.name_of(layer, "type")

    def kind(self, layer: Any) -> str:
        return self.type(layer).lower().replace("_", "")

    def error(self, layer: Any, problem: str) -> CfgError:
        text = schema.text_of(self.path)
        mentions = [
            named.end()
            for named in re.finditer(
                rf"""(?m)^[^#\n]*?\bname\s*:\s*["']{re.escape(layer.name)}["']""", text
            )
        ]
        line = text.count("\n", 0, mentions[-1]) + 1 if mentions else 1
        return CfgError(f"{self.path}:{line}: layer {layer.name!r} ({self.type(layer)}): {problem}")

    def input(self) -> tuple[str, list[int]]:
        """Give its name, and its channels, height and width."""
        given = [layer for layer in self.layers if self.kind(layer) == "input"]
        names = [*self.net.input, *(top for layer in given for top in layer.top)]
        shapes = [
            *self.net.input_shape,
            *(shape for layer in given for shape in layer.input_param.shape),
        ]
        dims = list(shapes[0].dim if shapes else self.net.input_dim)
        if len(names) != 1 or len(dims) not in (2, 4):
            raise CfgError(
                f"{self.path}: a net must have one input of two or four axes, not {len(names)} of {len(dims)}"
            )
        return names[0], [*dims, 1, 1][1:4]


def _read_blobs(path: PathLike) -> dict[bytes, list[Floats]]:
    stored = schema.message("StoredNet")
    try:
        stored.ParseFromString(schema.read_bytes(path))
        return {
            layer.name: [
                np.frombuffer(b"".join(blob.data), "<f4")
                if blob.data
                else np.frombuffer(b"".join(blob.double_data), "<f8").astype(np.float32)
                for blob in layer.blobs
            ]
            for layer in (*stored.layer, *stored.layers)
            if layer.blobs
        }
    except (schema.DecodeError, ValueError) as error:
        if isinstance(error, CfgError):
            raise
        raise WeightsError(
            f"{os.fsdecode(path)} is not a caffemodel, or it is cut short; download it again"
        ) from None


def _start(
    name: str, shape: list[int], mean: PerChannel, scale: PerChannel, color: Color
) -> Translation:
    """Every network takes RGB from 0 to 1, so a first, frozen layer makes of that what the model expects."""
    channels = shape[0]
    if color not in ("bgr", "rgb"):
        raise ArgumentError(f"color must be 'bgr' or 'rgb', not {color!r}")
    for given in map(np.asarray, (mean, scale)):
        fits = given.shape in ((), (1,), (channels,)) and given.dtype.kind in "iuf"
        if not fits or not np.isfinite(given).all():
            raise ArgumentError(f"mean and scale must each be one finite number or {channels}")
    if not 0 < channels <= 4096:
        raise CfgError(f"{name}: the input must have 1 to 4096 channels, not {channels}")
    t = Translation(Cfg(os.path.basename(name), (shape[2], shape[1]), channels))
    order = np.eye(channels)[::-1] if color == "bgr" and channels == 3 else np.eye(channels)
    factors = np.broadcast_to(np.asarray(scale, float), channels)
    t.cfg.add("convolutional", filters=channels, size=1, activation="linear", stopbackward=1)
    t.values[0] = {"weights": 255 * factors[:, None] * order, "biases": -factors * np.asarray(mean)}
    return t


def _translate(
    prototxt: _Prototxt, blobs: dict[bytes, list[Floats]], caffemodel: str, t: Translation
) -> list[Any]:
    """Give the layer that each section came from."""
    sections, origins = {prototxt.input()[0]: 0}, [None]
    unread = dict(sections)
    for layer in prototxt.layers:
        kind = prototxt.kind(layer)
        if kind == "input":
            continue
        try:
            if not 0 < len(layer.bottom) <= MOST_BOTTOMS.get(kind, 1):
                raise Unsupported(f"it cannot have {len(layer.bottom)} bottoms")
            if missing := [name for name in layer.bottom if name not in sections]:
                raise Unsupported(f"no earlier layer has the top {missing[0]!r}")
            t.sources = [sections[name] for name in layer.bottom]
            t.blobs, t.blobs_read = blobs.get(layer.name.encode(), []), 0
            made = LAYERS[kind](t, layer)
            tops = [made] if isinstance(made, int) else made
            if len(tops) != len(layer.top):
                raise Unsupported(f"it must have {len(tops)} tops, not {len(layer.top)}")
        except Unsupported as problem:
            raise prototxt.error(layer, str(problem)) from None
        except MissingBlob:
            raise WeightsError(
                f"{caffemodel} lacks weights for layer {layer.name!r} of {prototxt.path}"
            ) from None
        if t.blobs_read and t.blobs_read != len(blobs.pop(layer.name.encode())):
            raise WeightsError(
                f"{caffemodel} has {len(t.blobs)} arrays for layer {layer.name!r}, but {prototxt.path} uses {t.blobs_read}"
            )
        named = dict(zip(layer.top, tops, strict=True))
        sections |= named
        unread = {name: index for name, index in unread.items() if name not in layer.bottom} | named
        origins += [layer] * (len(t.cfg.layers) - len(origins))
    t.cfg.net["outputs"] = sorted(set(unread.values()))
    return origins


def translate(
    prototxt: PathLike,
    caffemodel: PathLike,
    names: Names = None,
    *,
    mean: PerChannel = 0,
    scale: PerChannel = 1,
    color: Color = "bgr",
    **options: Any,
) -> tuple[Cfg, Network]:
    """Give the cfg and its network. The model's input is (pixel - mean) * scale, for pixels from 0 to 255
    in the order `color`."""
    text, weights_name = _Prototxt(prototxt), os.fsdecode(caffemodel)
    t = _start(text.path, text.input()[1], mean, scale, color)
    origins = _translate(text, _read_blobs(caffemodel), weights_name, t)
    try:
        network = Network(t.cfg, 0, names, dialect="alexeyab", **options)
    except CfgError as error:
        line, problem = re.split(r">:(\d+): ", str(error), maxsplit=1)[1:] or ("1", str(error))
        index = sum(row.startswith("[") for row in str(t.cfg).splitlines()[: int(line)]) - 2
        raise (
            text.error(origins[index], problem)
            if index > 0
            else CfgError(f"{text.path}: {problem}")
        ) from None
    layers = network.layers
    for index, values in t.values.items():
        for name, current in layers[index].parameters.items():
            given = np.asarray(values[name])
            if (given.ndim and given.size != current.size) or not np.isfinite(given).all():
                raise WeightsError(
                    f"{weights_name}: layer {origins[index].name!r} needs {current.size} finite {name}, but has {given.size}; it may belong to another prototxt"
                )
            layers[index].set_parameter(
                name, given.reshape(current.shape) if given.ndim else np.full(current.shape, given)
            )
    return t.cfg, network
