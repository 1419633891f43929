"""Caffe's binary files, encoded by hand so that they do not depend on our schema."""

from pathlib import Path

import numpy as np


def varint(number):
    number %= 2**64
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, value):
    if isinstance(value, bytes):
        return varint(number << 3 | 2) + varint(len(value)) + value
    return varint(number << 3) + varint(int(value))


def blob(values, double=False):
    values = np.asarray(values, "<f8" if double else "<f4")
    shape = field(7, field(1, b"".join(map(varint, values.shape))))
    return shape + field(8 if double else 5, values.tobytes())


def write_caffemodel(layers, old=False, double=False):
    """`layers` has the arrays of each by its name."""
    layer_field, name_field, blob_field = (2, 4, 6) if old else (100, 1, 7)
    Path("net.caffemodel").write_bytes(
        b"".join(
            field(
                layer_field,
                field(name_field, name.encode())
                + b"".join(field(blob_field, blob(values, double)) for values in arrays),
            )
            for name, arrays in layers.items()
        )
    )


def datum(planes, label):
    """Give the record of C,H,W bytes or floats, or of an image file's bytes."""
    if isinstance(planes, bytes):
        return field(4, planes) + field(5, label) + field(7, True)
    shape = b"".join(field(number, length) for number, length in enumerate(planes.shape, 1))
    if planes.dtype == np.uint8:
        return shape + field(4, planes.tobytes()) + field(5, label)
    floats = b"".join(varint(6 << 3 | 5) + value.tobytes() for value in planes.astype("<f4").flat)
    return shape + field(5, label) + floats
