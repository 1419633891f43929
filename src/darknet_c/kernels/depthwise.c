/* Depthwise convolution. Lanes are channels; a block of neighbouring outputs shares its loads. */
#include "kernels/isa.h"

enum { BLOCK = DN_REGISTERS == 32 ? 10 : 8, MAX_SHARED_SIZE = 5 };

/* Adds one filter row to the block. Without `edge`, every input is inside the image. */
DN_INLINE void add_row(const int size, const int stride, const bool edge, const dn_depthwise *d,
                       const float *input, const float *weights, int start, int lanes,
                       dn_vec sums[][DN_PANEL_VECTORS])
{
    dn_vec w[MAX_SHARED_SIZE];
    DN_UNROLL
    for (int t = 0; t < size; t++)
        w[t] = dn_vload(weights + t * dn_padded(d->channels));
    DN_UNROLL
    for (int i = 0; i < (BLOCK - 1) * stride + size; i++) {
        if (edge && (unsigned)(start + i) >= (unsigned)d->input_width)
            continue;
        const dn_vec x = dn_vload_some(input + (start + i) * d->pitch, lanes);
        DN_UNROLL
        for (int t = 0; t < size; t++)
            if (i >= t && (i - t) % stride == 0 && (i - t) / stride < BLOCK)
                sums[(i - t) / stride][0] = dn_vfma(x, w[t], sums[(i - t) / stride][0]);
    }
}

/* The same for any window, with a load for every multiplication. */
DN_INLINE void add_any_row(const dn_depthwise *d, const float *input, const float *weights,
                           int start, int lanes, dn_vec sums[][DN_PANEL_VECTORS])
{
    for (int t = 0; t < d->x.size; t++) {
        const dn_vec w = dn_vload(weights + t * dn_padded(d->channels));
        DN_UNROLL
        for (int i = 0; i < BLOCK; i++) {
            const int x = start + i * d->x.stride + t * d->x.dilation;
            if ((unsigned)x < (unsigned)d->input_width)
                sums[i][0] = dn_vfma(dn_vload_some(input + x * d->pitch, lanes), w, sums[i][0]);
        }
    }
}

/* A `size` of 0 stands for any window. */
DN_INLINE void run_block(const int size, const int stride, const bool edge, const dn_depthwise *d,
                         const dn_sink *sink, int first)
{
    const int start = dn_window_start(d->x, first);
    for (int c = 0; c < d->channels; c += DN_LANES) {
        const int lanes = dn_min(d->channels - c, DN_LANES);
        dn_vec sums[BLOCK][DN_PANEL_VECTORS];
        DN_UNROLL
        for (int i = 0; i < BLOCK; i++)
            sums[i][0] = dn_vload(sink->bias + c);
        for (int row = 0; row < d->rows; row++) {
            const float *input = d->input + row * d->row_step + c;
            const float *weights = d->weights + row * d->x.size * dn_padded(d->channels) + c;
            if (size)
                add_row(size, stride, edge, d, input, weights, start, lanes, sums);
            else
                add_any_row(d, input, weights, start, lanes, sums);
        }
        dn_write_block(BLOCK, 1, sums, sink, first, c, dn_min(d->output_width - first, BLOCK),
                       lanes);
    }
}

DN_INLINE void run_row(const int size, const int stride, const dn_depthwise d, const dn_sink sink)
{
    for (int first = 0; first < d.output_width; first += BLOCK) {
        const int start = dn_window_start(d.x, first);
        if (d.cold) { /* the same pixels for the next row */
            for (int row = d.rows; row < d.rows + d.x.stride; row++)
                for (ptrdiff_t i = 0; i < BLOCK * d.x.stride * d.pitch; i += DN_MAX_LANES)
                    dn_prefetch(d.input, row * d.row_step + start * d.pitch + i);
            for (ptrdiff_t i = 0; i < BLOCK * sink.pitch; i += DN_MAX_LANES)
                dn_prefetch(sink.data, (d.output_width + first) * sink.pitch + i);
        }
        if (size && start >= 0 && start + (BLOCK - 1) * stride + size <= d.input_width)
            run_block(size, stride, false, &d, &sink, first);
        else
            run_block(size, stride, true, &d, &sink, first);
    }
}

void DN_ISA(dn_depthwise)(const dn_depthwise *d, const dn_sink *sink)
{
    const int size = d->x.dilation == 1 ? d->x.size : 0, stride = d->x.stride;
    if (size == 3 && stride == 1)
        run_row(3, 1, *d, *sink);
    else if (size == 3 && stride == 2)
        run_row(3, 2, *d, *sink);
    else if (size == 5 && stride == 1)
        run_row(5, 1, *d, *sink);
    else if (size == 5 && stride == 2)
        run_row(5, 2, *d, *sink);
    else
        run_row(0, 0, *d, *sink);
}
