"""Choosing among detections, and handing them to other tools."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from helpers import TILE_BOXES, assert_same_detections

import pydarknet


def test_masks_slices_and_indices(tile_net, tiles):
    found = tile_net.detect(tiles)
    assert found[found.scores > 0.98].labels == ["red", "green"]
    assert found[1:].labels == ["green", "blue"] and found[[2, 0]].labels == ["blue", "red"]
    label, score, box, class_id = found[np.int64(-1)]
    assert (label, score, list(box), class_id) == (
        "blue",
        found.scores[2],
        pytest.approx(TILE_BOXES[2]),
        2,
    )
    assert found[0].track_id is None
    with pytest.raises(IndexError):
        found[3]


def test_an_empty_result(tile_net, tiles):
    none = tile_net.detect(tiles)[[]]
    assert none.crops() == none.to_coco(1) == none.to_dicts() == []
    np.testing.assert_array_equal(none.draw(), tiles)
    none.save_labels("none.txt")
    assert Path("none.txt").read_text() == ""


@pytest.mark.parametrize(
    "classes, labels",
    [("green", ["green"]), (np.int32(2), ["blue"]), (["blue", 0], ["red", "blue"]), ([], [])],
)
def test_classes(classes, labels, tile_net, tiles):
    assert tile_net.detect(tiles, classes=classes).labels == labels
    assert [found.labels for found in tile_net.detect([tiles] * 3, classes=classes)] == [labels] * 3


@pytest.mark.parametrize("classes", ["pink", 3, [-1]])
def test_unknown_classes(classes, tile_net, tiles):
    with pytest.raises(pydarknet.ArgumentError, match=r"no class.*red, green, blue"):
        tile_net.detect(tiles, classes=classes)


def test_crops(tile_net, tiles, noisy):
    for crop, (left, top, right, bottom) in zip(
        tile_net.detect(tiles).crops(), TILE_BOXES, strict=True
    ):
        assert np.shares_memory(crop, tiles)
        np.testing.assert_allclose(crop.shape[:2], (64, 64), atol=2)
        np.testing.assert_array_equal(crop[32, 32], tiles[(top + bottom) // 2, (left + right) // 2])
    net, picture = noisy
    found = net.detect(picture, 0.1, clip=False)
    assert found.boxes.min() < 0 and all(crop.size for crop in found.crops())


def test_a_listed_file_is_read_again(tile_net, tiles):
    (found,) = tile_net.detect(["tiles.png"])
    assert found.path == str(Path("tiles.png").absolute()) and found.size == (384, 256)
    assert len(pickle.dumps(found)) < 2000
    np.testing.assert_array_equal(found.draw(), tile_net.detect(tiles).draw())


def test_pycocotools_scores_the_results(tile_net, tiles):
    coco, cocoeval = (pytest.importorskip(f"pycocotools.{name}") for name in ("coco", "cocoeval"))
    categories, truth = [5, 7, 9], coco.COCO()
    truth.dataset = {
        "info": {},
        "images": [{"id": 4}],
        "categories": [{"id": k} for k in categories],
        "annotations": [
            {
                "id": k,
                "image_id": 4,
                "category_id": k,
                "bbox": [*box[:2], 64, 64],
                "area": 4096,
                "iscrowd": 0,
            }
            for k, box in zip(categories, TILE_BOXES, strict=True)
        ],
    }
    truth.createIndex()
    Path("found.json").write_text(
        json.dumps(tile_net.detect(tiles).to_coco(4, np.array(categories)))
    )
    scoring = cocoeval.COCOeval(truth, truth.loadRes("found.json"), "bbox")
    scoring.evaluate()
    scoring.accumulate()
    scoring.summarize()
    assert scoring.stats[0] == pytest.approx(1)


def test_label_files(tile_net, noisy):
    tile_net.detect("tiles.png").save_labels("tiles.txt")
    np.testing.assert_allclose(
        np.loadtxt("tiles.txt")[0], [0, 96 / 384, 96 / 256, 64 / 384, 64 / 256], atol=1e-4
    )
    Path("list.txt").write_text("tiles.png\n")
    assert tile_net.evaluate("list.txt").ap50 == pytest.approx(1)
    net, picture = noisy
    net.detect(picture, 0.1, clip=False).save_labels("unclipped.txt")
    rows = np.loadtxt("unclipped.txt")
    assert (abs(rows[:, 1:3] - 0.5) + rows[:, 3:] / 2).max() < 0.5001


def test_track_ids_follow_their_boxes(tile_net, tiles):
    plain = tile_net.detect(tiles)
    found = pickle.loads(pickle.dumps(pydarknet.Tracker().update(plain)))
    assert_same_detections(found, plain)
    assert [one.track_id for one in found[::-1]] == [3, 2, 1]
    assert len(found[1]) == 4 and pickle.loads(pickle.dumps(found[1])).track_id == 2
    assert json.loads(found.to_json())[2]["track_id"] == 3 and "track_id" not in plain.to_json()
    assert (found.draw() != plain.draw()).any()
