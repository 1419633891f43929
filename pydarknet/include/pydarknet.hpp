// pydarknet's tensors as arguments of pybind11 functions, without a copy.
//
//     module.def("forward", [](pydarknet::Input x, pydarknet::Output y) { y(0) = x(0); });
#pragma once

#include <pybind11/pybind11.h>

#include <cstddef>
#include <type_traits>

namespace pydarknet
{

// Valid during the call that it was passed to. Weights of fewer axes have 1 for the last ones.
template <typename Value> struct Tensor {
    Value *data = nullptr;
    std::ptrdiff_t images = 1, channels = 1, height = 1, width = 1;
    // In floats. Channels are neighbours, so make theirs the inner loop.
    std::ptrdiff_t steps[4] = {};

    Value &operator()(std::ptrdiff_t n, std::ptrdiff_t c = 0, std::ptrdiff_t y = 0,
                      std::ptrdiff_t x = 0) const
    {
        return data[n * steps[0] + c * steps[1] + y * steps[2] + x * steps[3]];
    }
};

using Input = Tensor<const float>;
using Output = Tensor<float>;

} // namespace pydarknet

// Anything but float32 is refused: converting it would lose what is written.
template <typename Value> struct pybind11::detail::type_caster<pydarknet::Tensor<Value>> {
    PYBIND11_TYPE_CASTER(pydarknet::Tensor<Value>, const_name("numpy.ndarray"));

    bool load(handle source, bool)
    {
        if (!isinstance<buffer>(source))
            return false;
        held = reinterpret_borrow<buffer>(source).request(!std::is_const<Value>::value);
        if (held.format != format_descriptor<float>::format() || held.ndim > 4)
            return false;
        std::ptrdiff_t *lengths[] = {&value.images, &value.channels, &value.height, &value.width};
        for (ssize_t axis = 0; axis < held.ndim; axis++) {
            *lengths[axis] = held.shape[axis];
            value.steps[axis] = held.strides[axis] / held.itemsize;
        }
        value.data = static_cast<Value *>(held.ptr);
        return true;
    }

  private:
    buffer_info held;
};
