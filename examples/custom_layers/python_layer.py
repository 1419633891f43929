"""A layer in Python: [swish_beta] is x * sigmoid(beta * x), with a learnt beta for each channel."""

import numpy as np

import pydarknet
from pydarknet.custom import Floats, Shape


def sigmoid(x: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(0.5 * x)


class SwishBeta(pydarknet.Layer, name="swish_beta"):
    def setup(self, keys: dict[str, str], shape: Shape) -> None:
        self.weight_shape = (shape[0], 1, 1)
        self.initial = float(keys.get("beta", 1))

    def forward(self, x: Floats, y: Floats, beta: Floats) -> None:
        np.multiply(x, sigmoid(beta * x), out=y)

    def backward(
        self, x: Floats, y: Floats, beta: Floats, dy: Floats, dx: Floats, dbeta: Floats
    ) -> None:
        gate = sigmoid(beta * x)
        through_gate = dy * y * (1 - gate)
        dx += dy * gate + through_gate * beta
        dbeta += (through_gate * x).sum((0, 2, 3)).reshape(beta.shape)
