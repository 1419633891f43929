"""Image files, through OpenCV. It is imported on first use, because that takes a while."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pydarknet.errors import ImageError

MAX_FILE_BYTES = 2**31 - 1


def decode(encoded: bytes, keep_alpha: bool = False) -> NDArray[Any]:
    """Give H,W,C pixels, grey or BGR. They are upright unless alpha is kept."""
    import cv2

    flags = cv2.IMREAD_UNCHANGED if keep_alpha else cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH
    try:
        pixels = cv2.imdecode(np.frombuffer(encoded, np.uint8), flags) if encoded else None
    except cv2.error as error:
        raise ImageError(
            f"cannot decode the image; the limit is 2**30 pixels ({error.err})"
        ) from None
    if pixels is None:
        raise ImageError(
            "not an image in a known format, or one that is damaged or cut short; copy or download it again"
        )
    return np.atleast_3d(pixels)


def encode(bgr: NDArray[np.uint8], suffix: str) -> bytes:
    import cv2

    try:
        succeeded, encoded = cv2.imencode(suffix, bgr)
    except cv2.error:
        succeeded = False
    if not succeeded:
        raise ImageError(
            f"cannot write this image as '{suffix}'; use a name that ends in .jpg or .png"
        )
    return encoded.tobytes()
