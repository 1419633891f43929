from collections.abc import Callable
from typing import Any, TypedDict

import numpy as np
from numpy.typing import NDArray

VERSION: str
COCO_NAMES: tuple[str, ...]
VOC_NAMES: tuple[str, ...]

_Shape = tuple[int, int, int]
_Floats = NDArray[np.float32]

class Description(TypedDict):
    input_shape: _Shape
    layer_count: int
    classes: int
    is_detector: bool
    is_recurrent: bool
    dialect: int
    weights_order: int
    fit: int
    threads: int
    device: int
    parameter_count: int
    operations: int
    seen: int
    kernels: str
    cfg_text: bytes
    tree_text: bytes | None
    warnings: list[str]

class Pixels:
    def __init__(self, array: NDArray[Any], bgr: bool) -> None: ...
    def to_bgr(self) -> NDArray[np.uint8]: ...
    def to_input(self, channels: int, height: int, width: int, fit: int) -> _Floats: ...
    def draw(
        self,
        boxes: _Floats,
        scores: _Floats,
        class_ids: NDArray[np.int32],
        names: list[bytes],
        classes: int,
    ) -> None: ...

class State: ...

class Borrowed:
    shape: tuple[int, ...]
    is_float32: bool
    def __init__(self, capsule: object) -> None: ...

class DeviceTensor:
    shape: tuple[int, int, int, int]
    def __dlpack_device__(self) -> tuple[int, int]: ...
    def __dlpack__(self, **options: Any) -> object: ...

class Network:
    def __init__(
        self,
        cfg: bytes,
        weights: bytes | None,
        seed: int,
        *,
        width: int = 0,
        height: int = 0,
        threads: int = 0,
        dialect: int = 0,
        weights_order: int = 0,
        letterbox: bool | None = None,
        cfg_text: bytes | None = None,
        tree_text: bytes | None = None,
        precision: int = 0,
        device: int = 0,
    ) -> None: ...
    def describe(self) -> Description: ...
    def resized(self, width: int, height: int) -> Network: ...
    def set_seen(self, seen: int) -> None: ...
    def summary(self) -> str: ...
    def read_names(self, path: bytes) -> list[str]: ...
    def prepare(self) -> None: ...
    def save(self, path: bytes, layer_count: int | None) -> None: ...
    def average(self, paths: list[bytes]) -> None: ...
    def layer(self, index: int) -> tuple[str, int, _Shape, int, int]: ...
    def parameter(self, layer: int, index: int) -> tuple[str, _Floats]: ...
    def set_parameter(self, layer: int, index: int, values: _Floats) -> None: ...
    def forward(
        self, rows: _Floats, layers: NDArray[np.intc] | None, state: State | None
    ) -> list[_Floats]: ...
    def forward_on_device(
        self, x: Borrowed, layers: NDArray[np.intc] | None, state: State | None
    ) -> list[DeviceTensor]: ...
    def detect(
        self,
        pictures: list[Pixels],
        threshold: float,
        nms: float,
        tree_threshold: float,
        across_classes: bool,
        unclipped: bool,
        state: State | None,
        threads: int,
    ) -> list[tuple[_Floats, _Floats, NDArray[np.int32]]]: ...
    def classify(
        self, pixels: Pixels, top: int, state: State | None
    ) -> list[tuple[int, float]]: ...
    def outputs(self) -> list[int]: ...
    def graph(
        self,
    ) -> tuple[
        list[tuple[str, list[int], _Shape, dict[str, Any]]],
        list[tuple[int, int, dict[str, Any] | None]],
    ]: ...

def write_file(path: bytes, contents: bytes) -> None: ...
def write_labels(path: bytes, rows: list[tuple[Any, ...]]) -> None: ...
def available_cores() -> int: ...
def cuda_device_count() -> int: ...
def register_compiled_layer(address: int) -> None: ...
def register_layer(name: bytes, maker: Callable[[dict[str, str], _Shape], object]) -> None: ...
def run_command(
    arguments: list[bytes],
    python_side: Callable[[str, str, list[str], dict[str, str]], int],
    crew: object,
    threads: int,
    device: int,
) -> int: ...

_Row = tuple[int, float, float, float, float, float]
_Listener = Callable[[str], object]

class Recording:
    def __init__(
        self, network: Network, rows: _Floats, steps: int, training: bool, seed: int
    ) -> None: ...
    def output(self, layer: int) -> _Floats: ...
    def play(self, layers: list[int], gradients: list[_Floats]) -> tuple[_Floats, _Floats]: ...

class Trainer:
    def __init__(
        self,
        cfg: bytes,
        cfg_text: bytes | None,
        data: bytes | None,
        weights: bytes | None,
        backup: bytes | None,
        resume: bool,
        seed: int,
        max_batches: int,
        validate_epochs: float,
        threads: int,
        dialect: int,
        listener: _Listener,
        devices: list[int],
        settings: bytes | None,
        crew: object,
    ) -> None: ...
    def describe(self) -> dict[str, Any]: ...
    def step(
        self,
        images: _Floats | None,
        values: _Floats | None,
        boxes: _Floats | None,
        chooser: Callable[[_Floats, int], None] | None,
    ) -> None: ...
    def history(self, first: int) -> list[_Row]: ...
    def save(self) -> None: ...
    def path(self, file: int) -> bytes | None: ...
    def snapshot(self) -> Network: ...

class Dataset:
    def __init__(
        self,
        path: bytes,
        network: Network | None,
        box_classes: int,
        labels: list[bytes],
        listener: _Listener,
        crew: object = None,
    ) -> None: ...
    def paths(self) -> list[bytes]: ...
    def class_ids(self) -> set[int]: ...
    def anchors(self, width: int, height: int, count: int) -> list[tuple[float, float]]: ...
    def score_detector(
        self, network: Network
    ) -> tuple[int, dict[str, Any], list[dict[str, Any]]]: ...
    def score_classifier(self, network: Network, top: int) -> dict[str, int]: ...

def read_names(path: bytes) -> list[str]: ...
def read_data(path: bytes) -> dict[str, str]: ...
