import contextlib
import io
import json
import re
from pathlib import Path

import numpy as np
import pytest
from helpers import TILE_FILES, darknet
from shapes import classifier_cfg, detector_cfg, write_boxes, write_classes

import pydarknet

MODEL = TILE_FILES[:2]


def test_against_pycocotools():
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    data, cfg = write_boxes(200), detector_cfg()
    net = pydarknet.load(
        cfg, pydarknet.train(cfg, data, max_batches=90, progress=False, validate=0).final_weights
    )
    truths, found, paths = [], [], Path("valid.txt").read_text().split()
    for image, path in enumerate(paths):
        for k, x, y, w, h in np.loadtxt(path.replace(".ppm", ".txt"), ndmin=2) * [
            1,
            80,
            64,
            80,
            64,
        ]:
            truths.append(
                {
                    "id": len(truths) + 1,
                    "image_id": image,
                    "category_id": int(k),
                    "bbox": [x - w / 2, y - h / 2, w, h],
                    "area": w * h,
                    "iscrowd": 0,
                }
            )
        for _, score, (x1, y1, x2, y2), k in net.detect(path, 0.005, clip=False):
            found.append(
                {
                    "image_id": image,
                    "category_id": k,
                    "bbox": [x1, y1, x2 - x1, y2 - y1],
                    "score": score,
                }
            )
    with contextlib.redirect_stdout(io.StringIO()):
        coco = COCO()
        coco.dataset = {
            "info": {},
            "images": [{"id": i} for i in range(len(paths))],
            "categories": [{"id": 0}, {"id": 1}],
            "annotations": truths,
        }
        coco.createIndex()
        theirs = COCOeval(coco, coco.loadRes(found), "bbox")
        theirs.evaluate()
        theirs.accumulate()
        theirs.summarize()
    report = net.evaluate("valid.txt")
    assert 0.05 < report.ap < report.ap50 < 0.99
    assert [report.ap, report.ap50, report.ap75] == pytest.approx(theirs.stats[:3], abs=1e-4)
    assert report.per_class["1"].ap50 == pytest.approx(
        theirs.eval["precision"][0, :, 1, 0, -1].mean(), abs=1e-4
    )


@pytest.fixture
def labelled(tiles):
    """The red tile is labelled, the green one is not, and a second blue one is missed."""
    Path("tiles.txt").write_text("0 .25 .375 .16667 .25\n2 .41667 .875 .16667 .25\n2 .9 .9 .1 .1\n")
    Path("list.txt").write_text("tiles.png\n")
    Path("tiles.data").write_text("classes=3\nnames=tiles.names\nvalid=list.txt\n")


def test_map(labelled, tile_net):
    printed = darknet("detector", "map", "tiles.data", *MODEL).stdout
    assert "class_id = 2, name = blue, ap = 50.00%   \t (TP = 1, FP = 0) \n" in printed
    assert (
        " for conf_thresh = 0.25, TP = 2, FP = 1, FN = 1, average IoU = 66.66 % \n"
        in printed.replace("66.67", "66.66")
    )
    assert " mean average precision (mAP@0.50) = 0.500000, or 50.00 % \n" in printed
    assert f" COCO AP50 = {(1 + 51 / 101) / 2:f}, " in printed
    report = tile_net.evaluate("tiles.data")
    assert (list(report.per_class), report.darknet_ap, report.false_positives) == (
        ["red", "blue"],
        0.5,
        1,
    )
    assert "COCO AP50" in str(report)


def test_difficult_boxes_excuse_detections(labelled):
    Path("hard.png").symlink_to("tiles.png")
    Path("hard.txt").write_text("1 .75 .375 .16667 .25\n")
    Path("hard.list").write_text("hard.png\n")
    Path("tiles.data").write_text("valid=list.txt\ndifficult=hard.list\n")
    assert "TP = 2, FP = 0, FN = 1" in darknet("detector", "map", "tiles.data", *MODEL).stdout


def test_recall(labelled):
    assert re.search(
        r"    0     2     3\tRPs/Img: \S+\tIOU: \S+%\tRecall:66.67%",
        darknet("detector", "recall", "tiles.data", *MODEL).stderr,
    )


@pytest.mark.parametrize("command", ["valid", "valid2"])
def test_result_files(command, labelled):
    Path("COCO_val_000042.png").symlink_to("tiles.png")
    Path("list.txt").write_text("COCO_val_000042.png\n")
    for kind in ("voc", "coco", "imagenet", "bdd", "kitti"):
        Path("tiles.data").write_text(f"names=tiles.names\nvalid=list.txt\neval={kind}\n")
        assert "Total Detection Time" in darknet("detector", command, "tiles.data", *MODEL).stderr

    def first_row(name):
        return Path("results", name).read_text().split("\n")[0].split()

    name, *numbers = first_row("comp4_det_test_red.txt")
    assert (name, list(map(float, numbers))) == (
        "COCO_val_000042",
        pytest.approx([0.993, 65, 65, 129, 129], abs=0.01),
    )
    best = json.loads(Path("results/coco_results.json").read_text())[0]
    assert (best["image_id"], best["category_id"], best["bbox"]) == (
        42,
        1,
        pytest.approx([64] * 4, abs=0.01),
    )
    assert first_row("imagenet-detection.txt")[:2] == ["1", "1"]
    assert json.loads(Path("results/bdd_results.json").read_text())[0]["category"] == "red"
    assert first_row("kitti_results/data/COCO_val_000042.txt")[:4] == ["red", "-1", "-1", "-10"]


def test_classifier_commands():
    data, cfg = write_classes(6), classifier_cfg()
    trained = darknet("classifier", "train", data, cfg, "-max_batches", 300, "-topk").stdout
    assert re.search(
        r"^300, 400.000: \S+, \S+ avg, \S+ rate, \S+ seconds, 2400 images\n top 1 = 1.000000 $",
        trained,
        re.MULTILINE,
    )

    def lines(command):
        return darknet("classifier", command, data, cfg, "backup/net.weights").stdout.splitlines()

    for command in ("valid", "valid10", "validmulti", "validfull"):
        assert lines(command)[-1] == "5: top 1: 1.000000, top 2: 1.000000"
    assert lines("valid")[2].startswith("pictures/1_catfish.ppm, 1, 0.0")
    assert re.fullmatch(
        r"1: top 1: 1.000000, top 2: 1.000000, \S+ seconds, 6 images", *lines("validcrop")
    )
    assert lines("label") == ["cat", "catfish", "dog"] * 2
    assert [line.split("\t")[1] for line in lines("csv")] == ["0", "1", "2"] * 2
    np.testing.assert_allclose(
        [list(map(float, line.split("\t")[1:])) for line in lines("test")],
        [*np.eye(3)] * 2,
        atol=0.1,
    )
