"""Losses, solver steps and average precision against numbers recorded from the two Darknets."""

import re
from pathlib import Path

import numpy as np
import pytest
import reference_data
from helpers import darknet, loss_and_delta
from reference_data import DATA, SHARED, model_files

import pydarknet

pytestmark = reference_data.needed
HEADS = SHARED / "conformance/heads"


def boxes_by_image(rows, images):
    return [rows[rows[:, 0] == image, 1:] for image in range(images)]


@pytest.mark.parametrize(
    "name", sorted(path.stem for path in HEADS.glob("*.npz") if not path.stem.startswith("sgd"))
)
def test_head(name):
    case = np.load(HEADS / f"{name}.npz")
    x, cfg = case["input"], str(case["cfg"])
    targets = case["truth"] if "softmax" in name else boxes_by_image(case["truth"], len(x))
    head = " ".join(re.split(r"padding=0", cfg)[1].split())
    stride = int(re.search(r"stride=(\d+)", cfg)[1])
    loss, delta = loss_and_delta(
        head, x, targets, stride, str(case["dialect"]), early=case["seen"] < 12800
    )
    assert loss * len(x) == pytest.approx(float(case["cost"]), rel=1e-4)
    assert (abs(delta - case["delta"]) / np.maximum(1, abs(case["delta"]))).max() < 1e-4


@pytest.mark.parametrize("name", ["sgd-no-bn-original", "sgd-original"])
def test_two_solver_steps(name):
    case = np.load(HEADS / f"{name}.npz")
    Path("net.cfg").write_text(str(case["cfg"]))
    Path("start.weights").write_bytes(
        np.int32([0, 2, 0, 0, 0]).tobytes() + case["weights_before"].tobytes()
    )
    trainer = pydarknet.Trainer("net.cfg", None, "start.weights")
    # The recording divided the variance of M values by M - 1, so its normalised values are smaller by 1 / 2M.
    difference = 0 if "no-bn" in name else 1 / (2 * 2 * 24 * 32)
    for x, truth, cost, after in zip(
        case["input"], case["truth"], case["cost"], case["weights_after"], strict=True
    ):
        step = trainer.step(x, boxes_by_image(truth, 2))
        assert step.loss * 2 == pytest.approx(cost, rel=1e-4 + 4 * difference)
        trainer.network.save("now.weights")
        moved = abs(after - case["weights_before"]).max()
        np.testing.assert_allclose(
            np.fromfile("now.weights", np.float32, offset=20),
            after,
            rtol=0,
            atol=1e-5 + 4 * difference * moved,
        )


@pytest.mark.parametrize("name", reference_data.recorded("accuracy").get("models", {}))
def test_average_precision(name):
    recorded = reference_data.recorded("accuracy")["models"][name]
    cfg, weights, names = model_files(name)
    report = pydarknet.load(cfg, weights, names).evaluate(DATA / "coco128/all.txt")
    coco, own = recorded["pycocotools"], recorded["detector_map"]
    assert (report.ap50, report.ap75, report.ap) == pytest.approx(
        (coco["ap50"], coco["ap75"], coco["ap50_95"]), abs=0.005
    )
    assert (report.darknet_ap, report.truths, len(report.per_class)) == (
        pytest.approx(own["map50"], abs=0.005),
        own["truths"],
        71,
    )

    Path("coco.data").write_text(f"valid={DATA}/coco128/all.txt\n")
    printed = darknet("detector", "map", "coco.data", cfg, weights, "-points", 11).stdout
    assert float(re.search(r"mAP@0.50\) = ([\d.]+)", printed)[1]) == pytest.approx(
        own["map50_points_11"], abs=0.005
    )
