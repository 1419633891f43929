import json

import cv2
import numpy as np
import onnx
import onnxruntime
import pytest
from helpers import TILE_BOXES, TILE_FILES, darknet, network, random_input
from test_layers import ACTIVATIONS, FORMULAS

import pydarknet

MORE_ACTIVATIONS = ["plse", "lhtan", "stair", "hard_mish", "gelu", "normalize_channels_softmax"]
WITH_PARAMETERS = [
    "[conv] filters=6 groups=2 size=3 pad=1 dilation=2 stride_x=2 batch_normalize=1",
    "[conv] size=2 pad=1 dilation=3",
    "[conv] size=3 dilation=2",
    "[conv] filters=3 size=3 pad=1 xnor=1",
    "[conv] filters=5 coordconv=1 stride=2 antialiasing=2",
    "[connected] output=5 batch_normalize=1 [softmax]",
    "[local] filters=3 size=3 pad=1 stride=2",
    "[deconv] filters=3 size=4 stride=2 padding=1",
    "[batchnorm]",
    "[implicit] filters=3 atoms=2",
    "[empty] [logistic] [shortcut] from=0 weights_type=per_channel weights_normalization=softmax",
    "[connected] output=6 [softmax] tree=t",
]


def run_exported(net, x, **options):
    net.export_onnx("model.onnx", **options)
    onnx.checker.check_model("model.onnx", full_check=True)
    return onnxruntime.InferenceSession("model.onnx").run(None, {"images": x})


@pytest.mark.parametrize(
    "layers",
    [
        *FORMULAS,
        *WITH_PARAMETERS,
        *(f"[activation] activation={name}" for name in [*ACTIVATIONS, *MORE_ACTIVATIONS]),
    ],
)
def test_every_feed_forward_layer(layers, tmp_path):
    (tmp_path / "t").write_text("a -1\nb -1\nc 0\nd 1\ne 1\nf 1\n")
    net = network(layers)
    x = random_input(net, 3) * (6 if "activation" in layers else 1)
    np.testing.assert_allclose(run_exported(net, x)[0], net.forward(x)[0], rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(
    "head",
    [
        "filters=14 [yolo] num=2 classes=2 anchors=3,4,5,2 scale_x_y=1.1 [maxpool] stride=2 [conv] filters=6 [yolo] classes=1 new_coords=1",
        "filters=22 [Gaussian_yolo] num=2 classes=2 anchors=3,4,5,2 yolo_point=right_bottom",
        "filters=14 activation=linear [region] num=2 classes=2 softmax=1 anchors=3,4,5,2 classfix=-1",
        "filters=2 [connected] output=48 [detection] side=2 num=2 classes=2 softmax=1 sqrt=1",
    ],
)
def test_boxes_of_every_head(head):
    net = network("[conv] " + head, channels=3)
    x = abs(random_input(net, 2))
    boxes, scores = run_exported(net, x)
    found = net.detect(x[1].transpose(1, 2, 0), 0.01, nms=0, color="rgb", clip=False)
    assert len(found) == (scores[1] > 0.01).sum() > 0
    for one in found:
        assert (
            np.isclose(scores[1][:, one.class_id], one.score, atol=1e-5)
            & np.isclose(boxes[1], one.box, atol=1e-3).all(1)
        ).any()
    for theirs, ours in zip(run_exported(net, x, decode=False), net.forward(x), strict=True):
        np.testing.assert_allclose(theirs, ours, atol=1e-5)


def test_the_command_writes_a_model_that_opencv_runs(tiles):
    darknet("export", *TILE_FILES[:2], "model.onnx", "-names", "tiles.data")
    metadata = {entry.key: entry.value for entry in onnx.load("model.onnx").metadata_props}
    assert (json.loads(metadata["names"]), metadata["fit"]) == (["red", "green", "blue"], "stretch")
    other = cv2.dnn.readNetFromONNX("model.onnx")
    other.setInput(cv2.dnn.blobFromImage(tiles, 1 / 255, swapRB=True))
    boxes, scores = other.forward(["boxes", "scores"])
    np.testing.assert_allclose(boxes[0][scores[0].argmax(0)], TILE_BOXES, atol=1e-3)


def test_recurrent_networks_are_refused():
    with pytest.raises(pydarknet.ArgumentError, match="recurrent"):
        network("[gru]").export_onnx("model.onnx")
