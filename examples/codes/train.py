"""Train the built-in "codes" model on pictures from generate.py.

usage: generate.py FOLDER/train 24000; generate.py FOLDER/valid 400 1000000; train.py FOLDER

It leaves codes.cfg, codes.names and codes.weights in FOLDER; pydarknet/builtin has copies.
"""

import shutil
import sys
from pathlib import Path

import pydarknet
from pydarknet.models import Cfg, blocks

BATCHES = 15000
ANCHORS = ((26, 26), (62, 26), (26, 62), (58, 58), (150, 66), (66, 150), (125, 125), (230, 230))


def add_head(cfg: Cfg, first_anchor: int) -> None:
    cfg.project(4 * (5 + 2))
    cfg.add(
        "yolo",
        mask=range(first_anchor, first_anchor + 4),
        anchors=ANCHORS,
        num=len(ANCHORS),
        classes=2,
        jitter=0.08,
        scale_x_y=1.1,
        ignore_thresh=0.6,
        iou_thresh=0.5,
        iou_loss="ciou",
        iou_normalizer=0.2,
        max_delta=3,
    )


def build() -> Cfg:
    cfg = Cfg(
        "codes",
        (288, 288),
        batch=16,
        adam=1,
        learning_rate=0.002,
        decay=0.0002,
        burn_in=200,
        power=2,
        policy="sgdr",
        max_batches=BATCHES,
        saturation=1.5,
        exposure=1.4,
        hue=0.5,
    )
    cfg.conv(16, 3, 2)
    stages = []
    for filters, repeats in ((32, 1), (48, 1), (64, 1), (96, 2)):
        stage = cfg.conv(filters, 3, 2)
        for _ in range(repeats):
            cfg.conv(filters, 3)
            stage = cfg.shortcut(stage)
        stages.append(stage)
    blocks.pyramid_pool(cfg)
    neck = cfg.conv(96)
    add_head(cfg, 4)
    cfg.route(neck)
    cfg.conv(32)
    cfg.route(cfg.upsample(), stages[-2])
    cfg.conv(64, 3)
    add_head(cfg, 0)
    return cfg


if __name__ == "__main__":
    folder = Path(sys.argv[1]).resolve()
    build().save(folder / "codes.cfg")
    (folder / "codes.names").write_text("qr\nbarcode\n")
    for part in ("train", "valid"):
        (folder / f"{part}.txt").write_text(
            "".join(f"{path}\n" for path in sorted((folder / part).glob("*.jpg")))
        )
    (folder / "codes.data").write_text(
        "train = train.txt\nvalid = valid.txt\nnames = codes.names\n"
    )

    run = pydarknet.train(
        folder / "codes.cfg",
        folder / "codes.data",
        backup=folder / "backup",
        validate=1,
        resume=True,
    )
    shutil.copy(run.final_weights, folder / "codes.weights")
    print(
        pydarknet.load(folder / "codes.cfg", run.final_weights, folder / "codes.names").evaluate(
            folder / "codes.data"
        )
    )
