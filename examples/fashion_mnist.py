"""Train a classifier on Fashion-MNIST (by Zalando Research), from Debian's dataset-fashion-mnist.

usage: fashion_mnist.py FOLDER        which gets the pictures, the lists and the checkpoints
"""

import gzip
import sys
from pathlib import Path

import numpy as np

import pydarknet

SOURCE = Path("/usr/share/datasets/fashion-mnist")
NAMES = ["top", "trouser", "pullover", "dress", "coat", "sandal", "shirt", "sneaker", "bag", "boot"]


def unpack(part: str, folder: Path) -> None:
    """A classifier's image has its class's name in its path."""
    pixels = np.frombuffer(
        gzip.decompress((SOURCE / f"{part}-images-idx3-ubyte.gz").read_bytes()), np.uint8, offset=16
    )
    labels = gzip.decompress((SOURCE / f"{part}-labels-idx1-ubyte.gz").read_bytes())[8:]
    paths = [f"{part}/{index}_{NAMES[label]}.pgm" for index, label in enumerate(labels)]
    (folder / part).mkdir(parents=True, exist_ok=True)
    for path, picture in zip(paths, pixels.reshape(-1, 28 * 28), strict=True):
        (folder / path).write_bytes(b"P5 28 28 255\n" + picture.tobytes())
    (folder / f"{part}.txt").write_text("\n".join(paths))


def build() -> pydarknet.models.Cfg:
    cfg = pydarknet.models.Cfg(
        "fashion",
        (28, 28),
        channels=1,
        batch=64,
        learning_rate=0.1,
        decay=0.0005,
        policy="poly",
        power=1,
        max_batches=4000,
        min_crop=28,
        max_crop=28,
    )
    for filters in (32, 64):
        cfg.conv(filters, 3)
        cfg.conv(filters, 3)
        cfg.maxpool()
    cfg.add("connected", output=128, batch_normalize=1, activation="leaky")
    cfg.add("connected", output=len(NAMES), activation="linear")
    cfg.add("softmax")
    return cfg


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    unpack("train", folder)
    unpack("t10k", folder)
    (folder / "fashion.names").write_text("\n".join(NAMES))
    (folder / "fashion.data").write_text(
        "train = train.txt\nvalid = t10k.txt\nlabels = fashion.names\n"
    )
    run = pydarknet.train(build(), folder / "fashion.data", backup=folder / "backup", validate=0)
    print(pydarknet.load(build(), run.final_weights).evaluate(folder / "fashion.data"))
