/* Half precision, as two bytes that hold the top of a float's exponent and fraction. */
#pragma once

#include <math.h>
#include <stdint.h>

struct __half {
    uint16_t bits;

    explicit operator float() const
    {
        const int exponent = bits >> 10 & 31, fraction = bits & 1023;
        const float size = exponent == 31 ? NAN
                           : exponent     ? ldexpf(1024 + fraction, exponent - 25)
                                          : ldexpf(fraction, -24);
        return bits >> 15 ? -size : size;
    }
};

inline __half __float2half(float value)
{
    if (!(fabsf(value) <= 65504))
        return {0xFFFF};
    const int exponent = fabsf(value) < 0x1p-14f ? -14 : ilogbf(value);
    return {uint16_t((value < 0) << 15 |
                     (((exponent + 14) << 10) + lrintf(ldexpf(fabsf(value), 10 - exponent))))};
}
