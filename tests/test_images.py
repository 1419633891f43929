"""Images in all the forms that callers have, from Python and from the binary."""

import json
import struct
import zlib
from pathlib import Path

import cv2
import numpy as np
import PIL.Image
import pytest
from helpers import TILE_BOXES, TILE_FILES, assert_same_detections, darknet, network

import pydarknet
from pydarknet import ImageError

FORMS = {
    "path": lambda bgr: ("tiles.png", {}),
    "Path": lambda bgr: (Path("tiles.png"), {}),
    "bytes": lambda bgr: (Path("tiles.png").read_bytes(), {}),
    "Image": lambda bgr: (pydarknet.Image(bgr), {}),
    "rgb Image": lambda bgr: (pydarknet.Image(bgr[..., ::-1], "rgb"), {}),
    "PIL": lambda bgr: (PIL.Image.open("tiles.png"), {}),
    "PIL palette": lambda bgr: (PIL.Image.open("tiles.png").quantize(), {}),
    "rgb": lambda bgr: (bgr[..., ::-1].copy(), {"color": "rgb"}),
    "negative strides": lambda bgr: (bgr[::-1, ::-1].copy()[::-1, ::-1], {}),
    "column-major": lambda bgr: (np.asfortranarray(bgr), {}),
    "read-only": lambda bgr: (np.broadcast_to(bgr, bgr.shape), {}),
    "alpha": lambda bgr: (np.dstack([bgr, bgr[..., 0]]), {}),
    "16 bits": lambda bgr: (bgr.astype(np.uint16) * 257, {}),
    "big-endian": lambda bgr: ((bgr.astype(np.uint16) * 257).astype(">u2"), {}),
    "float32": lambda bgr: (bgr.astype(np.float32) / 255, {}),
    "float64": lambda bgr: (bgr / 255, {}),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same(form, tiles, tile_net):
    source, options = FORMS[form](tiles)
    found = tile_net.detect(source, **options)
    assert found.labels == ["red", "green", "blue"]
    np.testing.assert_allclose(found.boxes, TILE_BOXES, atol=1e-3)
    assert_same_detections(found, tile_net.detect(tiles))
    np.testing.assert_array_equal(found.image.to_bgr(), tiles)


def test_boxes_come_back_in_the_pictures_pixels(tiles):
    stretched = pydarknet.load(*TILE_FILES, letterbox=False).detect(tiles.repeat(3, 1))
    np.testing.assert_allclose(stretched.boxes, np.multiply(TILE_BOXES, [3, 1, 3, 1]), atol=1e-2)
    letterboxed = pydarknet.load(*TILE_FILES, letterbox=True).detect(
        tiles[:, 64:320].repeat(2, 0).repeat(2, 1)
    )
    np.testing.assert_allclose(
        letterboxed.boxes, np.subtract(TILE_BOXES, [64, 0, 64, 0]) * 2, atol=1e-2
    )


def input_seen(source, size, channels=3, **options):
    """Give the H,W,C input that a network gets for an image."""
    net = network("[empty]", size, channels, **options)
    scores = dict(net.classify(source, net.classes))
    return (
        np.array([scores[name] for name in net.names]).reshape(net.input_shape).transpose(1, 2, 0)
    )


def test_resizing_aligns_the_corners_and_pads_or_crops():
    ramp = np.array([[0, 0.3, 0.6]] * 2, np.float32)
    np.testing.assert_allclose(
        input_seen(ramp, (6, 6), 1, letterbox=True)[..., 0],
        [[0.5] * 6, *[np.linspace(0, 0.6, 6)] * 4, [0.5] * 6],
        atol=1e-6,
    )
    np.testing.assert_allclose(
        input_seen(ramp, (4, 4), 1, letterbox=False)[..., 0],
        [np.linspace(0, 0.6, 6)[1:5]] * 4,
        atol=1e-6,
    )


def test_grey_and_colour_convert_to_the_networks_channels():
    np.testing.assert_allclose(
        input_seen(np.full((1, 1), 51, np.uint8), (1, 1)), [[[0.2] * 3]], atol=1e-6
    )
    np.testing.assert_allclose(
        input_seen(np.uint8([[[0, 0, 255]]]), (1, 1), 1), [[[0.299]]], atol=1e-6
    )
    cv2.imwrite("alpha.png", np.uint8([[[0, 0, 255, 51]]]))
    np.testing.assert_allclose(input_seen("alpha.png", (1, 1), 4), [[[1, 0, 0, 0.2]]], atol=1e-6)


def input_seen_by_the_binary(path, size):
    net = network("[empty]", size, 3)
    net.save("net.weights")
    lines = darknet(
        "classify", "net.cfg", "net.weights", path, "-t", net.classes
    ).stdout.splitlines()
    scores = {name: float(percent) / 100 for percent, name in (line.split("%: ") for line in lines)}
    return (
        np.array([scores[name] for name in net.names]).reshape(net.input_shape).transpose(1, 2, 0)
    )


PICTURE = PIL.Image.fromarray(np.random.default_rng(0).integers(0, 256, (5, 7, 3), np.uint8))


@pytest.mark.parametrize(
    ("name", "mode"),
    [
        *[("a.png", mode) for mode in ("1", "L", "LA", "P", "RGB", "RGBA")],
        *[("a.bmp", mode) for mode in ("1", "L", "P", "RGB", "RGBA")],
        *[("a.ppm", mode) for mode in ("1", "L", "RGB")],
        *[("a.jpg", mode) for mode in ("L", "RGB", "CMYK")],
    ],
)
def test_file_formats(name, mode):
    PICTURE.convert(mode).save(name)
    expected = np.asarray(PIL.Image.open(name).convert("RGB")) / 255
    np.testing.assert_allclose(input_seen_by_the_binary(name, (7, 5)), expected, atol=0.01)
    np.testing.assert_allclose(input_seen(name, (7, 5)), expected, atol=0.01)


@pytest.mark.parametrize(
    ("name", "flags"), [("a.png", []), ("a.ppm", []), ("a.ppm", [cv2.IMWRITE_PXM_BINARY, 0])]
)
def test_sixteen_bit_files(name, flags):
    pixels = np.random.default_rng(0).integers(0, 65536, (5, 7, 3), np.uint16)
    cv2.imwrite(name, pixels, flags)
    for seen in (input_seen_by_the_binary, input_seen):
        np.testing.assert_allclose(seen(name, (7, 5)), pixels[..., ::-1] / 65535, atol=1e-4)


@pytest.mark.parametrize("name", ["a.jpg", "a.png"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation(orientation, name):
    from PIL.ImageOps import exif_transpose

    exif = PIL.Image.Exif()
    exif.endian = "<>"[orientation % 2]
    exif[0x112] = orientation
    PICTURE.save(name, exif=exif)
    upright = exif_transpose(PIL.Image.open(name))
    for seen in (
        input_seen_by_the_binary(name, upright.size),
        input_seen(name, upright.size),
        input_seen(PIL.Image.open(name), upright.size),
    ):
        np.testing.assert_allclose(seen, np.asarray(upright) / 255, atol=0.01)


def huge_png():
    def chunk(kind, data):
        return (
            struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        )

    return (
        b"\x89PNG\r\n\x1a\n"
        + chunk(b"IHDR", struct.pack(">IIBBBBB", 60000, 60000, 8, 2, 0, 0, 0))
        + chunk(b"IDAT", bytes(99))
    )


@pytest.mark.parametrize("damage", ["empty", "text", "huge", ".jpg", ".png", ".bmp", ".ppm"])
def test_bad_files_are_refused_by_name(damage, tiles, tile_net):
    if damage.startswith("."):
        whole = cv2.imencode(
            damage, np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)
        )[1].tobytes()
        Path("bad.jpg").write_bytes(whole[: len(whole) // 2])
    else:
        Path("bad.jpg").write_bytes({"empty": b"", "text": b"<html>", "huge": huge_png()}[damage])
    cause = "limit" if damage == "huge" else "cut short" if damage.startswith(".") else "not a"
    with pytest.raises(ImageError, match=f"bad.jpg: .*{cause}"):
        tile_net.detect("bad.jpg")
    message = darknet("detect", *TILE_FILES[:2], "bad.jpg", status=1).stderr.splitlines()[-1]
    assert message.startswith("darknet: bad.jpg: ") and cause in message


@pytest.mark.parametrize(
    ("source", "error", "message"),
    [
        (np.full((9, 9, 3), 200.0), ImageError, "divide it by 255"),
        (np.full((9, 9, 3), np.nan), ImageError, "from 0 to 1"),
        (np.zeros((9, 9, 3), int), ImageError, "not int64"),
        (np.zeros((0, 9, 3), np.uint8), ImageError, "height x width"),
        (np.zeros((3, 9, 9), np.uint8), ImageError, "9 channels"),
        (np.zeros((1, 9, 9, 3), np.uint8), ImageError, "height x width"),
        (np.broadcast_to(np.uint8(0), (40000, 40000, 3)), ImageError, "limit"),
        (None, TypeError, "cv2.imread"),
        (5, TypeError, "not int"),
        ("nowhere.jpg", FileNotFoundError, "nowhere.jpg"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_bad_images(source, error, message, tile_net):
    with pytest.raises(error, match=message) as caught:
        tile_net.detect(source)
    assert isinstance(caught.value, pydarknet.DarknetError)


@pytest.mark.parametrize("shape", [(1, 1), (1, 5000), (5000, 1)])
@pytest.mark.parametrize("letterbox", [False, True])
def test_extreme_shapes(shape, letterbox):
    seen = input_seen(np.full(shape, 255, np.uint8), (4, 4), 1, letterbox=letterbox)
    assert set(seen.ravel().round(4)) - {0.5} == {1}


def test_an_image_shares_its_array(tiles):
    image = pydarknet.Image(tiles)
    assert np.shares_memory(np.asarray(image), tiles)
    assert (image.width, image.height, image.channels) == (384, 256, 3)


def test_results(tiles, tile_net):
    found = tile_net.detect(tiles)
    assert (found.boxes.dtype, found.boxes.shape, found.class_ids.tolist()) == (
        np.float32,
        (3, 4),
        [0, 1, 2],
    )
    assert found[-1] == list(found)[2] == ("blue", found.scores[2], pytest.approx(TILE_BOXES[2]), 2)
    assert found[found.class_ids > 0].labels == found[1:].labels == ["green", "blue"]
    assert json.loads(found.to_json())[0] == {
        "label": "red",
        "score": found[0].score,
        "box": list(found[0].box),
        "class_id": 0,
    }
    assert repr(found).startswith("<3 detections: red 99%")

    nothing = tile_net.detect(tiles, 1)
    assert (len(nothing), nothing.boxes.shape, nothing.to_json()) == (0, (0, 4), "[]")
    np.testing.assert_array_equal(nothing.draw(), tiles)


@pytest.mark.parametrize("names", [["red", "green", "blue"], ["犬", "", "x" * 999]])
def test_drawing(names, tiles):
    before = tiles.copy()
    found = pydarknet.load(*TILE_FILES[:2], names).detect(tiles)
    drawn = found.draw()
    np.testing.assert_array_equal(tiles, before)
    assert drawn[100, 64].tolist() == [255, 0, 255]  # the first class's colour, on its left edge
    assert drawn[100, 96].tolist() == tiles[100, 96].tolist()
    assert (drawn[48:64, 64:128].sum(2) < 100).sum() > 30  # the label's letters

    found.save("drawn.png")
    np.testing.assert_array_equal(cv2.imread("drawn.png"), drawn)
    assert (
        abs(
            cv2.imdecode(np.frombuffer(found._repr_jpeg_(), np.uint8), 1) - drawn.astype(int)
        ).mean()
        < 3
    )
    with pytest.raises(ImageError, match=r"'\.txt'"):
        found.save("drawn.txt")
