#!/bin/sh
# Builds the C and C++ layers into the working directory.   usage: build.sh [c | cpp]
set -e
here=$(dirname "$0") python=${PYTHON:-python}
include=$("$python" -c 'import pydarknet; print(pydarknet.get_include())')
if [ "$1" != cpp ]; then
    ${CC:-cc} -O2 -shared -fPIC -I"$include" "$here/c_layer.c" -lm -o c_layer.so
fi
if [ "$1" != c ]; then
    ${CXX:-c++} -O2 -std=c++17 -shared -fPIC -fvisibility=hidden -I"$include" \
        $("$python" -m pybind11 --includes) "$here/cpp_kernels.cpp" -o cpp_kernels.so
fi
