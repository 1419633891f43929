/* Geometry along one axis of an image. */
#pragma once

#include "base/common.h"

/* Tap t of output i reads input i * stride + t * dilation - pad. */
typedef struct {
    int size, stride, pad, dilation;
} dn_window;

typedef struct {
    int first, end;
} dn_range;

DN_EVERYWHERE int dn_window_start(dn_window window, int output)
{
    return output * window.stride - window.pad;
}

DN_EVERYWHERE int dn_window_reach(dn_window window)
{
    return (window.size - 1) * window.dilation + 1;
}

/* The taps of `output` that fall inside an input of this length. */
DN_EVERYWHERE dn_range dn_window_taps(dn_window window, int output, int length)
{
    const int start = dn_window_start(window, output);
    if (window.dilation == 1) /* the usual case, without divisions */
        return (dn_range){dn_clamp(-start, 0, window.size),
                          dn_clamp(length - start, 0, window.size)};
    return (dn_range){dn_min(dn_ceil_div(dn_max(-start, 0), window.dilation), window.size),
                      dn_min(dn_ceil_div(dn_max(length - start, 0), window.dilation), window.size)};
}

/* Output i copies input (i * step + offset) / repeat. It is zero where that lies outside the
 * input and, with `holes`, where the division leaves a remainder. */
typedef struct {
    int size, offset, step, repeat;
    bool holes;
} dn_sampling;

/* The input that `output` copies, or -1 for zero. */
DN_EVERYWHERE int dn_sampling_source(dn_sampling sampling, int output, int length)
{
    const int64_t position = (int64_t)output * sampling.step + sampling.offset;
    if (position < 0 || position >= (int64_t)length * sampling.repeat)
        return -1;
    return sampling.holes && position % sampling.repeat ? -1 : (int)(position / sampling.repeat);
}
