"""Backward passes against central differences, and against PyTorch where it is installed."""

import numpy as np
import pytest
from helpers import network, random_input
from test_export import MORE_ACTIVATIONS
from test_layers import ACTIVATIONS, FORMULAS

import pydarknet
from pydarknet.testing import check_gradients

SMOOTH = "activation=tanh"
WITH_PARAMETERS = [
    f"[conv] filters=6 size=3 pad=1 batch_normalize=1 {SMOOTH}",
    "[conv] filters=2 size=3 stride=2 batch_normalize=1 activation=leaky",
    f"[conv] filters=6 groups=2 size=3 pad=1 dilation=2 stride_x=2 {SMOOTH}",
    f"[conv] filters=4 groups=4 size=3 pad=1 stride=2 {SMOOTH} [conv] filters=4 groups=4 size=5 pad=1 {SMOOTH}",
    f"[conv] filters=3 size=1 padding=2 stride=3 {SMOOTH} [conv] filters=2 size=2 pad=1 dilation=2 {SMOOTH}",
    f"[conv] filters=4 {SMOOTH} [conv] filters=4 share_index=0 stride=2 antialiasing=1 {SMOOTH} [conv] filters=5 coordconv=1",
    f"[conv] filters=4 batch_normalize=1 {SMOOTH} [conv] filters=4 batch_normalize=1 {SMOOTH} [shortcut] from=0 [route] layers=2,0,2",
    f"[connected] output=5 batch_normalize=1 {SMOOTH} [connected] output=4",
    "[local] filters=3 size=3 pad=1 stride=2",
    "[deconv] filters=3 size=4 stride=2 padding=1 batch_normalize=1",
    "[batchnorm]",
    "[empty] [implicit] filters=4 [scale_channels] from=0",
    "[prelu]",
    "[prelu] shared=1 [slice] first=1 channels=2 [flatten]",
    "[empty] [logistic] [eltwise] layers=0,1,1 operation=prod",
    "[conv] filters=3 size_x=3 padding_x=2 dilation=2 exact=1 [local_avgpool] size=3 stride=2 padding=1 round_up=1",
    "[deconv] filters=6 groups=2 size=4 size_y=2 stride=2 padding_x=1",
    "[dropout] probability=.3",
    "[crop] crop_width=5 crop_height=3 flip=1",
    "[empty] [logistic] [shortcut] from=0 weights_type=per_channel weights_normalization=softmax",
    "[empty] [logistic] [shortcut] from=0 weights_type=per_feature weights_normalization=relu",
    "[conv] filters=14 [yolo] num=2 classes=2 scale_x_y=1.2",
    "[conv] filters=14 [region] num=2 classes=2 softmax=1",
]
RECURRENT = [
    f"[rnn] output=5 {SMOOTH} shortcut=1",
    f"[crnn] hidden=3 output=2 pad=1 batch_normalize=1 {SMOOTH}",
    "[gru] output=5",
    "[lstm] output=5 [lstm] output=3",
    "[conv_lstm] output=3 pad=1 peephole=1",
    "[history] history_size=3 [conv]",
]


def check(net, x, **options):
    check_gradients(net, x, **options)
    assert abs(net.backward(x, lambda outputs: outputs, **options).input).max() > 0


@pytest.mark.parametrize("layers", [*FORMULAS, *WITH_PARAMETERS])
def test_layer(layers):
    net = network(layers)
    check(net, random_input(net, 3), training=True)


@pytest.mark.parametrize("name", [*ACTIVATIONS, *MORE_ACTIVATIONS])
def test_activation(name):
    net = network(f"[activation] activation={name}")
    check(net, 5 * random_input(net))


@pytest.mark.parametrize("layers", RECURRENT)
def test_through_time(layers):
    net = network(layers, net="time_steps=3")
    x = random_input(net, 6)
    check(net, x, training=True, steps=3)
    unrolled = net.backward(x, lambda outputs: outputs, steps=3).outputs[0]
    np.testing.assert_allclose(
        unrolled, np.concatenate([net.forward(x[i : i + 2])[0] for i in (0, 2, 4)]), atol=1e-5
    )


def test_with_running_statistics():
    net = network(WITH_PARAMETERS[0])
    x = random_input(net, 2)
    check(net, x)
    np.testing.assert_allclose(
        net.backward(x, lambda outputs: outputs).outputs[0], net.forward(x)[0], atol=1e-5
    )


@pytest.mark.parametrize(
    "layers",
    [
        "[conv] filters=70 size=3 pad=1",
        "[conv] filters=20 size=3 pad=1 stride=2",
        "[conv] filters=48 size=3 groups=2",
        "[conv] filters=130",
        "[conv] filters=80 groups=20 size=3 pad=1",
        "[conv] filters=80 groups=80 size=3 pad=1",
    ],
)
def test_wide_convolutions_on_every_instruction_set(layers, instruction_sets, monkeypatch):
    for isa in instruction_sets:
        monkeypatch.setenv("DARKNET_ISA", isa)
        net = network(f"{layers} activation=linear", (29, 22), 80)
        check(net, random_input(net, 5))


def test_gradients_are_views_and_do_not_depend_on_the_threads():
    results = []
    for threads in (1, 3):
        net = network(
            "[conv] filters=32 size=3 batch_normalize=1 [conv] filters=32 size=3 [maxpool] size=2",
            (40, 30),
            threads=threads,
        )
        results.append(net.backward(random_input(net, 4), lambda outputs: outputs, training=True))
    np.testing.assert_array_equal(results[0].flat, results[1].flat)
    assert np.shares_memory(results[0].parameters[1]["weights"], results[0].flat)
    with pytest.raises(pydarknet.ArgumentError, match="shapes"):
        net.backward(random_input(net), [np.zeros(3)])


def test_routes_and_shortcuts_against_pytorch():
    torch = pytest.importorskip("torch")
    functional = torch.nn.functional
    block = "size=3 pad=1 batch_normalize=1"
    net = network(
        f"[conv] filters=32 {block} activation=leaky [conv] filters=32 {block} activation=mish [shortcut] from=0 "
        f"[route] layers=2 groups=2 group_id=1 [conv] filters=24 stride=2 {block} activation=swish [upsample] "
        "[route] layers=5,0 [maxpool] size=2 stride=2 [conv] filters=5 activation=linear",
        (20, 12),
        3,
    )
    x = random_input(net, 4)
    ours = net.backward(x, lambda outputs: outputs, training=True)

    def leaf(values):
        return torch.tensor(np.array(values), dtype=torch.float64, requires_grad=True)

    p, source = (
        [{name: leaf(values) for name, values in layer.parameters.items()} for layer in net.layers],
        leaf(x),
    )

    def convolve(i, value, stride=1):
        z = functional.conv2d(value, p[i]["weights"], None, stride, 1)
        return functional.batch_norm(z, None, None, p[i]["scales"], p[i]["biases"], training=True)

    first = functional.leaky_relu(convolve(0, source), 0.1)
    coarse = functional.silu(convolve(4, (functional.mish(convolve(1, first)) + first)[:, 16:], 2))
    pooled = functional.max_pool2d(
        torch.cat([functional.interpolate(coarse, scale_factor=2), first], 1), 2
    )
    (functional.conv2d(pooled, p[8]["weights"], p[8]["biases"]).square().sum() / 2).backward()
    pairs = [
        (ours.input, source),
        *(
            (mine[name], theirs[name])
            for mine, theirs in zip(ours.parameters, p, strict=True)
            for name in mine
            if "rolling" not in name
        ),
    ]
    for mine, theirs in pairs:
        np.testing.assert_allclose(mine, theirs.grad, atol=2e-4 * float(theirs.grad.abs().max()))
