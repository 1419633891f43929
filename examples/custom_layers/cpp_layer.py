"""A layer in C++: [cpp_swish_beta], whose steps are the functions of cpp_kernels.cpp."""

import cpp_kernels

import pydarknet
from pydarknet.custom import Shape


class SwishBeta(pydarknet.Layer, name="cpp_swish_beta"):
    forward = staticmethod(cpp_kernels.forward)
    backward = staticmethod(cpp_kernels.backward)

    def setup(self, keys: dict[str, str], shape: Shape) -> None:
        self.weight_shape = (shape[0],)
        self.initial = float(keys.get("beta", 1))
