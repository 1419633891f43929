"""Layers that users write: the three examples, and what happens when one fails."""

import importlib
import os
import pickle
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from helpers import network, random_input, write_cfg
from reference_data import ROOT

import pydarknet
from pydarknet.custom import load_layer
from pydarknet.testing import check_gradients

EXAMPLES = ROOT / "examples/custom_layers"
CONV = "[conv] filters=5 size=3 pad=1 activation=tanh"


@pytest.fixture(scope="module", params=["python", "c", "cpp"])
def section(request, tmp_path_factory):
    """Build and register an example, and give its section."""
    language, folder = request.param, tmp_path_factory.mktemp("layer")
    if language == "cpp":
        pytest.importorskip("pybind11")
    if language != "python":
        if not shutil.which("cc" if language == "c" else "c++"):
            pytest.skip("there is no compiler")
        env = {**os.environ, "PYTHON": sys.executable}
        subprocess.run(["sh", EXAMPLES / "build.sh", language], cwd=folder, env=env, check=True)
    if language == "c":
        load_layer(folder / "c_layer.so", "swish_beta_layer")
    else:
        with pytest.MonkeyPatch.context() as patch:
            patch.syspath_prepend(folder)
            patch.syspath_prepend(EXAMPLES)
            importlib.import_module(f"{language}_layer")
    return "[swish_beta]" if language == "python" else f"[{language}_swish_beta]"


def swish(x, beta):
    return x / (1 + np.exp(-np.reshape(beta, (-1, 1, 1)) * x))


def set_betas(layer):
    layer.weights = np.linspace(-1, 3, layer.weights.size).reshape(layer.weights.shape)
    return layer.weights


@pytest.mark.parametrize("batch", [1, 3, 9])
def test_forward(section, batch):
    """Between slices of wider tensors, so that pixels are not packed."""
    net = network(
        f"[conv] filters=6 [route] layers=0 groups=2 group_id=1 {section} beta=2 [route] layers=0,2"
    )
    assert (net.layers[2].weights == 2).all()
    beta, x = set_betas(net.layers[2]), random_input(net, batch)
    (first,), (last,) = net.forward(x, [0]), net.forward(x)
    expected = np.concatenate([first, swish(first[:, 3:], beta)], 1)
    np.testing.assert_allclose(last, expected, atol=1e-5)


@pytest.mark.parametrize(
    ("layers", "index"),
    [
        ("{0}", 0),
        (f"{CONV} {{0}} [shortcut] from=0 {{0}} [route] layers=1,3 {CONV}", 1),
        ("[connected] output=7 activation=linear {0} [softmax]", 1),
    ],
    ids=["alone", "branches", "flat"],
)
def test_gradients(section, layers, index):
    net = network(layers.format(section))
    set_betas(net.layers[index])
    check_gradients(net)
    check_gradients(net, training=True)


def test_it_trains_saves_and_pickles(section):
    cfg = write_cfg(
        f"{section} [cost]", (4, 4), 3, net="batch=8 subdivisions=2 learning_rate=.005 decay=0"
    )
    trainer, random, beta = pydarknet.Trainer(cfg), np.random.default_rng(0), [-0.5, 0.5, 2]
    for x in random.uniform(-3, 3, (800, 8, 3, 4, 4)):
        trainer.step(x, swish(x, beta))
    trainer.network.save("net.weights")
    net = pickle.loads(pickle.dumps(pydarknet.load(cfg, "net.weights")))
    np.testing.assert_allclose(net.layers[0].weights.ravel(), beta, atol=0.01)


def test_threads_share_a_network(section):
    net = network(f"{CONV} {section} {CONV}", threads=2)
    inputs = [random_input(net, 4, seed) for seed in range(24)]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(net.forward, inputs))
    np.testing.assert_allclose(together, [net.forward(x) for x in inputs], atol=1e-5)


def test_a_failed_setup_is_an_error(section):
    with pytest.raises((ValueError, pydarknet.LayerError), match="much") as caught:
        network(f"{section} beta=much")
    if sys.version_info >= (3, 11):
        caught.match("net.cfg:")


class Fault(Exception):
    pass


class Half(pydarknet.Layer, name="left_half"):
    failing, calls = (), None

    def setup(self, keys, shape):
        return shape[0], shape[1], shape[2] // 2

    def forward(self, x, y, weights):
        if "forward" in self.failing:
            raise Fault("forward")
        y[:] = x[..., : y.shape[3]]
        if self.calls is not None:
            self.calls.append((x, y, weights))

    def backward(self, x, y, weights, dy, dx, dweights):
        dx[..., : y.shape[3]] += dy
        if "backward" in self.failing:
            raise Fault("backward")


def test_views_are_not_copies_and_outlive_the_network(monkeypatch):
    monkeypatch.setattr(Half, "calls", [])
    net = network(f"{CONV} [left_half] [left_half]", device="cpu")
    (output,) = net.forward(random_input(net))
    (x, y, weights), (next_x, last, _) = Half.calls
    assert np.shares_memory(y, next_x) and weights is None and not x.flags.writeable
    net.close()
    np.testing.assert_array_equal(last, output)


def test_another_shape_and_resizing():
    net = network(f"{CONV} [left_half]").resized((12, 4))
    whole, half = net.forward(random_input(net, 2), [0, 1])
    np.testing.assert_array_equal(half, whole[..., :6])
    check_gradients(net)


def test_an_exception_reaches_the_caller_and_leaves_the_network_usable(monkeypatch):
    head = "[conv] filters=6 activation=linear [yolo] num=1 classes=1 anchors=4,4"
    net = network(f"{CONV} [left_half] {head}", channels=3, threads=2)
    x, picture = random_input(net, 5), np.zeros((6, 8, 3), np.uint8)
    before = net.forward(x)
    for call in (
        lambda: net.forward(x),
        lambda: net.detect(picture),
        lambda: net.detect([picture] * 5),
        lambda: net.backward(x, lambda outputs: outputs),
    ):
        with monkeypatch.context() as patch, pytest.raises(Fault):
            patch.setattr(Half, "failing", ["forward"])
            call()
        call()
    np.testing.assert_array_equal(net.forward(x), before)


@pytest.mark.parametrize("step", ["forward", "backward"])
def test_a_training_goes_on_as_if_the_failed_step_had_not_been(step, monkeypatch):
    layers = f"{CONV} batch_normalize=1 [left_half] [connected] output=2 [softmax]"
    cfg = write_cfg(layers, net="batch=4 subdivisions=2 learning_rate=.1")
    batch = np.random.default_rng(0).random((4, 4, 6, 8)), [0, 1, 1, 0]
    failing, sound = pydarknet.Trainer(cfg), pydarknet.Trainer(cfg)
    with monkeypatch.context() as patch, pytest.raises(Fault, match=step):
        patch.setattr(Half, "failing", [step])
        failing.step(*batch)
    assert failing.step(*batch).loss == pytest.approx(sound.step(*batch).loss)
    for ours, theirs in zip(failing.network.layers, sound.network.layers, strict=True):
        for name, values in ours.parameters.items():
            if "rolling" not in name:
                np.testing.assert_allclose(values, theirs.parameters[name], atol=1e-6)


@pytest.mark.parametrize(
    ("slopes", "blamed"), [((2, 1), "the input"), ((1, 2), r"layer 0 \(\[gain")]
)
def test_check_gradients_names_a_wrong_one(slopes, blamed):
    class Gain(pydarknet.Layer, name="gain"):
        weight_shape, initial = (1,), 1.5

        def forward(self, x, y, gain):
            y[:] = gain * x

        def backward(self, x, y, gain, dy, dx, dgain):
            dx += slopes[0] * gain * dy
            dgain += slopes[1] * (x * dy).sum()

    with pytest.raises(AssertionError, match=blamed):
        check_gradients(network("[gain]"))


@pytest.mark.parametrize("name", ["convolutional", "net", "two words", "", "x" * 41, "a\0b"])
def test_bad_names_are_refused(name):
    with pytest.raises(pydarknet.ArgumentError):
        type("Bad", (pydarknet.Layer,), {}, name=name)


@pytest.mark.parametrize(
    ("output", "weights"),
    [((1, 2), ()), ((0, 1, 1), ()), ((2**20,) * 3, ()), (None, (1,) * 5), (None, (2**30,) * 4)],
)
def test_bad_shapes_are_refused(output, weights):
    members = {"setup": lambda *_: output, "weight_shape": weights}
    type("Odd", (pydarknet.Layer,), members, name="odd")
    with pytest.raises(pydarknet.DarknetError):
        network("[odd]")


def test_what_is_missing_is_named():
    type("Idle", (pydarknet.Layer,), {}, name="idle")
    net = network("[idle]")
    with pytest.raises(NotImplementedError, match="Idle has no forward"):
        net.forward(random_input(net))
    with pytest.raises(pydarknet.LayerError, match=r"absent\.so"):
        load_layer("absent.so", "layer")
    pytest.importorskip("onnx")
    with pytest.raises(pydarknet.DarknetError, match="custom layer"):
        net.export_onnx("net.onnx")


def test_the_c_header_is_the_librarys():
    given, own = Path(pydarknet.get_include()), ROOT / "src/darknet_c/include"
    assert (given / "dn.h").read_text() == (own / "dn.h").read_text()
