"""Small models, and running the darknet command."""

import os
import shutil
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np

import pydarknet

BINARY = shutil.which("darknet", path=Path(sys.executable).parent)
TILE_FILES = ("tiles.cfg", "tiles.weights", "tiles.names")
TILE_BOXES = [[64, 64, 128, 128], [256, 64, 320, 128], [128, 192, 192, 256]]


def darknet(*words, status=0, stdin="", program=(BINARY,), env=None):
    done = subprocess.run(
        [*program, *map(str, words)],
        input=stdin,
        capture_output=True,
        text=True,
        errors="replace",
        env={**os.environ, **(env or {})},
    )
    assert done.returncode == status, done.stderr
    return done


def write_cfg(layers, size=(8, 6), channels=4, name="net.cfg", net=""):
    """Write a cfg whose layers are given on one line, with spaces in place of line ends."""
    words = f"[net] width={size[0]} height={size[1]} channels={channels} {net} {layers}".split()
    Path(name).write_text("\n".join(words) + "\n")
    return name


def randomized(net, seed=0):
    """Give biases and batch normalisation values that matter."""
    random = np.random.default_rng(seed)
    for layer in net.layers:
        for name, values in layer.parameters.items():
            if name.endswith(("scales", "variance")):
                layer.set_parameter(name, random.uniform(0.5, 1.5, values.shape))
            elif name.endswith(("biases", "mean")) or layer.type == "shortcut":
                layer.set_parameter(name, random.uniform(-0.5, 0.5, values.shape))
    return net


def network(layers, size=(8, 6), channels=4, net="", **options):
    return randomized(pydarknet.Network(write_cfg(layers, size, channels, net=net), **options))


def random_input(net, batch=1, seed=1):
    return np.random.default_rng(seed).uniform(-1, 1, (batch, *net.input_shape)).astype(np.float32)


def set_header(path, major, minor, revision, seen=0):
    """Rewrite the header of a file that we saved."""
    body = Path(path).read_bytes()[20:]
    wide = major * 10 + minor >= 2 and major < 1000 and minor < 1000
    Path(path).write_bytes(
        struct.pack("<iiiq" if wide else "<iiii", major, minor, revision, seen) + body
    )


def assert_same_detections(first, second):
    assert len(first) > 0
    np.testing.assert_array_equal(first.class_ids, second.class_ids)
    np.testing.assert_allclose(first.scores, second.scores, atol=1e-5)
    np.testing.assert_allclose(first.boxes, second.boxes, atol=1e-2)


def iou(box, boxes):
    box, boxes = np.asarray(box), np.asarray(boxes).reshape(-1, 4)
    shared = (np.minimum(box[2:], boxes[:, 2:]) - np.maximum(box[:2], boxes[:, :2])).clip(0).prod(1)
    return shared / ((box[2:] - box[:2]).prod() + (boxes[:, 2:] - boxes[:, :2]).prod(1) - shared)


def loss_and_delta(head, x, targets, stride=1, dialect=None, early=False):
    """Give a head's loss for the batch `x`, and the delta that it passes back.

    Image i is 1 in channel i alone, so the weights of a [local] layer for that channel are the head's
    input, and one step at a rate of the batch size moves them by its delta.
    """
    count, channels, height, width = x.shape
    # [region] pulls its boxes to the anchors for 12800 images. Steps without an update pass those.
    waits = 0 if early or "[region]" not in head else 12800 // count
    layers = (
        f"[local] filters={channels} stride={stride} activation=linear dont_update={waits} {head}"
    )
    cfg = write_cfg(
        layers,
        (width * stride, height * stride),
        count,
        net=f"batch={count} learning_rate={count} decay=0",
    )
    start = pydarknet.Network(cfg, dialect=dialect)
    weights = x.transpose(2, 3, 1, 0).reshape(start.layers[0].weights.shape)
    start.layers[0].weights = weights
    start.save("start.weights")
    trainer = pydarknet.Trainer(cfg, None, "start.weights", dialect=dialect)
    images = np.ascontiguousarray(
        np.broadcast_to(
            np.eye(count, dtype=np.float32)[..., None, None], (count, *start.input_shape)
        )
    )
    for _ in range(waits + 1):
        step = trainer.step(images, targets)
    moved = trainer.network.layers[0].weights - weights
    return step.loss, moved.reshape(height, width, channels, count).transpose(3, 2, 0, 1)
