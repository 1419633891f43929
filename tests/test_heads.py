"""Box decoding and suppression, on heads whose input is set by hand."""

from math import exp, log
from pathlib import Path

import numpy as np
import pytest
from helpers import network

GREY = np.zeros((40, 80, 3), np.uint8)


def logit(p):
    return log(p / (1 - p))


def detector(head, *boxes, **options):
    """A network of one 80 x 40 cell whose head receives these entries."""
    entries = np.concatenate(boxes)
    net = network(
        f"[avgpool] [conv] filters={len(entries)} activation=linear {head}", (80, 40), 3, **options
    )
    net.layers[1].weights = np.zeros((len(entries), 3, 1, 1))
    net.layers[1].biases = entries
    return net


def assert_found(found, *expected):
    """Each expected row is class, score, centre x, centre y, width and height."""
    corners = found.boxes.reshape(-1, 2, 2)
    rows = np.column_stack(
        [found.class_ids, found.scores, corners.mean(1), corners[:, 1] - corners[:, 0]]
    )
    np.testing.assert_allclose(rows, np.reshape(expected, (-1, 6)), rtol=1e-4)


def test_yolo_gives_a_box_for_each_likely_class():
    net = detector(
        "[yolo] num=2 mask=1 classes=3 anchors=1,1,10,8 scale_x_y=1.2",
        [logit(0.75), 0, log(2), 0, logit(0.8), logit(0.5), logit(0.1), logit(0.9)],
    )
    assert_found(net.detect(GREY), [2, 0.72, 64, 20, 20, 8], [0, 0.4, 64, 20, 20, 8])


def test_new_coords():
    net = detector(
        "[yolo] classes=1 anchors=10,8 scale_x_y=2 new_coords=1", [0.4, 0.5, 0.75, 0.5, 0.8, 0.5]
    )
    assert_found(net.detect(GREY), [0, 0.4, 24, 20, 22.5, 8])


def test_gaussian_uncertainty_and_corner():
    u = logit(0.1)
    net = detector(
        "[Gaussian_yolo] classes=1 anchors=10,8 yolo_point=left_top",
        [0, u, 0, u, 0, u, 1, u, logit(0.8), logit(0.5)],
    )
    assert_found(net.detect(GREY, clip=False), [0, 0.36, 45, 20 + 4 * exp(1), 10, 8 * exp(1)])


@pytest.mark.parametrize(
    ("keys", "dialect", "score"),
    [
        ("softmax=1", None, 0.8 * 0.75),
        ("", "original", 0.8 * 0.75),
        ("", "alexeyab", 0.8 * log(3)),
        ("softmax=1 background=1", None, 3 / 8),
    ],
)
def test_region(keys, dialect, score):
    net = detector(
        f"[region] classes=2 anchors=.5,.25 {keys}",
        [0, 0, 0, 0, logit(0.8), 0, log(3)],
        dialect=dialect,
    )
    assert_found(net.detect(GREY)[:1], [1, score, 40, 20, 40, 10])


@pytest.mark.parametrize(("tree_threshold", "node"), [(0.4, 3), (0.6, 0)])
def test_tree_descends_while_it_is_sure(tree_threshold, node):
    Path("t").write_text("animal -1\nthing -1\ncat 0\ndog 0\n")
    net = detector(
        "[region] classes=4 anchors=.5,.25 softmax=1 tree=t",
        [0, 0, 0, 0, logit(0.8), log(9), 0, 0, log(2)],
    )
    assert_found(net.detect(GREY, tree_threshold=tree_threshold), [node, 0.8, 40, 20, 40, 10])


def test_tree_classifier_ranks_leaves_by_absolute_probability():
    Path("t").write_text("animal -1\nthing -1\ncat 0\ndog 0\n")
    best = detector("[softmax] tree=t", [log(9), 0, 0, log(2)]).classify(GREY, 3)
    assert best == [("3", pytest.approx(0.6)), ("2", pytest.approx(0.3)), ("1", pytest.approx(0.1))]


def test_first_yolo():
    net = detector(
        "[detection] classes=2 side=1 num=1 coords=4 sqrt=1", [0.1, 0.9, 0.5, 0.25, 0.5, 0.5, 0.6]
    )
    assert net.fit == "stretch"
    assert_found(net.detect(GREY), [1, 0.45, 20, 20, 20, 14.4])


def two_boxes(keys, second_class=0):
    """20 x 20 boxes that are 6 apart: an IoU of 0.54, less a penalty for their distance."""
    classes = [[9, -9], [-9, 9]]
    return detector(
        f"[yolo] num=2 classes=2 anchors=20,20,20,20 {keys}",
        [0, 0, 0, 0, 3, *classes[0]],
        [logit(46 / 80), 0, 0, 0, 2, *classes[second_class]],
    )


@pytest.mark.parametrize(
    ("keys", "survivors"),
    [
        ("", 1),
        ("nms_kind=greedynms", 2),
        ("nms_kind=diounms beta_nms=1", 1),
        ("nms_kind=diounms beta_nms=.3", 2),
    ],
)
def test_nms_kinds(keys, survivors):
    assert len(two_boxes(keys).detect(GREY, nms=0.48)) == survivors


def test_classes_suppress_each_other_only_on_request():
    net = two_boxes("", second_class=1)
    assert net.detect(GREY).class_ids.tolist() == [0, 1]
    assert net.detect(GREY, across_classes=True).class_ids.tolist() == [0]
    assert len(two_boxes("").detect(GREY, nms=0)) == 2


def test_boxes_are_clipped_unless_asked_not_to_be():
    net = detector("[yolo] classes=1 anchors=100,20", [0, 0, 0, 0, 5, 5])
    np.testing.assert_allclose(net.detect(GREY).boxes, [[0, 10, 80, 30]])
    np.testing.assert_allclose(net.detect(GREY, clip=False).boxes, [[-10, 10, 90, 30]], rtol=1e-5)
