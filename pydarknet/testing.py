"""Checks for those who write layers."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pydarknet.network import Network

_STEPS = (3e-3, 1e-3, 3e-4, 1e-4)


def check_gradients(
    network: Network,
    x: NDArray[Any] | None = None,
    *,
    tolerance: float = 5e-3,
    seed: int = 2,
    **options: Any,
) -> None:
    """Compare `backward` with central differences, for the input and for each parameter.

    Raises AssertionError with the name of the first that disagrees. Slopes are taken along random
    directions, at several step sizes of which one must agree, since a step can cross a kink. The
    options are those of `Network.backward`.
    """
    random = np.random.default_rng(seed)
    start = random.uniform(-1, 1, (2, *network.input_shape)) if x is None else x
    factors: list[NDArray[np.float64]] = []

    def weigh(outputs: list[NDArray[np.float32]]) -> list[NDArray[np.float64]]:
        factors[:] = factors or [random.normal(size=output.shape) for output in outputs]
        return factors

    def loss(change: Any = 0) -> float:
        outputs = network.backward(start + change, weigh, **options).outputs
        return float(
            sum((output * factor).sum() for output, factor in zip(outputs, factors, strict=True))
        )

    def loss_with(index: int, name: str, change: Any) -> float:
        layer = network.layers[index]
        values = layer.parameters[name]
        layer.set_parameter(name, values + change)
        try:
            return loss()
        finally:
            layer.set_parameter(name, values)

    def compare(
        what: str, gradient: NDArray[np.float32], loss_after: Callable[[Any], float]
    ) -> None:
        direction = random.normal(size=gradient.shape)
        slope, scale = float((gradient * direction).sum()), max(float(np.linalg.norm(gradient)), 1)
        measured = [
            (loss_after(step * direction) - loss_after(-step * direction)) / (2 * step)
            for step in _STEPS
        ]
        if not min(abs(value - slope) for value in measured) < tolerance * scale:
            raise AssertionError(
                f"{what}: backward gives a slope of {slope:.5g}, but differences give {measured[1]:.5g}"
            )

    result = network.backward(start, weigh, **options)
    compare("the input", result.input, loss)
    for layer, gradients in zip(network.layers, result.parameters, strict=True):
        for name, gradient in gradients.items():
            if "rolling" not in name:
                compare(
                    f"the {name} of layer {layer.index} ([{layer.type}])",
                    gradient,
                    partial(loss_with, layer.index, name),
                )
