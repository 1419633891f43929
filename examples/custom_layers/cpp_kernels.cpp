// The arithmetic of cpp_layer.py: x * sigmoid(beta * x), with a beta for each channel.
#include <pydarknet.hpp>

#include <cmath>

using pydarknet::Input;
using pydarknet::Output;

static float sigmoid(float x)
{
    return 1 / (1 + std::exp(-x));
}

template <typename Visit> static void for_each_value(const Input &x, Visit visit)
{
    for (int n = 0; n < x.images; n++)
        for (int row = 0; row < x.height; row++)
            for (int column = 0; column < x.width; column++)
                for (int c = 0; c < x.channels; c++)
                    visit(n, c, row, column);
}

static void forward(Input x, Output y, Input beta)
{
    for_each_value(x, [&](int n, int c, int row, int column) {
        const float value = x(n, c, row, column);
        y(n, c, row, column) = value * sigmoid(beta(c) * value);
    });
}

static void backward(Input x, Input y, Input beta, Input dy, Output dx, Output dbeta)
{
    for_each_value(x, [&](int n, int c, int row, int column) {
        const float value = x(n, c, row, column), slope = dy(n, c, row, column);
        const float gate = sigmoid(beta(c) * value);
        const float through_gate = slope * y(n, c, row, column) * (1 - gate);
        dx(n, c, row, column) += slope * gate + through_gate * beta(c);
        dbeta(c) += through_gate * value;
    });
}

PYBIND11_MODULE(cpp_kernels, module)
{
    const pybind11::call_guard<pybind11::gil_scoped_release> without_gil;
    module.def("forward", forward, without_gil);
    module.def("backward", backward, without_gil);
}
