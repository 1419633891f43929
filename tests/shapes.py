"""Generated pictures of coloured shapes, and tiny networks to train on them."""

from pathlib import Path

import numpy as np
from helpers import write_cfg

BLOCK = "[conv] batch_normalize=1 size=3 pad=1 activation=leaky"
BODY = f"{BLOCK} filters=8 stride=2 {BLOCK} filters=16 stride=2 {BLOCK} filters=32 stride=2 {BLOCK} filters=32"
YOLO = "[conv] filters=14 activation=linear [yolo] num=2 classes=2 anchors=14,14,24,24 jitter=.1"


def write_ppm(path, rgb):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(b"P6 %d %d 255\n" % rgb.shape[1::-1] + rgb.tobytes())


def write_boxes(count=40, folder="images"):
    """Red (0) and green (1) rectangles on noise. The lists and shapes.data go in the working directory."""
    random = np.random.default_rng(0)
    for index in range(count):
        picture, lines = random.integers(60, 130, (64, 80, 3), np.uint8), ""
        for half in range(random.integers(1, 3)):
            class_id, (w, h) = random.integers(2), random.integers(14, 32, 2)
            left, top = 40 * half + random.integers(40 - w), random.integers(64 - h)
            picture[top : top + h, left : left + w, class_id] = 250
            lines += f"{class_id} {(left + w / 2) / 80} {(top + h / 2) / 64} {w / 80} {h / 64}\n"
        write_ppm(f"{folder}/{index}.ppm", picture)
        Path(f"{folder}/{index}.txt").write_text(lines)
    paths = [f"{folder}/{index}.ppm\n" for index in range(count)]
    Path("train.txt").write_text("".join(paths[count // 5 :]))
    Path("valid.txt").write_text("".join(paths[: count // 5]))
    Path("shapes.names").write_text("red\ngreen\n")
    Path("shapes.data").write_text(
        "classes=2\ntrain=train.txt\nvalid=valid.txt\nnames=shapes.names\nbackup=backup\n"
    )
    return "shapes.data"


def write_classes(count=30):
    """Pictures of a cat (red), a catfish (green) or a dog (blue)."""
    random, names, paths = np.random.default_rng(0), ["cat", "catfish", "dog"], []
    for index in range(count):
        picture = random.integers(0, 120, (40, 48, 3), np.uint8)
        picture[..., index % 3] += 120
        paths.append(f"pictures/{index}_{names[index % 3]}.ppm")
        write_ppm(paths[-1], picture)
    Path("all.txt").write_text("\n".join(paths))
    Path("labels.txt").write_text("\n".join(names))
    Path("classes.data").write_text(
        "classes=3\ntrain=all.txt\nvalid=all.txt\ntest=all.txt\nlabels=labels.txt\ntop=2\n"
    )
    return "classes.data"


def detector_cfg(net="", head=YOLO, name="net.cfg"):
    return write_cfg(
        f"{BODY} {head}",
        (64, 64),
        3,
        name,
        f"{net} batch=8 burn_in=20 learning_rate=.004 max_batches=400",
    )


def classifier_cfg(net="", last="[softmax]"):
    return write_cfg(
        f"{BLOCK} filters=8 stride=2 [avgpool] [connected] output=3 activation=linear {last}",
        (32, 32),
        3,
        net=f"{net} batch=8 learning_rate=.1 max_batches=80 max_crop=48",
    )
