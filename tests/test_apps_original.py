"""The apps give what Debian's build of the original gives, where that involves no chance."""

import json
import os
import re
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from app_helpers import app_cfg, read, run_fixture, save, smooth_picture, write_cifar  # noqa: F401
from helpers import darknet, network, randomized

import pydarknet

ORIGINAL = "/usr/bin/darknet"
NO_SCREEN = {"QT_QPA_PLATFORM": "offscreen"}
NET = "net.cfg net.weights"
CONV = "[conv] size=3 pad=1 filters=8 activation=leaky"

pytestmark = pytest.mark.skipif(not Path(ORIGINAL).exists(), reason="Debian's darknet is absent")


def original(line, stdin=""):
    return darknet(*line.split(), stdin=stdin, program=[ORIGINAL], env=NO_SCREEN).stdout


def original_until_saved(line, name):
    """It saves the picture and then waits at a window for ever."""
    path, deadline = Path(name), time.monotonic() + 60
    path.unlink()
    words = ["stdbuf", "-oL", ORIGINAL, *line.split()]
    with subprocess.Popen(words, env=os.environ | NO_SCREEN, stdout=subprocess.PIPE) as process:
        try:
            while not (path.exists() and path.read_bytes().endswith(b"\xff\xd9")):
                assert time.monotonic() < deadline
                time.sleep(0.02)
        finally:
            process.kill()
        return process.stdout.read().decode()


def assert_same_numbers(ours, theirs, atol=1e-4):
    ours, theirs = (re.sub(r"[\d.]+ seconds", "", text) for text in (ours, theirs))
    number = r"-?\d+\.?\d*(?:e[-+]\d+)?"
    assert re.sub(number, "#", ours) == re.sub(number, "#", theirs)
    ours, theirs = (np.array(re.findall(number, text), float) for text in (ours, theirs))
    assert len(ours)
    np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=atol)


@pytest.mark.parametrize("name", ["rnn", "gru", "lstm"])
def test_rnn(name, run):
    """Only one line for vec: the original does not reset its state on a CPU."""
    randomized(pydarknet.Network(app_cfg(name, batch=1, time_steps=1))).save("net.weights")
    for action, text in (("valid", "a b c d e f g\n"), ("vec", "one line\n")):
        line = f"rnn {action} {name}.cfg net.weights -seed ab"
        assert_same_numbers(run(line, text).out, original(line, text))


def test_regressor_and_tag(run):
    network(f"{CONV} [conv] filters=12 activation=logistic [avgpool]", (24, 24), 3).save(
        "net.weights"
    )
    save("data/in.png", smooth_picture())
    Path("data/tags.txt").write_text("\n".join("abcdefghijkl"))
    for name, atol in (("regressor", 1e-5), ("tag", 0.11)):
        line = f"{name} test {NET} data/in.png"
        assert_same_numbers(run(line).out, original(line), atol)


def test_cifar(run):
    write_cifar({"test_batch": 10000})  # the original reads no other number
    layers = "[maxpool] size=8 stride=8 [connected] output=10 activation=linear [softmax]"
    network(layers, (32, 32), 3).save("net.weights")
    for action in ("test", "multi", "csv"):
        line = f"cifar {action} {NET}"
        assert_same_numbers(run(line).out, original(line))


@pytest.mark.parametrize("command", ["super test", "lsd test", "lsd color"])
def test_pictures(command, run):
    """The two write JPEGs of different quality."""
    network(f"{CONV} [conv] filters=3 activation=logistic [upsample]", (48, 48), 3).save(
        "net.weights"
    )
    line = f"{command} {NET} {save('in.png', smooth_picture())}"
    run(line)
    ours = read("out.jpg")
    original_until_saved(line, "out.jpg")
    assert abs(ours - read("out.jpg")).mean() < 2


def test_3d(run):
    scene = smooth_picture(40, 420)
    views = f"{save('l.png', scene[10:410])} {save('r.png', scene[7:407])}"
    assert run(f"3d {views} ours 2").out == original(f"3d {views} theirs 2")
    assert abs(read("ours.jpg") - read("theirs.jpg")).mean() < 2


def test_yolo(run):
    network(
        f"{CONV} [connected] output=120 activation=logistic "
        "[detection] classes=20 coords=4 side=2 num=2 sqrt=1",
        (16, 16),
        3,
    ).save("net.weights")
    line = f"yolo test {NET} {save('in.png', smooth_picture())} -thresh .35"
    ours = run(line).out.splitlines()[1:]
    theirs = original_until_saved(line, "predictions.jpg").splitlines()[1:]
    assert ours and sorted(ours) == sorted(theirs)


def test_rnn_generate_without_chance(run):
    net = randomized(pydarknet.Network(app_cfg("lstm", batch=1, time_steps=1)))
    net.layers[1].biases = np.where(abs(np.arange(256) - 110) < 12, 0, -99)  # letters only
    net.save("net.weights")
    line = "rnn generate lstm.cfg net.weights -seed ab -len 30 -temp .00001"
    assert run(line).out == original(line)


def test_coco_valid(run):
    network(
        f"{CONV} [connected] output=360 activation=logistic "
        "[detection] classes=80 coords=4 side=2 num=2 sqrt=1",
        (16, 16),
        3,
    ).save("net.weights")
    paths = [save(f"data/im_{index}.png", smooth_picture(seed=index)) for index in range(8)]
    Path("data/coco_val_5k.list").write_text("\n".join(paths) + "\n")

    def found():
        boxes = json.loads(Path("results/coco_results.json").read_text())
        rows = [[box["image_id"], box["category_id"], *box["bbox"], box["score"]] for box in boxes]
        return sorted(rows, key=lambda row: (*row[:2], row[-1]))

    run(f"coco valid {NET} -list data/coco_val_5k.list")
    ours = found()
    original(f"coco valid {NET}")
    assert len(ours) > 1000
    np.testing.assert_allclose(ours, found(), atol=1e-3)
