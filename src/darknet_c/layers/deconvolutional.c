/* Spreading each input over a window is the same as convolving, with the filter turned round, an
 * input that has zeros between its pixels. */
#include <math.h>

#include "layers/block.h"

static dn_sampling spread_out(int length, int size, int stride, int padding)
{
    const int margin = size - 1 - padding;
    const int total = (int)fmin((double)(length - 1) * stride + 1 + 2 * margin, INT32_MAX / 2);
    return (dn_sampling){total, -margin, .step = 1, .repeat = stride, .holes = true};
}

static dn_value build(dn_builder *b)
{
    const int size = dn_key_extent(b, "size", 1, 1), stride = dn_key_extent(b, "stride", 1, 1);
    const int given_padding = dn_key_extent(b, "padding", 0, 0);
    const int padding = dn_key_flag(b->section, "pad") ? size / 2 : given_padding;
    const dn_window window = {size, 1, 0, 1};
    dn_block block = {.convolution = {window, window, dn_key_count(b, "filters", 1), .groups = 1,
                                      .transposed = true}};
    block = dn_declare_convolution(b, "", block, b->x->shape.c,
                                   dn_key_flag(b->section, "batch_normalize"));
    const dn_value spread =
        dn_resample(b->graph, b->x, spread_out(b->x->shape.h, size, stride, padding),
                    spread_out(b->x->shape.w, size, stride, padding));
    return dn_activate(b, dn_apply_block(b, &block, spread), "logistic");
}

const dn_layer_type dn_deconvolutional_layer = {
    .name = "deconvolutional", .alias = "deconv", .build = build, .label = "deconv"};
