"""Geometry of boxes as x1, y1, x2, y2. Leading axes broadcast."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def areas(boxes: Array) -> Array:
    sides = np.maximum(boxes[..., 2:] - boxes[..., :2], 0)
    result: Array = sides[..., 0] * sides[..., 1]
    return result


def shared_areas(a: Array, b: Array) -> Array:
    return areas(np.concatenate([np.maximum(a, b)[..., :2], np.minimum(a, b)[..., 2:]], -1))


def iou(a: Array, b: Array) -> Array:
    shared = shared_areas(a, b)
    result: Array = shared / np.maximum(areas(a) + areas(b) - shared, 1e-9)
    return result


def centres_and_sizes(boxes: Array) -> Array:
    return np.concatenate(
        [(boxes[..., :2] + boxes[..., 2:]) / 2, boxes[..., 2:] - boxes[..., :2]], -1
    )


def corners(boxes: Array) -> Array:
    """The inverse of `centres_and_sizes`."""
    return np.concatenate(
        [boxes[..., :2] - boxes[..., 2:] / 2, boxes[..., :2] + boxes[..., 2:] / 2], -1
    )
