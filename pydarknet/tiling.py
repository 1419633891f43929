"""Looking at a large picture piece by piece, so that small objects keep their pixels."""

import itertools
import math

import numpy as np
from numpy.typing import NDArray

from pydarknet.boxes import areas, iou, shared_areas
from pydarknet.detecting import Search
from pydarknet.detections import Detections
from pydarknet.image import Image

OVERLAP = 0.25  # of a tile's side, at least
_EDGE = 0.02  # of a tile's side: a box that ends this near a seam may be cut by it
_INSIDE = 0.6  # a cut box with this much of itself in another is part of that one

Floats = NDArray[np.float32]


def _spans(length: int, side: int) -> list[tuple[int, int]]:
    count = 1 + max(0, math.ceil((length - side) / (side * (1 - OVERLAP))))
    return [
        (start, min(start + side, length))
        for start in np.linspace(0, max(length - side, 0), count, dtype=int).tolist()
    ]


def _is_cut(boxes: Floats, tile: Floats, size: tuple[int, int]) -> NDArray[np.bool_]:
    margin = _EDGE * np.tile(tile[2:] - tile[:2], 2)
    is_seam = tile != (0, 0, *size)
    cut: NDArray[np.bool_] = (((boxes - tile) * (1, 1, -1, -1) < margin) & is_seam).any(1)
    return cut


def _continue_each_other(
    box: Floats, tile: Floats, others: Floats, tiles: Floats
) -> NDArray[np.bool_]:
    """Two pieces of one object are the same box where their tiles overlap."""
    low, high = (
        np.tile(corner, 2)
        for corner in (np.maximum(tile[:2], tiles[:, :2]), np.minimum(tile[2:], tiles[:, 2:]))
    )
    return iou(box.clip(low, high), others.clip(low, high)) > 0.5


def _merge(
    boxes: Floats,
    scores: Floats,
    groups: NDArray[np.int32],
    tiles: Floats,
    cut: NDArray[np.bool_],
    nms: float,
) -> list[int]:
    """Give the boxes to keep. Whole views of an object come before cut ones, and pieces of an object that
    no view holds are joined in place."""
    heights = boxes[:, 3] - boxes[:, 1]
    usual = np.quantile(heights, 0.99)
    tall, by_top = np.flatnonzero(heights > usual), np.argsort(boxes[:, 1])
    tops, left, kept = boxes[by_top, 1], np.ones(len(boxes), bool), []
    for best in np.lexsort((-scores, cut)).tolist():
        if not left[best]:
            continue
        kept.append(best)
        left[best], pieces = False, [best]
        while pieces:
            own = pieces.pop()
            first, end = np.searchsorted(tops, [boxes[own, 1] - usual, boxes[own, 3]])
            near = np.concatenate([by_top[first:end], tall])
            near = near[
                left[near]
                & (groups[near] == groups[own])
                & (boxes[near, 0] < boxes[own, 2])
                & (boxes[near, 2] > boxes[own, 0])
            ]
            near = near[(tiles[near] != tiles[own]).any(1)]  # a tile's own boxes have been compared
            others = boxes[near]
            same = (iou(boxes[own], others) > nms) | (
                cut[near] & (shared_areas(boxes[own], others) > _INSIDE * areas(others))
            )
            if cut[own]:
                more = cut[near] & _continue_each_other(boxes[own], tiles[own], others, tiles[near])
                pieces += np.unique(near[more]).tolist()
                same |= more
                boxes[best] = np.concatenate(
                    [
                        np.minimum(boxes[best], boxes[own])[:2],
                        np.maximum(boxes[best], boxes[own])[2:],
                    ]
                )
            left[near[same]] = False
    return kept


def add_tiles(search: Search, whole: Detections, tile_size: tuple[int, int]) -> Detections:
    picture, size = whole.image, whole.size
    rows, columns = _spans(size[1], tile_size[1]), _spans(size[0], tile_size[0])
    places = [
        (left, top, right, bottom)
        for (top, bottom), (left, right) in itertools.product(rows, columns)
    ]
    if len(places) == 1:
        return whole
    views = (
        Image(picture.array[top:bottom, left:right], picture.color)
        for left, top, right, bottom in places
    )
    parts = []
    for place, found in zip(
        [(0, 0, *size), *places], itertools.chain([whole], search.side_by_side(views)), strict=True
    ):
        tile = np.array(place, np.float32)
        shifted = found.boxes + np.tile(tile[:2], 2)
        parts.append(
            (
                shifted,
                found.scores,
                found.class_ids,
                np.tile(tile, (len(found), 1)),
                _is_cut(shifted, tile, size),
            )
        )
    boxes, scores, class_ids, tiles, cut = map(np.concatenate, zip(*parts, strict=True))
    groups = class_ids * (not search.across_classes)
    kept = np.array(
        _merge(boxes, scores, groups, tiles, cut, search.nms)
        if search.nms and len(boxes)
        else range(len(boxes)),
        int,
    )
    kept = kept[np.argsort(-scores[kept], kind="stable")]
    return whole._with(boxes[kept], scores[kept], class_ids[kept])
