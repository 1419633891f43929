"""Real models on real photographs, against results recorded from Darknet."""

import json
from pathlib import Path

import numpy as np
import pytest
import reference_data
from helpers import darknet, iou
from reference_data import DATA, model_files

import pydarknet

pytestmark = reference_data.needed
RECORDED = reference_data.recorded("detections")
DETECTORS = RECORDED.get("detectors", {})
SCORE_TOLERANCE, LEAST_IOU = 0.03, 0.98  # for another JPEG decoder than the recording's


def assert_matches(ours, recorded, threshold=0.25):
    """Rows are class, score and corners. Boxes near the threshold may come and go."""
    for first, second in ((ours, recorded), (recorded, ours)):
        others = np.array(second).reshape(-1, 6)
        for row in first:
            if row[1] > threshold + SCORE_TOLERANCE:
                alike = (others[:, 0] == row[0]) & (abs(others[:, 1] - row[1]) < SCORE_TOLERANCE)
                assert (alike & (iou(row[2:], others[:, 2:]) > LEAST_IOU)).any(), row


def rows_of(found):
    return np.column_stack([found.class_ids, found.scores, found.boxes])


@pytest.mark.parametrize("fit", ["stretch", "letterbox"])
@pytest.mark.parametrize("name", DETECTORS)
def test_detector_from_python(name, fit):
    net = pydarknet.load(*model_files(name), letterbox=fit == "letterbox")
    for path, recorded in DETECTORS[name]["images"].items():
        assert_matches(rows_of(net.detect(DATA / path, clip=False)), recorded[fit])
        if fit == "stretch":
            best = net.detect(DATA / path, 0.001)[:3]
            np.testing.assert_allclose(
                best.scores, [row[1] for row in recorded["stretch_top3"]], atol=SCORE_TOLERANCE
            )


@pytest.mark.parametrize("fit", ["stretch", "letterbox"])
@pytest.mark.parametrize("name", DETECTORS)
def test_detector_from_the_binary(name, fit):
    images = DETECTORS[name]["images"]
    flag = "-letter_box" if fit == "letterbox" else "-no_letter_box"
    darknet(
        "detect",
        *model_files(name)[:2],
        "-thresh",
        0.25,
        flag,
        "-out",
        "found.json",
        stdin="".join(f"{DATA / path}\n" for path in images),
    )
    for frame, recorded in zip(
        json.loads(Path("found.json").read_text()), images.values(), strict=True
    ):
        size, rows = np.array([recorded["width"], recorded["height"]]), []
        for found in frame["objects"]:
            centre, extent = np.reshape(list(found["relative_coordinates"].values()), (2, 2)) * size
            rows.append(
                [
                    found["class_id"],
                    found["confidence"],
                    *(centre - extent / 2),
                    *(centre + extent / 2),
                ]
            )
        assert_matches(rows, recorded[fit])


def test_classifier():
    cfg, weights, names = model_files("mnist-lenet")
    net, images = pydarknet.load(cfg, weights), RECORDED["classifiers"]["mnist-lenet"]["images"]
    printed = darknet(
        "classify",
        cfg,
        weights,
        "-names",
        names,
        "-t",
        1,
        stdin="".join(f"{DATA / path}\n" for path in images),
    )
    for (path, recorded), line in zip(images.items(), printed.stdout.splitlines(), strict=False):
        scores = dict(net.classify(DATA / path, 10))
        np.testing.assert_allclose(
            [scores[str(k)] for k in range(10)], recorded["probabilities"], atol=1e-4
        )
        percent, label = line.removeprefix("Enter Image Path: ").split("%: ")
        assert (label, float(percent)) == (
            str(recorded["top1"]),
            pytest.approx(100 * max(scores.values()), abs=0.011),
        )
    assert printed.stdout.count("%") == len(images)


@pytest.mark.parametrize("name", DETECTORS)
def test_other_runtimes_give_our_detections_from_the_export(name):
    import cv2
    import onnxruntime

    net = pydarknet.load(*model_files(name))
    net.export_onnx("model.onnx")
    _, height, width = net.input_shape
    pictures = [
        cv2.resize(cv2.imread(str(DATA / path)), (width, height))
        for path in DETECTORS[name]["images"]
    ]
    batch = cv2.dnn.blobFromImages(pictures, 1 / 255, swapRB=True)
    other = cv2.dnn.readNetFromONNX("model.onnx")
    other.setInput(batch)
    session = onnxruntime.InferenceSession("model.onnx")
    for boxes, scores in (session.run(None, {"images": batch}), other.forward(["boxes", "scores"])):
        compared = 0
        for i, picture in enumerate(pictures):
            ours = rows_of(net.detect(picture, 0.05, nms=0, clip=False))
            box, class_id = np.nonzero(scores[i] > 0.0499)
            theirs = np.column_stack([class_id, scores[i][box, class_id], boxes[i][box]])
            assert len(ours) <= len(theirs) <= len(ours) + 2
            for row in ours:
                assert np.isclose(theirs, row, rtol=0, atol=[0, 1e-3, *[0.05] * 4]).all(1).any()
            compared += len(ours)
        assert compared > 0


FAULTY_CFGS = {
    "cspx-p7-mish.cfg": ":2583: [yolo] mask has 16, but with num=16",
    "cspx-p7-mish_hp.cfg": ":2351: [yolo] anchors must be numbers with commas between",
}


@pytest.mark.parametrize(
    "path", sorted(str(path.relative_to(DATA)) for path in DATA.glob("cfg/**/*.cfg"))
)
def test_public_cfg_builds_without_a_warning(path):
    Path("data").symlink_to(DATA / "cfg" / Path(path).parts[1] / "data")
    fault = FAULTY_CFGS.get(Path(path).name)
    done = darknet("ops", DATA / path, status=1 if fault else 0)
    if fault:
        assert fault in done.stderr
        return
    assert done.stderr == ""
    assert int(done.stdout.split()[3]) > 0


@pytest.mark.parametrize("name", pydarknet.models.ALL)
def test_our_cfg_has_the_public_layers(name):
    public = (
        DATA
        / "cfg"
        / ("alexeyab" if name[4:6] in ("v4", "v7") or name == "yolov3" else "original")
        / f"{name}.cfg"
    )
    ours, theirs = (
        pydarknet.Network(path) for path in (reference_data.ROOT / "cfg" / f"{name}.cfg", public)
    )
    assert (ours.input_shape, ours.parameter_count, ours.dialect) == (
        theirs.input_shape,
        theirs.parameter_count,
        theirs.dialect,
    )
    assert [(a.type, a.shape) for a in ours.layers] == [(b.type, b.shape) for b in theirs.layers]

    # The same seed gives the same weights, so equal boxes show equal wiring, anchors and decoding.
    picture = np.random.default_rng(0).integers(0, 256, (64, 96, 3), np.uint8)
    if name == "yolov3-tiny":  # its public cfg lacks the mask that its weights were trained with
        public = Path("public.cfg")
        public.write_text(
            (DATA / "cfg/original/yolov3-tiny.cfg").read_text().replace("0,1,2", "1,2,3")
        )
    ours, theirs = (
        pydarknet.Network(path, size=(96, 64))
        for path in (reference_data.ROOT / "cfg" / f"{name}.cfg", public)
    )
    if name.startswith("darknet"):
        assert ours.classify(picture) == theirs.classify(picture)
    else:
        assert list(ours.detect(picture, 0.001)) == list(theirs.detect(picture, 0.001)) != []


@pytest.mark.parametrize("name", ["yolo-fastest-1.1", "yolo-fastest-1.1-xl"])
def test_fast_precision_keeps_the_average_precision(name):
    (images,) = (DATA / "coco128").glob("*.txt")
    exact, fast = (
        pydarknet.load(*model_files(name), precision=precision).evaluate(images).ap50
        for precision in ("fp32", "fast")
    )
    assert fast > exact - 0.005 > 0.2
