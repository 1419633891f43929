"""Pictures as C,H,W floats, RGB from 0 to 1, which is how networks take and give them."""

import os
import sys
import time
from typing import Any

import numpy as np
from numpy.typing import NDArray

import pydarknet
from pydarknet.apps.command import Command

Planes = NDArray[Any]


def input_for(net: pydarknet.Network, image: Any, fit: str) -> Planes:
    """Give a batch of one."""
    channels, height, width = net.input_shape
    return pydarknet.Image(image).to_input((width, height), fit, channels)[None]


def predict(
    net: pydarknet.Network,
    x: Planes,
    path: str | None = None,
    layer: int | None = None,
    print_first: bool = False,
) -> Planes:
    """Give the output for a batch of one, and with a path also Darknet's line about the time."""
    start = time.perf_counter()
    output: Planes = net.forward(x, None if layer is None else [layer])[-1][0]
    if print_first:
        print(f"Predicted: {output.flat[0]:f}")
    if path:
        print(f"{path}: Predicted in {time.perf_counter() - start:f} seconds.")
    return output


def to_image(planes: Planes) -> pydarknet.Image:
    colours = planes[:3] if len(planes) >= 3 else planes[:1]
    return pydarknet.Image(
        (255 * np.nan_to_num(colours).clip(0, 1)).astype(np.uint8).transpose(1, 2, 0), "rgb"
    )


def spread(planes: Planes) -> Planes:
    """Stretch the values to run from 0 to 1."""
    result: Planes = (planes - planes.min()) / max(np.ptp(planes), 1e-9)
    return result


def resized(planes: Planes, size: tuple[int, ...], by_area: bool = False) -> Planes:
    import cv2

    method = cv2.INTER_AREA if by_area else cv2.INTER_LINEAR
    return np.stack([cv2.resize(plane, size, interpolation=method) for plane in planes])


def shifted(planes: Planes, right: int, down: int) -> Planes:
    """Give the picture as seen from that far on; its edges continue."""
    rows, columns = (
        np.arange(length) + offset
        for length, offset in zip(planes.shape[1:], (down, right), strict=True)
    )
    return planes.take(rows, 1, mode="clip").take(columns, 2, mode="clip")


def has_display(command: Command) -> bool:
    return "dont_show" not in command.flags and "DISPLAY" in os.environ and sys.stdout.isatty()


def show(command: Command, pictures: dict[str, Planes]) -> None:
    """Open a window for each until a key is pressed or, without a display, save them under their names."""
    for name, planes in pictures.items():
        if not has_display(command) or not _open_window(name, to_image(planes)):
            to_image(planes).save(f"{name}.jpg")
            print(f"Saved {name}.jpg", file=sys.stderr)
            command.flags["dont_show"] = ""
    if has_display(command):
        sys.modules["cv2"].waitKey()


def show_frame(command: Command, image: pydarknet.Image) -> bool:
    """Give False once Escape is pressed."""
    if has_display(command) and not _open_window("Demo", image):
        command.flags["dont_show"] = ""
    return not has_display(command) or sys.modules["cv2"].waitKey(1) != 27


def _open_window(name: str, image: pydarknet.Image) -> bool:
    import cv2

    try:
        cv2.imshow(name, image.to_bgr())
    except cv2.error:  # a build without windows
        return False
    return True
