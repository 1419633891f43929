"""Each layer against its formula in NumPy."""

import numpy as np
import pytest
from helpers import network, random_input
from numpy.lib.stride_tricks import sliding_window_view

import pydarknet


def close(ours, expected):
    assert ours.shape == expected.shape
    np.testing.assert_allclose(ours, expected, rtol=1e-4, atol=1e-4)


def run(layers, **options):
    """Give the network, its input and every layer's output, without the batch axis."""
    net = network(layers, **options)
    x = random_input(net)
    return net, x[0].astype(float), [y[0] for y in net.forward(x, layers=range(len(net.layers)))]


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softmax(x, axis):
    return np.exp(x) / np.exp(x).sum(axis, keepdims=True)


def windows(x, size, pad, fill=0.0, dilation=1):
    reach = (size - 1) * dilation + 1
    padded = np.pad(x, ((0, 0), pad, pad), constant_values=fill)
    return sliding_window_view(padded, (reach, reach), (1, 2))[..., ::dilation, ::dilation]


def convolve(x, weights, pad=0, fill=0.0, dilation=1):
    return np.einsum(
        "cyxuv,fcuv->fyx", windows(x, weights.shape[-1], (pad, pad), fill, dilation), weights
    )


def finish(z, parameters, prefix=""):
    """Apply a block's bias or batch normalisation."""
    p = {
        name.removeprefix(prefix): values[:, None, None]
        for name, values in parameters.items()
        if name.startswith(prefix)
    }
    if "scales" in p:
        z = p["scales"] * (z - p["rolling_mean"]) / np.sqrt(p["rolling_variance"] + 1e-5)
    return z + p.get("biases", 0)


def block(layer, prefix, x):
    weights = layer.parameters[prefix + "weights"]
    z = (weights @ x.ravel())[:, None, None] if weights.ndim == 2 else convolve(x, weights, 1)
    return finish(z, layer.parameters, prefix)


ACTIVATIONS = {
    "linear": lambda x: x,
    "leaky": lambda x: np.where(x > 0, x, 0.1 * x),
    "revleaky": lambda x: np.where(x > 0, x, 0.1 * x),
    "relu": lambda x: x.clip(0),
    "relu6": lambda x: x.clip(0, 6),
    "relie": lambda x: np.where(x > 0, x, 0.01 * x),
    "logistic": sigmoid,
    "loggy": lambda x: 2 * sigmoid(x) - 1,
    "tanh": np.tanh,
    "hardtan": lambda x: x.clip(-1, 1),
    "ramp": lambda x: x.clip(0) + 0.1 * x,
    "elu": lambda x: np.where(x >= 0, x, np.expm1(x)),
    "selu": lambda x: 1.0507 * np.where(x >= 0, x, 1.6732 * np.expm1(x)),
    "mish": lambda x: x * np.tanh(np.logaddexp(0, x)),
    "swish": lambda x: x * sigmoid(x),
    "normalize_channels": lambda x: x.clip(0) / (1e-4 + x.clip(0).sum(0)),
    "normalize_channels_softmax_maxval": lambda x: (
        np.exp(x - x.max(0)) / (1e-4 + np.exp(x - x.max(0)).sum(0))
    ),
}


@pytest.mark.parametrize("scale", [8, 200])
@pytest.mark.parametrize("name", ACTIVATIONS)
def test_activation(name, scale):
    net = network(f"[activation] activation={name}")
    x = scale * random_input(net)
    close(net.forward(x)[0][0], ACTIVATIONS[name](x[0].astype(float)))


def test_convolution_with_groups_strides_and_dilation():
    net, x, (y,) = run(
        "[conv] filters=6 groups=2 size=3 pad=1 dilation=2 stride_x=2 batch_normalize=1",
        size=(9, 7),
    )
    layer = net.layers[0]
    z = np.concatenate(
        [
            convolve(x[2 * g : 2 * g + 2], layer.weights[3 * g : 3 * g + 3], 2, dilation=2)
            for g in range(2)
        ]
    )
    close(y, sigmoid(finish(z, layer.parameters))[:, :, ::2])


@pytest.mark.parametrize("key", ["binary", "xnor"])
def test_binary_convolution(key):
    net, x, (y,) = run(f"[conv] filters=5 size=3 pad=1 activation=linear {key}=1")
    w = net.layers[0].weights
    w = np.where(w > 0, 1, -1) * abs(w).mean((1, 2, 3), keepdims=True)
    z = convolve(np.sign(x), w, 1, fill=-1) if key == "xnor" else convolve(x, w, 1)
    close(y, finish(z, net.layers[0].parameters))


def test_shared_weights_blur_and_coordinates():
    net, _, y = run(
        "[conv] filters=4 activation=linear [conv] filters=4 activation=linear share_index=0 stride=2 antialiasing=1 "
        "[conv] filters=4 coordconv=1"
    )
    assert net.layers[1].weights is None
    z = finish(convolve(y[0], net.layers[0].weights), net.layers[0].parameters)
    close(
        y[1],
        np.einsum("cyxuv,u,v->cyx", windows(z, 3, (1, 1)), *[[0.25, 0.5, 0.25]] * 2)[:, ::2, ::2],
    )
    across, down = np.meshgrid(np.arange(4) / 2 - 1, np.arange(3) * 2 / 3 - 1)
    close(y[2][:3], np.array([across, down, np.hypot(across, down)]))


def test_connected_reads_its_input_in_planar_order():
    net, x, (y,) = run("[connected] output=7 activation=linear batch_normalize=1")
    close(y, block(net.layers[0], "", x))


def test_local():
    net, x, (y,) = run("[local] filters=3 size=3 pad=1 activation=linear")
    weights = net.layers[0].weights.reshape(6, 8, 3, 4, 3, 3)
    close(y, np.einsum("cyxuv,yxfcuv->fyx", windows(x, 3, (1, 1)), weights) + net.layers[0].biases)


def test_deconvolution():
    net, x, (y,) = run("[deconv] filters=3 size=4 stride=2 padding=1 activation=linear")
    z = np.zeros((3, 14, 18))
    for i, j in np.ndindex(6, 8):
        z[:, 2 * i : 2 * i + 4, 2 * j : 2 * j + 4] += np.einsum(
            "c,cfuv->fuv", x[:, i, j], net.layers[0].weights
        )
    close(y, finish(z[:, 1:-1, 1:-1], net.layers[0].parameters))


FORMULAS = {
    "[maxpool] size=2 stride=1": lambda x: windows(x, 2, (0, 1), -9).max((3, 4)),
    "[maxpool] size=3 stride=2": lambda x: windows(x, 3, (1, 1), -9).max((3, 4))[:, ::2, ::2],
    "[maxpool] maxpool_depth=1 out_channels=2": lambda x: np.maximum(x[:2], x[2:]),
    "[local_avgpool] size=3 stride=1": lambda x: np.nanmean(windows(x, 3, (1, 1), np.nan), (3, 4)),
    "[avgpool]": lambda x: x.mean((1, 2), keepdims=True),
    "[upsample] stride=3 scale=.5": lambda x: x.repeat(3, 1).repeat(3, 2) / 2,
    "[upsample] stride=-2": lambda x: x.reshape(4, 3, 2, 4, 2).sum((2, 4)),
    "[crop] crop_width=4 crop_height=3": lambda x: 2 * x[:, 1:4, 2:6] - 1,
    "[reorg3d] stride=2": lambda x: (
        x.reshape(4, 3, 2, 4, 2).transpose(2, 4, 0, 1, 3).reshape(16, 3, 4)
    ),
    "[reorg] stride=2": lambda x: x.reshape(6, 2, 8, 2).transpose(1, 3, 0, 2).reshape(16, 3, 4),
    "[reorg] flatten=1": lambda x: x.transpose(1, 2, 0).reshape(4, 6, 8),
    "[reorg] flatten=1 [reorg] flatten=1 reverse=1": lambda x: x,
    "[reorg] stride=2 reverse=1": lambda x: (
        x.reshape(2, 2, 6, 8).transpose(2, 0, 3, 1).reshape(1, 12, 16)
    ),
    "[reorg] extra=2": lambda x: np.append(x, [0, 0]).reshape(-1, 1, 1),
    "[softmax] groups=2 temperature=2": lambda x: softmax(x.reshape(2, -1) / 2, 1).reshape(
        -1, 1, 1
    ),
    "[softmax] spatial=1": lambda x: softmax(x, 0),
    "[l2norm]": lambda x: x / np.linalg.norm(x, axis=0),
    "[lrn] size=3 alpha=.1 kappa=2": lambda x: (
        x
        * (2 + 0.1 * (np.tensordot(np.tri(4, k=1) - np.tri(4, k=-2), x**2, 1) - x[1] ** 2)) ** -0.75
    ),
    "[logistic] [dropout] [empty] [cost]": sigmoid,
    "[iseg] classes=1 ids=3": lambda x: np.concatenate([sigmoid(x[:1]), x[1:]]),
    "[empty] [logistic] [sam] from=0": lambda x: x * sigmoid(x),
    "[empty] [avgpool] [scale_channels] from=0": lambda x: x * x.mean((1, 2), keepdims=True),
    "[empty] [maxpool] maxpool_depth=1 [scale_channels] from=0 scale_wh=1": lambda x: x * x.max(0),
    "[empty] [logistic] [route] layers=-1,0 groups=2 group_id=1": lambda x: np.concatenate(
        [sigmoid(x[2:]), x[2:]]
    ),
    "[empty] [avgpool] [route] layers=0,1": lambda x: np.append(x, x.mean((1, 2))).reshape(
        -1, 1, 1
    ),
    "[empty] [logistic] [shortcut] from=0 alpha=2 beta=3": lambda x: 2 * sigmoid(x) + 3 * x,
    "[empty] [maxpool] stride=2 [shortcut] from=0": lambda x: (
        x.reshape(4, 3, 2, 4, 2).max((2, 4)) + x[:, ::2, ::2]
    ),
    "[empty] [maxpool] maxpool_depth=1 [route] layers=0 [shortcut] from=1": lambda x: (
        np.concatenate([x[:1] + x.max(0), x[1:]])
    ),
}


@pytest.mark.parametrize("layers", FORMULAS)
def test_layer_without_parameters(layers):
    _, x, y = run(layers)
    close(y[-1], FORMULAS[layers](x))


def test_reorg_has_darknets_scrambled_order():
    net = network("[reorg] stride=2", size=(2, 2))
    y = net.forward(np.arange(16.0).reshape(1, 4, 2, 2))[0]
    assert y.ravel().tolist() == [0, 2, 8, 10, 1, 3, 9, 11, 4, 6, 12, 14, 5, 7, 13, 15]


@pytest.mark.parametrize("normalization", ["relu", "softmax"])
def test_weighted_shortcut(normalization):
    net, x, y = run(
        f"[empty] [logistic] [l2norm] [shortcut] from=0,1 weights_type=per_channel weights_normalization={normalization}"
    )
    w = net.layers[3].weights[:, :, None, None]
    w = w.clip(0.001) if normalization == "relu" else np.exp(w - w.max(0))
    close(y[3], (w / (1e-4 + w.sum(0)) * [y[2], x, y[1]]).sum(0))


def test_batchnorm_and_implicit():
    net, x, y = run("[batchnorm] [implicit] filters=3 atoms=2")
    close(y[0], finish(x, net.layers[0].parameters))
    close(y[1], net.layers[1].weights[:, :, None])


def rnn_step(layer, x, h, c):
    h = np.tanh(block(layer, "input.", x)) + np.tanh(block(layer, "self.", h))
    return np.tanh(block(layer, "output.", h)), h, c


def gru_step(layer, x, h, c):
    z, r = (sigmoid(block(layer, f"u{g}.", x) + block(layer, f"w{g}.", h)) for g in "zr")
    h = z * h + (1 - z) * np.tanh(block(layer, "uh.", x) + block(layer, "wh.", r * h))
    return h, h, c


def lstm_step(layer, x, h, c):
    f, i, g, o = (block(layer, f"u{g}.", x) + block(layer, f"w{g}.", h) for g in "figo")
    c = sigmoid(f) * c + sigmoid(i) * np.tanh(g)
    h = sigmoid(o) * np.tanh(c)
    return h, h, c


def bottleneck_step(layer, x, h, c):
    x = np.tanh(block(layer, "wf.", np.concatenate([h, x])))
    f, i, g, o = (block(layer, f"u{g}.", x) for g in "figo")
    c = sigmoid(f + block(layer, "vf.", c)) * c + sigmoid(i + block(layer, "vi.", c)) * np.tanh(g)
    h = sigmoid(o + block(layer, "vo.", c)) * np.tanh(c)
    return h, h, c


@pytest.mark.parametrize(
    ("layers", "step"),
    [
        ("[rnn] output=5 hidden=5 activation=tanh", rnn_step),
        ("[crnn] output=5 hidden=5 pad=1 activation=tanh", rnn_step),
        ("[gru] output=5 tanh=1", gru_step),
        ("[lstm] output=5", lstm_step),
        ("[conv_lstm] output=5 pad=1", lstm_step),
        ("[conv_lstm] output=5 pad=1 peephole=1 bottleneck=1", bottleneck_step),
    ],
)
def test_recurrent_layer(layers, step):
    net = network(layers + " batch_normalize=1")
    h = c = np.zeros(net.layers[0].shape)
    for x in random_input(net, 3):
        y, h, c = step(net.layers[0], x, h, c)
        close(net.forward(x[None])[0][0], y)


@pytest.mark.parametrize("time_steps", [1, 4])
def test_history(time_steps):
    net = network("[history] history_size=3", net=f"time_steps={time_steps}")
    frames = random_input(net, 4)
    outputs = [net.forward(frame[None])[0][0] for frame in frames]
    close(outputs[-1], np.concatenate([frames[3], *(frames[2:0:-1] * (time_steps > 1))]))


def test_size_runs_the_same_weights_at_another_resolution():
    network("[conv] filters=4 size=3 pad=1").save("net.weights")
    net = pydarknet.load("net.cfg", "net.weights", size=(21, 10))
    x = random_input(net)
    close(net.forward(x)[0][0], sigmoid(block(net.layers[0], "", x[0])))
