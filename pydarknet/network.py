"""Running a network."""

import operator
import os
import threading
import warnings
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any, Literal, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pydarknet import _core
from pydarknet._arguments import (
    DIALECTS,
    PathLike,
    check_device,
    dialect_number,
    encode_path,
    positive,
    precision_number,
)
from pydarknet.detections import Detections
from pydarknet.errors import ArgumentError, ArgumentTypeError, CfgWarning, DataError
from pydarknet.evaluation import ClassifierReport, DetectorReport, evaluate
from pydarknet.gradients import Gradients, OutputGradients, backward
from pydarknet.image import Color, Image, ImageLike
from pydarknet.layers import LayerView
from pydarknet.models.builder import Cfg, cfg_source

Dialect = Literal["original", "alexeyab"]
Names = Iterable[str] | PathLike | None

_FITS = ("stretch", "letterbox", "crop")  # in the order of dn_fit


class Network:
    """A Darknet network. Calling the class makes an untrained one; `load` reads a trained one.

    Any number of threads may use it at once. It survives `fork`, and it pickles.
    """

    def __init__(
        self,
        cfg: PathLike | Cfg,
        seed: int = 0,
        names: Names = None,
        *,
        device: str = "auto",
        precision: str = "fp32",
        threads: int | None = None,
        size: tuple[int, int] | None = None,
        letterbox: bool | None = None,
        dialect: Dialect | None = None,
        _weights: bytes | None = None,
    ) -> None:
        check_device(device)
        if size is not None and np.shape(size) != (2,):
            raise ArgumentError(f"size must be (width, height), not {size!r}")
        self._cfg_path, text = cfg_source(cfg)
        self._options: dict[str, Any] = {
            "width": 0 if size is None else positive(size[0], "the width"),
            "height": 0 if size is None else positive(size[1], "the height"),
            "threads": 0 if threads is None else positive(threads, "threads"),
            "letterbox": None if letterbox is None else bool(letterbox),
            "precision": precision_number(precision),
        }
        self._adopt(
            _core.Network(
                self._cfg_path,
                _weights,
                seed % 2**64,
                dialect=dialect_number(dialect),
                cfg_text=text,
                **self._options,
            )
        )
        for message in self._info["warnings"]:
            warnings.warn(message, CfgWarning, stacklevel=3 if _weights else 2)
        self._given_names = self._read_names(names)

    @classmethod
    def _around(cls, native: _core.Network, cfg_path: bytes) -> "Network":
        network = cls.__new__(cls)
        network._cfg_path, network._options, network._given_names = cfg_path, {}, None
        network._adopt(native)
        return network

    def _adopt(self, native: _core.Network) -> None:
        self._handle: _core.Network | None = native
        self._info = native.describe()
        self._thread = threading.local()

    @property
    def _native(self) -> _core.Network:
        native = self._handle
        if native is None:
            raise ArgumentError("the network has been closed")
        return native

    def _read_names(self, names: Names) -> tuple[str, ...] | None:
        if isinstance(names, str | bytes | os.PathLike):
            names = self._native.read_names(encode_path(names, "names")) or None
        if names is None:
            return None
        if isinstance(names, dict):
            names = [names[key] for key in sorted(names)]
        listed = tuple(map(str, names))
        if len(listed) != self.classes:
            raise DataError(
                f"names has {len(listed)} entries, but the network has {self.classes} classes"
            )
        return listed

    # ---- What it is ----

    @cached_property
    def names(self) -> tuple[str, ...]:
        """Each class's name, or its number as text if no names were given."""
        return self._given_names or tuple(map(str, range(self.classes)))

    @property
    def classes(self) -> int:
        return self._info["classes"]

    @property
    def input_shape(self) -> tuple[int, int, int]:
        """Channels, height and width."""
        return self._info["input_shape"]

    @property
    def dialect(self) -> str:
        return str(DIALECTS[self._info["dialect"]])

    @property
    def fit(self) -> str:
        """How an image is brought to the input's shape: "stretch", "letterbox" or "crop"."""
        return _FITS[self._info["fit"]]

    @property
    def threads(self) -> int:
        return self._info["threads"]

    @property
    def parameter_count(self) -> int:
        return self._info["parameter_count"]

    @property
    def seen(self) -> int:
        """The number of training images, as the weights file has it."""
        return self._native.describe()["seen"]

    @property
    def layers(self) -> tuple[LayerView, ...]:
        return tuple(LayerView(self, index) for index in range(self._info["layer_count"]))

    def summary(self) -> str:
        """Give the layer table, with the dialect, the preprocessing and the kernels in use."""
        return self._native.summary()

    def __repr__(self) -> str:
        channels, height, width = self.input_shape
        return (
            f"<Network {os.fsdecode(self._cfg_path)}: {width}x{height}x{channels}, "
            f"{self._info['layer_count']} layers, {self.classes} classes>"
        )

    # ---- Running it ----

    @overload
    def detect(
        self,
        image: ImageLike,
        threshold: float = ...,
        nms: float = ...,
        *,
        color: Color = ...,
        across_classes: bool = ...,
        clip: bool = ...,
        tree_threshold: float = ...,
    ) -> Detections: ...
    @overload
    def detect(
        self,
        image: list[Any] | tuple[ImageLike, ...],
        threshold: float = ...,
        nms: float = ...,
        *,
        color: Color = ...,
        across_classes: bool = ...,
        clip: bool = ...,
        tree_threshold: float = ...,
    ) -> list[Detections]: ...
    def detect(
        self,
        image: Any,
        threshold: float = 0.25,
        nms: float = 0.45,
        *,
        color: Color = "bgr",
        across_classes: bool = False,
        clip: bool = True,
        tree_threshold: float = 0.5,
    ) -> Detections | list[Detections]:
        """Find objects in an image, or in each of a list.

        Boxes that score above `threshold` are kept, unless a better one of the same class (of any
        class, with `across_classes`) overlaps them by more than `nms`; 0 keeps all.
        """
        native, state = self._native, self._state()
        many = isinstance(image, list | tuple)

        def detect_one(source: ImageLike, threads: int) -> Detections:
            picture = self._image(source, color)
            found = native.detect(
                picture._pixels,
                threshold,
                nms,
                tree_threshold,
                across_classes,
                not clip,
                state,
                threads,
            )
            if many and isinstance(source, str | os.PathLike):
                return Detections(*found, self.names, os.path.abspath(source))
            return Detections(*found, self.names, picture)

        return self._map(detect_one, image) if many else detect_one(image, 0)

    def _map(
        self, run: Callable[[ImageLike, int], Detections], images: Sequence[ImageLike]
    ) -> list[Detections]:
        """Give each core whole images, decoding included; those left over get all cores in turn."""
        apart = (
            0
            if self._info["is_recurrent"] or self.threads == 1
            else len(images) // self.threads * self.threads
        )
        pool = ThreadPoolExecutor(self.threads)
        try:
            results = list(pool.map(lambda image: run(image, 1), images[:apart]))
        finally:
            pool.shutdown(cancel_futures=True)
        return results + [run(image, 0) for image in images[apart:]]

    def classify(
        self, image: ImageLike, top: int = 5, *, color: Color = "bgr"
    ) -> list[tuple[str, float]]:
        """Give the `top` likeliest classes as (label, score), best first."""
        best = self._native.classify(
            self._image(image, color)._pixels,
            min(positive(top, "top"), self.classes),
            self._state(),
        )
        return [(self.names[class_id], score) for class_id, score in best]

    def forward(
        self, x: ArrayLike, layers: Iterable[int] | None = None
    ) -> list[NDArray[np.float32]]:
        """Run N,C,H,W floats, RGB from 0 to 1, and give N,C,H,W outputs.

        They are those of `layers`, or else of each detection head, or else of the last layer.
        """
        rows = self._input_rows(x)
        if layers is None:
            return self._native.forward(rows, None, self._state())
        chosen = np.array(self._layer_indices(layers), np.intc)
        return self._native.forward(rows, chosen, self._state()) if len(chosen) else []

    def backward(
        self,
        x: ArrayLike,
        gradients: OutputGradients,
        layers: Iterable[int] | None = None,
        *,
        training: bool = False,
        steps: int = 1,
        seed: int = 0,
    ) -> Gradients:
        """Run `x` forward, and `gradients` of the outputs backward to the input and the parameters.

        The outputs are those of `forward`. `gradients` is an array for each, or a function that makes
        those from the outputs. With `training`, batch normalisation uses the batch's statistics and
        dropout acts. A recurrent network reads `x` as `steps` equal parts, from a zero state.
        """
        chosen = self._native.outputs() if layers is None else self._layer_indices(layers)
        return backward(
            self, self._input_rows(x), gradients, chosen, training, positive(steps, "steps"), seed
        )

    def evaluate(self, data: PathLike) -> DetectorReport | ClassifierReport:
        """Score the network on a list of labelled images, or on the `valid` list of a .data file."""
        return evaluate(self, data)

    def _input_rows(self, x: ArrayLike) -> NDArray[np.float32]:
        array, shape = np.asarray(x), self.input_shape
        accepted = (shape, shape[:1]) if shape[1:] == (1, 1) else (shape,)
        if array.shape[1:] not in accepted or len(array) == 0:
            raise ArgumentError(
                f"the input must have the shape (N, {', '.join(map(str, shape))}), not {array.shape}"
            )
        if array.dtype.kind != "f":
            raise ArgumentTypeError(
                f"the input must be floats, not {array.dtype}; detect and classify take images"
            )
        return np.require(array, np.float32, ["C", "A"]).reshape(len(array), -1)

    def _layer_indices(self, layers: Iterable[int]) -> list[int]:
        count, indices = self._info["layer_count"], list(map(operator.index, layers))
        for index in indices:
            if not -count <= index < count:
                raise ArgumentError(f"there is no layer {index}; the network has {count}")
        return [index % count for index in indices]

    def _image(self, source: ImageLike, color: Color) -> Image:
        return Image(source, color, keep_alpha=self.input_shape[0] in (2, 4))

    def _state(self) -> _core.State | None:
        """Each thread has its own, so that callers never continue each other's sequences."""
        if not self._info["is_recurrent"]:
            return None
        if not hasattr(self._thread, "state"):
            self.reset_state()
        state: _core.State = self._thread.state
        return state

    def reset_state(self) -> None:
        """Make a recurrent network forget what this thread has fed it."""
        self._thread.state = _core.State()

    # ---- Keeping it ----

    def save(self, path: PathLike, layers: int | None = None) -> None:
        """Write a .weights file atomically; with `layers`, a backbone of only the first so many."""
        self._native.save(
            encode_path(path, "path"), None if layers is None else positive(layers, "layers")
        )

    def export_onnx(self, path: PathLike, *, decode: bool = True) -> None:
        """Write an ONNX model. A detector's gives boxes and scores, or with `decode=False` its heads."""
        from pydarknet.export import to_onnx

        _core.write_file(encode_path(path, "path"), to_onnx(self, decode))

    def close(self) -> None:
        """Free the network now. Calls under way finish, and arrays that came from it stay valid."""
        self._handle = None

    def __enter__(self) -> "Network":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __getstate__(self) -> dict[str, Any]:
        recipe = {
            key: self._info[key] for key in ("dialect", "weights_order", "cfg_text", "tree_text")
        }
        return {
            "format": 1,
            "cfg_path": self._cfg_path,
            "options": self._options,
            "recipe": recipe,
            "names": self._given_names,
            "seen": self.seen,
            "parameters": [layer.parameters for layer in self.layers],
        }

    def __setstate__(self, saved: dict[str, Any]) -> None:
        if saved["format"] != 1:
            raise ArgumentError("this network was pickled by a newer pydarknet; upgrade to open it")
        self._cfg_path, self._options = saved["cfg_path"], saved["options"]
        self._adopt(_core.Network(self._cfg_path, None, 0, **self._options, **saved["recipe"]))
        self._given_names = saved["names"]
        self._native.set_seen(saved["seen"])
        for layer, parameters in zip(self.layers, saved["parameters"], strict=True):
            for name, values in parameters.items():
                layer.set_parameter(name, values)
