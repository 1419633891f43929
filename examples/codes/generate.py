"""Generate the training pictures of the built-in "codes" model.

usage: generate.py FOLDER COUNT [FIRST_SEED]        needs: pip install segno scikit-image

Backgrounds are drawn here, or cut from the public-domain and CC0 photographs of scikit-image.
"""

import string
import sys
from functools import cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import segno
import skimage.data
from numpy.typing import NDArray

Picture = NDArray[Any]
Random = np.random.Generator
SIDE = 352
QR, BARCODE = 0, 1
PHOTOS = (
    "astronaut",
    "coffee",
    "chelsea",
    "rocket",
    "camera",
    "brick",
    "grass",
    "gravel",
    "text",
    "page",
    "coins",
    "clock",
)


@cache
def photo(name: str) -> Picture:
    pixels = getattr(skimage.data, name)()
    return cv2.cvtColor(pixels, cv2.COLOR_GRAY2BGR if pixels.ndim == 2 else cv2.COLOR_RGB2BGR)


def log_uniform(r: Random, low: float, high: float) -> float:
    return float(np.exp(r.uniform(np.log(low), np.log(high))))


def words(
    r: Random, length: int, letters: str = string.ascii_letters + string.digits + " " * 9
) -> str:
    return "".join(r.choice(list(letters), length))


def colour(r: Random, low: float = 0, high: float = 255) -> list[float]:
    return np.clip(r.uniform(low, high) + r.normal(0, r.choice([3, 15, 50]), 3), 0, 255).tolist()


def smooth_noise(r: Random, cells: int, channels: int = 1) -> Picture:
    grid = r.random((cells, cells, channels), np.float32)
    return cv2.resize(grid, (SIDE, SIDE), interpolation=cv2.INTER_CUBIC).reshape(
        SIDE, SIDE, channels
    )


# ---- Flat patterns, where 255 is ink ----


def qr_code(r: Random) -> Picture:
    code = segno.make_qr(
        words(r, int(log_uniform(r, 3, 300))), error=r.choice(list("LMQH")), mask=int(r.integers(8))
    )
    ink = np.array(code.matrix, np.uint8).repeat(4, 0).repeat(4, 1) * 255
    if r.random() < 0.25:  # rounded modules
        ink = (cv2.GaussianBlur(ink, (0, 0), 1.3) > r.uniform(110, 170)).astype(np.uint8) * 255
    if r.random() < 0.2:  # a logo
        centre, radius = len(ink) // 2, int(len(ink) * r.uniform(0.07, 0.14))
        cv2.circle(ink, (centre, centre), radius + 2, 0, -1)
        cv2.circle(ink, (centre, centre), radius, int(r.integers(256)), -1)
    return ink


def barcode(r: Random) -> Picture:
    count = int(r.choice([59, 59, 33, 43, int(r.integers(15, 70)) * 2 + 1]))  # of bars and gaps
    widths = r.choice(
        [1, 2, 3, 4], count, p=[0.47, 0.3, 0.15, 0.08] if r.random() < 0.7 else [0.65, 0, 0.35, 0]
    )
    row = (np.arange(len(widths)) % 2 == 0).repeat(2 * widths).astype(np.uint8) * 255
    ink = np.tile(row, (int(len(row) * log_uniform(r, 0.14, 0.85)), 1))
    if r.random() < 0.5 and len(ink) > 50:  # digits between the guard bars
        half = len(row) // 2
        for left in (7, half + 4):
            ink[-14:, left : left + half - 11] = 0
            cv2.putText(
                ink,
                words(r, max(1, half // 15), string.digits),
                (left + 2, len(ink) - 1),
                0,
                0.55,
                255,
            )
    return ink


def decoy(r: Random) -> Picture:
    """Text, even stripes, grids and boards: what looks like a code and is none."""
    height, width = r.integers(50, 200, 2)
    ink, kind, period = np.zeros((height, width), np.uint8), r.integers(6), int(r.integers(4, 26))
    y, x = np.mgrid[:height, :width]
    if kind == 0:
        ink[x % period < period * r.uniform(0.15, 0.7)] = 255
    elif kind == 1:
        ink[(x // period + y // period) % 2 == 0] = 255
    elif kind == 2:
        ink[(x % (period + 4) < r.integers(1, 4)) | (y % int(r.integers(8, 30)) < 2)] = 255
    elif kind == 3:
        ink[cv2.GaussianBlur(r.random(ink.shape), (0, 0), r.uniform(1.5, 4)) > 0.5] = 255
    else:
        scale, font = log_uniform(r, 0.3, 1.8), int(r.integers(8))
        for line in range(int(22 * scale), height, int(r.uniform(24, 36) * scale)):
            cv2.putText(
                ink,
                words(r, 40),
                (0, line),
                font,
                scale,
                255,
                int(r.integers(1, 2 + 2 * scale)),
                cv2.LINE_AA,
            )
    return ink


# ---- Scenes ----


def background(r: Random) -> Picture:
    kind = r.random()
    if kind < 0.55:
        source = photo(r.choice(PHOTOS))
        side = int(min(source.shape[:2]) * r.uniform(0.25, 1))
        top, left = (r.integers(length - side + 1) for length in source.shape[:2])
        cut = np.rot90(source[top : top + side, left : left + side], r.integers(4))[
            ..., r.permutation(3)
        ]
        scene = cv2.resize(np.ascontiguousarray(cut), (SIDE, SIDE))
    else:
        mix = smooth_noise(r, int(r.integers(2, 12))).clip(0, 1)
        scene = (
            mix * colour(r, 120 if kind > 0.8 else 0)
            + (1 - mix) * colour(r, 120 if kind > 0.8 else 0)
        ).astype(np.uint8)
    for _ in range(r.choice([0, 3, 12])):
        points = r.integers(-60, SIDE + 60, (int(r.integers(2, 5)), 2)).astype(np.int32)
        if r.random() < 0.4:
            cv2.fillPoly(scene, [points], colour(r), cv2.LINE_AA)
        else:
            cv2.polylines(scene, [points], False, colour(r), int(r.integers(1, 6)), cv2.LINE_AA)
    return scene


def printed(r: Random, ink: Picture, margin: int, caption: bool) -> Picture:
    """Give the pattern in colours, on paper with a margin, with an alpha channel."""
    cover = np.pad(ink, margin)
    if caption:
        cv2.putText(
            cover, words(r, 16, string.digits + " "), (margin, margin + len(ink) + 14), 0, 0.55, 255
        )
    dark, light = colour(r, 0, 90), colour(r, 160, 255)
    if r.random() < 0.05:
        dark, light = light, dark
    shade = cover[..., None] / np.float32(255)
    alpha = cover if r.random() < 0.05 else np.full_like(cover, 255)
    return np.dstack([(shade * dark + (1 - shade) * light).astype(np.uint8), alpha])


def random_corners(r: Random, height: int, width: int, longest: float) -> Picture:
    corners = (
        np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])
        * [width, height]
        / 2
        * longest
        / max(width, height)
    )
    corners += r.normal(0, r.choice([0.01, 0.04, 0.08]), (4, 2)) * abs(corners[0]) * 2
    angle = (
        r.uniform(0, 2 * np.pi)
        if r.random() < 0.35
        else r.choice([0, 0, 0, 1, 2, 3]) * np.pi / 2 + r.normal(0, 0.08)
    )
    corners = corners @ np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    corners *= [log_uniform(r, 0.7, 1.3), 1]  # pictures are stretched to the network's shape
    corners *= min(1, 0.99 * SIDE / np.ptp(corners, axis=0).max())
    return corners + r.uniform(-corners.min(0), SIDE - corners.max(0))


def paste(r: Random, scene: Picture, ink: Picture, corners: Picture, caption: bool) -> None:
    height, width = ink.shape
    margin = int(max(width, height) * log_uniform(r, 0.03, 0.5))
    paper = printed(r, ink, margin, caption)
    shrink = max(width, height) / np.ptp(corners, axis=0).max()
    paper = cv2.GaussianBlur(paper, (0, 0), max(0.3, 0.35 * shrink))
    source = np.float32([[0, 0], [width, 0], [width, height], [0, height]]) + margin - 0.5
    warped = cv2.warpPerspective(
        paper, cv2.getPerspectiveTransform(source, np.float32(corners - 0.5)), (SIDE, SIDE)
    )
    alpha = warped[..., 3].astype(np.float32) / 255
    scene[:] = cv2.blendLinear(np.ascontiguousarray(warped[..., :3]), scene, alpha, 1 - alpha)


def photographed(r: Random, scene: Picture) -> Picture:
    light = 1 - r.uniform(0, 0.7) * smooth_noise(r, int(r.integers(2, 5)))
    pixels = scene * light * np.float32(r.uniform(0.7, 1.3)) + np.float32(r.uniform(0, 50))
    if r.random() < 0.3:  # glare
        pixels += np.float32(r.uniform(60, 200)) * smooth_noise(r, 5).clip(0, 1) ** 6
    if r.random() < 0.15:  # motion
        pixels = cv2.blur(pixels, tuple(r.permutation([1, int(r.integers(2, 6))]).tolist()))
    pixels = cv2.GaussianBlur(pixels, (0, 0), log_uniform(r, 0.2, 1.5))
    pixels += r.standard_normal((SIDE, SIDE, 1), np.float32) * np.float32(log_uniform(r, 0.5, 10))
    if r.random() < 0.15:
        pixels[:] = pixels.mean(2, keepdims=True)
    return pixels.clip(0, 255).astype(np.uint8)


def generate(seed: int) -> tuple[Picture, list[str]]:
    r = np.random.default_rng(seed)
    scene, labels, taken = background(r), [], []
    for _ in range(r.integers(5)):
        ink = decoy(r)
        paste(r, scene, ink, random_corners(r, *ink.shape, log_uniform(r, 40, SIDE)), False)
    for _ in range(r.choice([0, 1, 1, 1, 2, 3, 4, 6])):
        kind = int(r.integers(2))
        ink = qr_code(r) if kind == QR else barcode(r)
        corners = random_corners(
            r, *ink.shape, log_uniform(r, 26 if kind == QR else 48, 1.15 * SIDE)
        )
        low, high = corners.min(0), corners.max(0)
        reach = 0.5 * (high - low).max()  # of its paper, which must not cover an earlier code
        if all(
            (low - reach > other_high).any() or (high + reach < other_low).any()
            for other_low, other_high in taken
        ):
            paste(r, scene, ink, corners, kind == BARCODE and r.random() < 0.4)
            taken.append((low, high))
            labels.append(
                f"{kind} "
                + " ".join(f"{value / SIDE:.5f}" for value in (*(low + high) / 2, *(high - low)))
            )
    return photographed(r, scene), labels


if __name__ == "__main__":
    cv2.setNumThreads(1)
    folder, count, first = (
        Path(sys.argv[1]),
        int(sys.argv[2]),
        int(sys.argv[3]) if len(sys.argv) > 3 else 0,
    )
    folder.mkdir(parents=True, exist_ok=True)
    for seed in range(first, first + count):
        picture, lines = generate(seed)
        cv2.imwrite(
            str(folder / f"{seed}.jpg"), picture, [cv2.IMWRITE_JPEG_QUALITY, 45 + seed * 7 % 50]
        )
        (folder / f"{seed}.txt").write_text("".join(f"{line}\n" for line in lines))
