from pathlib import Path

import pytest
from reference_data import ROOT

import pydarknet
from pydarknet import models

# The floats in each published .weights file.
PUBLISHED = {
    "yolov2": 50983561,
    "yolov2-tiny": 11237145,
    "yolov3": 62001757,
    "yolov3-tiny": 8858734,
    "yolov3-spp": 63052381,
    "yolov4": 64429405,
    "yolov4-tiny": 6062814,
    "yolov7-tiny": 6241885,
    "darknet19": 20856776,
    "darknet53": 41645640,
}


@pytest.mark.parametrize("name", models.ALL)
def test_cfg_file_is_current_and_fits_the_published_weights(name):
    path = ROOT / "cfg" / f"{name}.cfg"
    assert path.read_text() == str(models.ALL[name]()), "run: python -m pydarknet.models cfg"
    assert pydarknet.Network(path).parameter_count == PUBLISHED[name]


@pytest.mark.parametrize(
    "name", ["yolov2-tiny", "yolov3-tiny", "yolov4-tiny", "yolov7-tiny", "darknet19"]
)
def test_own_classes_size_and_channels(name):
    net = pydarknet.Network(models.ALL[name](classes=3, size=(160, 96), channels=1))
    assert (net.classes, net.input_shape) == (3, (1, 96, 160))


def test_only_the_published_tiny_weights_skip_an_anchor():
    def masks(cfg):
        return [list(keys["mask"]) for section, keys in cfg.layers if section == "yolo"]

    assert masks(models.yolov4_tiny()) == masks(models.yolov3_tiny()) == [[3, 4, 5], [1, 2, 3]]
    assert masks(models.yolov4_tiny(classes=2)) == [[3, 4, 5], [0, 1, 2]]
    assert masks(models.yolov3_tiny(anchors=[(9, 9)] * 6))[1] == [0, 1, 2]


@pytest.mark.parametrize("arguments", [{"size": 420}, {"classes": 0}, {"anchors": [(1, 2)]}])
def test_bad_arguments(arguments):
    with pytest.raises(pydarknet.ArgumentError):
        models.yolov4_tiny(**arguments)


@pytest.mark.parametrize(("name", "classes"), [("coco", 80), ("voc", 20)])
def test_data_files_find_their_names_from_anywhere(name, classes):
    net = pydarknet.Network(models.yolov2_tiny(classes), names=ROOT / "cfg" / f"{name}.data")
    assert "person" in net.names


def test_the_built_in_model_finds_the_codes_in_the_readme_picture():
    found = pydarknet.load("codes").detect(Path(__file__).parents[1] / "docs/codes.jpg")
    assert sorted(one.label for one in found) == ["barcode", "qr"]
    assert min(found.scores) > 0.9
