"""What a detector found in one image."""

import copy
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, overload

import numpy as np
from numpy.typing import NDArray

from pydarknet import _core
from pydarknet._arguments import PathLike, encode_path
from pydarknet.boxes import centres_and_sizes
from pydarknet.image import Image

_TRACK_COLOURS = 13


class _Fields(NamedTuple):
    label: str
    score: float
    box: tuple[float, float, float, float]
    class_id: int


class Detection(_Fields):
    """Unpacks to label, score, box and class_id. A tracked one has a `track_id` besides."""

    track_id: int | None = None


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
        picture: Image,
    ) -> None:
        self.boxes = boxes
        self.scores = scores
        self.class_ids = class_ids
        self.names = names
        self.size = (picture.width, picture.height)
        self.path: str | None = None  # of a picture from a file
        self.frame: int | None = None  # its number in a stream
        self.track_ids: NDArray[np.int_] | None = None
        self._picture: Image | None = picture

    def _with(
        self, boxes: NDArray[np.float32], scores: NDArray[np.float32], class_ids: NDArray[np.int32]
    ) -> "Detections":
        other = copy.copy(self)
        other.boxes, other.scores, other.class_ids = boxes, scores, class_ids
        return other

    @property
    def labels(self) -> list[str]:
        return [self.names[i] for i in self.class_ids.tolist()]

    @property
    def image(self) -> Image:
        """The picture. For a path in a list it is read again, so that long lists stay small."""
        return self._picture or Image(self.path or "")

    def __len__(self) -> int:
        return len(self.scores)

    def __iter__(self) -> Iterator[Detection]:
        boxes = ((x1, y1, x2, y2) for x1, y1, x2, y2 in self.boxes.tolist())
        each = list(
            map(Detection, self.labels, self.scores.tolist(), boxes, self.class_ids.tolist())
        )
        if self.track_ids is not None:
            for one, track_id in zip(each, self.track_ids.tolist(), strict=True):
                one.track_id = track_id
        return iter(each)

    @overload
    def __getitem__(self, index: int) -> Detection: ...
    @overload
    def __getitem__(self, index: slice | NDArray[Any] | list[int]) -> "Detections": ...
    def __getitem__(self, index: Any) -> "Detection | Detections":
        if isinstance(index, int | np.integer):
            return next(iter(self[[int(index)]]))
        part = self._with(self.boxes[index], self.scores[index], self.class_ids[index])
        part.track_ids = None if self.track_ids is None else self.track_ids[index]
        return part

    def crops(self) -> list[NDArray[Any]]:
        """Give each box's pixels, as views in the picture's own type and channel order."""
        pixels = self.image.array
        starts = np.floor(self.boxes[:, :2]).clip(0, np.subtract(self.size, 1)).astype(int)
        ends = np.ceil(self.boxes[:, 2:]).clip(starts + 1, self.size).astype(int)
        return [
            pixels[top:bottom, left:right]
            for (left, top), (right, bottom) in zip(starts, ends, strict=True)
        ]

    def draw(self) -> NDArray[np.uint8]:
        """Make an 8-bit BGR copy of the picture with the boxes and their labels on it."""
        canvas, names, keys = self.image.to_bgr(), self.names, self.class_ids
        if self.track_ids is not None:  # each track has a label and a colour of its own
            places = np.arange(len(self)) * _TRACK_COLOURS + self.track_ids % _TRACK_COLOURS
            labels = dict(
                zip(places.tolist(), (f"{one.label} #{one.track_id}" for one in self), strict=True)
            )
            names, keys = (
                [labels.get(place, "") for place in range(len(self) * _TRACK_COLOURS)],
                places,
            )
        _core.Pixels(canvas, True).draw(
            np.ascontiguousarray(self.boxes, np.float32).reshape(-1, 4),
            np.ascontiguousarray(self.scores, np.float32),
            np.ascontiguousarray(keys, np.int32),
            [name.encode(errors="replace") for name in names],
            len(self.names) if self.track_ids is None else _TRACK_COLOURS,
        )
        return canvas

    def save(self, path: PathLike) -> None:
        """Write the drawing, in the format that the name ends in."""
        Image(self.draw()).save(path)

    def to_dicts(self) -> list[dict[str, Any]]:
        """Give each detection's label, score, box, class_id and any track_id."""
        return [
            one._asdict() | ({} if one.track_id is None else {"track_id": one.track_id})
            for one in self
        ]

    def to_json(self) -> str:
        import json

        return json.dumps(self.to_dicts(), ensure_ascii=False)

    def to_coco(
        self, image_id: int, category_ids: Sequence[int] | None = None
    ) -> list[dict[str, Any]]:
        """Give entries of a COCO results file. Without `category_ids`, a class's is its number."""
        return [
            {
                "image_id": image_id,
                "category_id": class_id if category_ids is None else int(category_ids[class_id]),
                "bbox": [x1, y1, x2 - x1, y2 - y1],
                "score": score,
            }
            for _, score, (x1, y1, x2, y2), class_id in self
        ]

    def save_labels(self, path: PathLike) -> None:
        """Write a YOLO label file, which training reads."""
        rows = centres_and_sizes((self.boxes / np.tile(self.size, 2)).clip(0, 1)).tolist()
        _core.write_labels(
            encode_path(path, "path"),
            [(k, *row) for k, row in zip(self.class_ids.tolist(), rows, strict=True)],
        )

    def __repr__(self) -> str:
        listed = ", ".join(f"{found.label} {found.score:.0%}" for found in self[:10])
        return f"<{len(self)} detections{': ' if listed else ''}{listed}{', ...' if len(self) > 10 else ''}>"

    def _repr_jpeg_(self) -> bytes:
        return Image(self.draw())._repr_jpeg_()
