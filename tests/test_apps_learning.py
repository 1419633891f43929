"""Each app that trains learns something, with its cfg from cfg/, and is scored on unseen data."""

import re
from collections import Counter
from pathlib import Path

import cv2
import numpy as np
import pytest
from app_helpers import app_cfg, model, read, run_fixture, save, write_cifar, write_scenes  # noqa: F401
from shapes import write_boxes

import pydarknet

WORDS = ["the quick", "brown fox", "jumps over", "a lazy dog"]


def sentences(count, seed):
    return "".join(f"{words}. " for words in np.random.default_rng(seed).choice(WORDS, count))


def trained(name):
    return pydarknet.load(*model(name).split())


def outputs(net, count=10, fit="letterbox"):
    size = net.input_shape[:0:-1]
    x = [pydarknet.Image(f"images/{index}.png").to_input(size, fit) for index in range(count)]
    return net.forward(np.stack(x))[-1]


def write_labels(folder, texts):
    """As an editor on Windows saves them."""
    Path(folder).mkdir()
    for index, text in enumerate(texts):
        Path(f"{folder}/{index}.txt").write_text(f"\ufeff{text}\n\n", "utf-8", newline="\r\n")


@pytest.mark.parametrize("name", ["rnn", "gru", "lstm"])
def test_rnn_perplexity_falls_far_below_the_unigrams(name, run):
    Path("text.txt").write_text(sentences(500, 0))
    log = run(f"rnn train {app_cfg(name, batch=8, max_batches=240)} -file text.txt").err
    assert re.search(
        r"(?m)^240: [\d.]+, [\d.]+ avg, [\d.]+ rate, [\d.]+ seconds, [\d.]+ epochs$", log
    )
    text = sentences(40, 1)
    shares = np.array(list(Counter(text).values())) / len(text)
    last = run(f"rnn valid {model(name)} -seed dog.", text).out.splitlines()[-1].split()
    assert int(last[0]) == len(text) - 1
    assert float(last[4]) < 1.5 < 15 < 2 ** -(shares @ np.log2(shares))

    line = f"rnn generate {model(name)} -seed brown -len 200 -temp .3 -srand"
    written = run(f"{line} 1").out
    assert len(written) == 206 and np.isin(written.split(". ")[:-1], WORDS).mean() > 0.8
    assert run(f"{line} 1").out == written != run(f"{line} 2").out


def test_rnn_learns_tokens(run):
    Path("text.txt").write_text("97 98 99\n" * 50)
    Path("tokens.txt").write_text("".join(f"t{token}\r\n" for token in range(256)))
    run(f"rnn train {app_cfg('gru', batch=4)} -file text.txt -tokenized -max_batches 50")
    written = run(f"rnn generate {model('gru')} -seed abca -tokens tokens.txt -len 3 -temp .1").out
    assert written == "t97 t98 t99 t97 t98 t99 t97 \n"


def test_cifar_and_distillation(run):
    records = write_cifar({"data_batch_1": 100, "data_batch_2": 100, "test_batch": 50})
    log = run(f"cifar train {app_cfg('cifar', batch=4, max_batches=400)}").out
    assert re.search(
        r"\n400, 8.000: [\d.]+, [\d.]+ avg, [\d.]+ rate, [\d.]+ seconds, 1600 images\n$", log
    )
    assert float(run(f"cifar test {model('cifar')}").out.split()[1].strip(",")) > 0.85
    printed = run(f"cifar csv {model('cifar')}")
    Path("test.csv").write_text(printed.out)
    accuracy = np.mean(np.loadtxt("test.csv", delimiter=",").argmax(1) == records[:, 0])
    assert printed.err == run("cifar eval -file test.csv").err == f"Accuracy: {accuracy:f}\n"
    assert run(f"cifar multi {model('cifar')}").out.endswith(f"\n  49: {accuracy:.2%}\n")

    # The teacher names each class one too high, and outweighs the labels.
    taught = np.loadtxt(run(f"cifar csvtrain {model('cifar')}").out.splitlines(), delimiter=",")
    np.savetxt("teacher.csv", np.eye(10)[(taught.argmax(1) + 1) % 10], delimiter=",")
    run("cifar distill cifar.cfg -file teacher.csv")
    pupil = np.loadtxt(run(f"cifar csv {model('cifar')}").out.splitlines(), delimiter=",")
    assert np.mean(pupil.argmax(1) == (records[:, 0] + 1) % 10) > 0.75


def test_regressor_finds_a_position(run):
    boxes = [next(iter(scene.values())) for scene in write_scenes(600, most=1)]
    truth = np.array([[top + bottom, left + right] for left, top, right, bottom in boxes]) / 64
    write_labels("labels", [f"{y}\n{x}" for y, x in truth])
    cfg = app_cfg("regressor", width=32, height=32, learning_rate=0.003, max_batches=500)
    run(f"regressor train scenes.data {cfg}")
    found = outputs(trained("regressor")).reshape(10, 2)
    assert abs(found - truth[:10]).mean() < abs(truth - truth.mean(0)).mean() / 3
    printed = run(f"regressor test {model('regressor')} images/0.png").out
    assert float(printed.split("Predicted: ")[1].split()[0]) == pytest.approx(found[0, 0], abs=1e-5)
    Path("yx.names").write_text("y\nx\n")
    Path("demo.data").write_text("names=yx.names\n")
    save("frames/0.png", read("images/0.png").astype(np.uint8))
    printed = run(f"regressor demo demo.data {model('regressor')} frames").out
    assert list(map(float, re.findall(r"(?m)^[yx]: (.*)", printed))) == pytest.approx(
        found[0], abs=1e-5
    )


def test_tags(run):
    scenes = write_scenes(300)
    write_labels("labels", ["\n".join(str(3 + 4 * one) for one in scene) for scene in scenes])
    run(
        f"tag train {app_cfg('tag', width=32, height=32, batch=8, max_batches=400)} -list train.txt"
    )
    Path("tags.txt").write_text("\n".join(["a", "b", "c", "red", "e", "f", "g", "green", "i", "j"]))
    for index, scene in enumerate(scenes[:10]):
        lines = run(f"tag test {model('tag')} images/{index}.png -names tags.txt").out.splitlines()
        scores = {line.split()[1]: float(line.split("%")[0]) for line in lines[2:]}
        assert len(scores) == 10 and sorted(scores.values(), reverse=True) == list(scores.values())
        assert {tag for tag in scores if scores[tag] > 50} == {
            ("red", "green")[one] for one in scene
        }


@pytest.mark.parametrize("name", ["segmenter", "isegmenter"])
def test_segmenters_pass_08_iou(name, run):
    """The pictures are wider than the network, so masks must follow the letterbox."""
    scenes = write_scenes(width=32, height=24)
    masks, texts = np.zeros((len(scenes), 2, 24, 32), bool), []
    for mask, scene in zip(masks, scenes, strict=True):
        lines = []
        for class_id, (left, top, right, bottom) in scene.items():
            mask[class_id, top:bottom, left:right] = True
            edges = np.flatnonzero(np.diff(mask[class_id].ravel(), prepend=False, append=False))
            lines.append(f"{class_id} {','.join(map(str, np.diff(edges, prepend=0)))}")
        texts.append("\n".join(lines))
    write_labels("mask", texts)
    run(f"{name} train scenes.data {app_cfg(name, width=32, height=32, batch=4, max_batches=300)}")
    found = outputs(trained(name))[:, :2] > 0.5
    truth = np.pad(masks[:10], ((0, 0), (0, 0), (4, 4), (0, 0)))
    assert (found & truth).sum() / (found | truth).sum() > 0.8

    run(f"{name} test scenes.data {model(name)} images/0.png")
    assert np.mean((read("pred.jpg").max(2) > 128) == truth[0].any(0)) > 0.97
    save("frames/0.png", read("images/0.png").astype(np.uint8))
    run(f"{name} demo scenes.data {model(name)} frames -prefix painted")
    np.testing.assert_array_equal(read(next(Path().glob("painted_*"))), read("pred.jpg"))


def test_super_resolution_beats_bicubic(run):
    random, pictures = np.random.default_rng(0), []
    for index in range(24):
        picture = np.zeros((64, 64, 3), np.uint8)
        for _ in range(12):
            x, y, radius = random.integers(4, (64, 64, 24)).tolist()
            cv2.circle(picture, (x, y), radius, [int(random.choice([30, 220]))] * 3, -1)
        pictures.append(picture)
        save(f"{index}.png", picture)
    Path("train.txt").write_text("".join(f"{index}.png\n" for index in range(4, 24)))
    cfg = app_cfg("super", width=8, height=8, batch=8, learning_rate=0.005)
    run(f"super train {cfg} -list train.txt -max_batches 400")
    ours = bicubic = 0
    for picture in pictures[:4]:
        small = cv2.resize(picture, (16, 16), interpolation=cv2.INTER_AREA)
        run(f"super test {model('super')} {save('small.png', small)}")
        ours += np.mean((read("out.jpg") - picture) ** 2)
        enlarged = cv2.resize(small, (64, 64), interpolation=cv2.INTER_CUBIC)
        bicubic += np.mean((enlarged.astype(float) - picture) ** 2)
    assert 10 * np.log10(bicubic / ours) > 1  # decibels


def two_tone_pictures():
    """Blue above and orange below, with the horizon at any height. The list lacks the first."""
    random = np.random.default_rng(0)
    for index in range(20):
        above = np.arange(32)[:, None, None] < random.integers(10, 22)
        picture = np.where(above, (30, 60, 200), (240, 170, 40)) + random.integers(
            -9, 9, (32, 32, 3)
        )
        save(f"{index}.png", picture.astype(np.uint8))
    Path("train.txt").write_text("".join(f"{index}.png\n" for index in range(1, 20)))


def test_a_generator_learns_from_its_critic(run):
    two_tone_pictures()
    cfgs = f"{app_cfg('generator', batch=8)} {app_cfg('critic', batch=16)}"
    run(f"lsd traingan {cfgs} -file train.txt -max_batches 400")
    noise = np.random.default_rng(1).normal(size=(8, 32, 1, 1))
    made = 255 * trained("generator").forward(noise, [3])[0]
    assert abs(made[:, :, :8].mean((0, 2, 3)) - (30, 60, 200)).mean() < 35  # grey is 79 away
    assert abs(made[:, :, -8:].mean((0, 2, 3)) - (240, 170, 40)).mean() < 35  # and 81
    assert trained("critic").seen == 400 * 16


def test_a_colouriser_restores_colours(run):
    two_tone_pictures()
    cfgs = f"{app_cfg('colouriser', batch=2, learning_rate=0.003)} {app_cfg('critic', batch=4)}"
    run(f"lsd traincolor {cfgs} -file train.txt -max_batches 400")
    run(f"lsd color {model('colouriser')} 0.png")
    truth = read("0.png")
    assert (
        abs(read("out.jpg") - truth).mean() < abs(truth.mean(2, keepdims=True) - truth).mean() / 3
    )


def test_yolo_v1_trains_and_finds_boxes(run):
    write_boxes(200)
    cfg = app_cfg(
        "yolov1-small",
        width=96,
        height=96,
        batch=8,
        side=3,
        output=270,
        hue=0,
        learning_rate=0.002,
        max_batches=800,
    )
    run(f"yolo train {cfg} -list train.txt")
    recall = run(
        f"yolo recall {cfg} backup/yolov1-small_final.weights -list valid.txt"
    ).err.splitlines()[-1]
    assert float(re.search(r"Recall:(.*)%", recall)[1]) > 60
    run(f"yolo valid {cfg} backup/yolov1-small_final.weights -list valid.txt")
    rows = np.loadtxt("results/comp4_det_test_aeroplane.txt")
    red = [index for index in range(40) if 0 in np.loadtxt(f"images/{index}.txt", ndmin=2)[:, 0]]
    best = rows[np.argsort(-rows[:, 1])[:10], 0]
    assert np.isin(best, red).mean() >= 0.9


def test_a_stopped_app_resumes_and_a_seed_gives_one_run(run):
    scenes = write_scenes(14)
    write_labels("labels", [" ".join(map(str, scene)) for scene in scenes])
    line = f"tag train -list train.txt {app_cfg('tag', width=16, height=16, batch=2, policy='constant')}"
    for words in (
        "-max_batches 6 -backup whole",
        "-max_batches 6 -backup other -seed 1",
        "-max_batches 3",
    ):
        run(f"{line} {words}")
    assert run(f"{line} backup/tag.weights -max_batches 6").out.startswith("4, ")
    whole, other, resumed = (
        Path(folder, "tag.weights").read_bytes() for folder in ("whole", "other", "backup")
    )
    assert other != whole == resumed
