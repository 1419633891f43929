"""Detect with nothing downloaded: a three-layer model of coloured tiles, whose weights are set here.

It writes tiles.cfg, tiles.weights, tiles.names and tiles.png, which the darknet command can use too,
and draws what it finds in predictions.jpg.
"""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import pydarknet

TILE = 64
NAMES = ["red", "green", "blue"]


def write_model(columns: int = 6, rows: int = 4) -> None:
    cfg = pydarknet.models.Cfg("tiles", size=(columns * TILE, rows * TILE))
    cfg.add("convolutional", filters=3, size=1, activation="relu")
    cfg.add("local_avgpool", size=TILE, stride=TILE, padding=0)
    cfg.project(5 + len(NAMES))
    cfg.add("yolo", classes=len(NAMES), num=1, anchors=(TILE, TILE))
    net = pydarknet.Network(cfg)

    # Each filter measures how far one colour outweighs the other two.
    net.layers[0].weights = (2 * np.eye(3) - 1).reshape(3, 3, 1, 1)
    # A box is x, y, w, h, objectness and the classes. Zeros put an anchor in the middle of the cell.
    net.layers[2].weights = 12 * np.vstack([np.zeros((4, 3)), np.ones(3), np.eye(3)]).reshape(
        8, 3, 1, 1
    )
    net.layers[2].biases = [0, 0, 0, 0, -5, -5, -5, -5]
    cfg.save("tiles.cfg")
    net.save("tiles.weights")
    Path("tiles.names").write_text("\n".join(NAMES) + "\n")


def draw_picture() -> NDArray[np.uint8]:
    """Give BGR pixels with a red, a green and a blue tile."""
    picture = np.full((4 * TILE, 6 * TILE, 3), 200, np.uint8)
    for column, row, colour in (
        (1, 1, (10, 10, 250)),
        (4, 1, (10, 230, 10)),
        (2, 3, (210, 10, 10)),
    ):
        picture[row * TILE : (row + 1) * TILE, column * TILE : (column + 1) * TILE] = colour
    return picture


if __name__ == "__main__":
    write_model()
    pydarknet.Image(draw_picture()).save("tiles.png")

    found = pydarknet.load("tiles.cfg", "tiles.weights", "tiles.names").detect("tiles.png")
    for tile in found:
        print(f"{tile.label}: {tile.score:.0%} at {[round(edge) for edge in tile.box]}")
    found.save("predictions.jpg")
