"""What a detector found in one image."""

import json
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, overload

import numpy as np
from numpy.typing import NDArray

from pydarknet import _core
from pydarknet._arguments import PathLike
from pydarknet.image import Image


class Detection(NamedTuple):
    label: str
    score: float
    box: tuple[float, float, float, float]
    class_id: int


class Detections:
    """Boxes as x1, y1, x2, y2 in the image's pixels, best score first.

    An integer index gives one `Detection`; a slice or mask gives `Detections`.
    """

    def __init__(
        self,
        boxes: NDArray[np.float32],
        scores: NDArray[np.float32],
        class_ids: NDArray[np.int32],
        names: Sequence[str],
        source: Image | str,
    ) -> None:
        self.boxes = boxes
        self.scores = scores
        self.class_ids = class_ids
        self.names = names
        self._source = source

    @property
    def labels(self) -> list[str]:
        return [self.names[i] for i in self.class_ids.tolist()]

    @property
    def image(self) -> Image:
        """The picture. For a path in a list it is read again, so that long lists stay small."""
        return Image(self._source)

    def __len__(self) -> int:
        return len(self.scores)

    def __iter__(self) -> Iterator[Detection]:
        boxes = ((x1, y1, x2, y2) for x1, y1, x2, y2 in self.boxes.tolist())
        return map(Detection, self.labels, self.scores.tolist(), boxes, self.class_ids.tolist())

    @overload
    def __getitem__(self, index: int) -> Detection: ...
    @overload
    def __getitem__(self, index: slice | NDArray[Any] | list[int]) -> "Detections": ...
    def __getitem__(self, index: Any) -> "Detection | Detections":
        if isinstance(index, int | np.integer):
            return next(iter(self[[int(index)]]))
        return Detections(
            self.boxes[index], self.scores[index], self.class_ids[index], self.names, self._source
        )

    def draw(self) -> NDArray[np.uint8]:
        """Make an 8-bit BGR copy of the picture with the boxes and their labels on it."""
        canvas = self.image.to_bgr()
        _core.Pixels(canvas, True).draw(
            np.ascontiguousarray(self.boxes, np.float32).reshape(-1, 4),
            np.ascontiguousarray(self.scores, np.float32),
            np.ascontiguousarray(self.class_ids, np.int32),
            [name.encode(errors="replace") for name in self.names],
            len(self.names),
        )
        return canvas

    def save(self, path: PathLike) -> None:
        """Write the drawing, in the format that the name ends in."""
        Image(self.draw()).save(path)

    def to_json(self) -> str:
        """Give a JSON list with each detection's label, score, box and class_id."""
        return json.dumps([found._asdict() for found in self], ensure_ascii=False)

    def __repr__(self) -> str:
        listed = ", ".join(f"{found.label} {found.score:.0%}" for found in self[:10])
        return f"<{len(self)} detections{': ' if listed else ''}{listed}{', ...' if len(self) > 10 else ''}>"

    def _repr_jpeg_(self) -> bytes:
        return Image(self.draw())._repr_jpeg_()
