/* [maxpool], [local_avgpool] and [avgpool]. */
#include "layers/block.h"

/* `padding` is the total of both sides; the odd pixel goes after the image. */
static dn_value pool_windows(dn_builder *b, bool average)
{
    const int stride = dn_key_extent(b, "stride", 1, 1), size = dn_key_extent(b, "size", stride, 1);
    const int padding = dn_key_extent(b, "padding", size - 1, 0);
    dn_pooling pooling = {{size, dn_key_extent(b, "stride_y", stride, 1), padding / 2, 1},
                          {size, dn_key_extent(b, "stride_x", stride, 1), padding / 2, 1},
                          average};
    const dn_blur blur = dn_take_stride_for_blur(b, &pooling.y, &pooling.x);
    const int h = dn_window_count(b->x->shape.h, padding, size, pooling.y.stride);
    const int w = dn_window_count(b->x->shape.w, padding, size, pooling.x.stride);
    return dn_apply_blur(b, blur, dn_pool_windows(b->graph, b->x, pooling, h, w));
}

static dn_value build_maxpool(dn_builder *b)
{
    const int outputs = dn_key_count(b, "out_channels", 1), channels = b->x->shape.c;
    if (dn_key_flag(b->section, "maxpool_zero_nonmax"))
        return dn_reject(b, "maxpool_zero_nonmax", "maxpool_zero_nonmax is not supported");
    if (!dn_key_flag(b->section, "maxpool_depth"))
        return pool_windows(b, false);
    if (outputs > channels)
        return dn_reject(b, "out_channels", "out_channels exceeds its %d input channels", channels);
    if (dn_key_flag(b->section, "antialiasing"))
        return dn_reject(b, "antialiasing", "antialiasing with maxpool_depth is not supported");
    return dn_reduce(b->graph, b->x,
                     (dn_reduction){DN_MAXIMUM, outputs, .step = outputs,
                                    .count = dn_ceil_div(channels, outputs)});
}

static dn_value build_local_avgpool(dn_builder *b)
{
    return pool_windows(b, true);
}

static dn_value build_avgpool(dn_builder *b)
{
    const dn_pooling whole = {{b->x->shape.h, 1, 0, 1}, {b->x->shape.w, 1, 0, 1}, .average = true};
    return dn_pool_windows(b->graph, b->x, whole, 1, 1);
}

const dn_layer_type dn_maxpool_layer = {.name = "maxpool",
                                        .alias = "max",
                                        .build = build_maxpool,
                                        .other_keys = "size stride",
                                        .label = "max"};
const dn_layer_type dn_local_avgpool_layer = {
    .name = "local_avgpool", .alias = "local_avg", .build = build_local_avgpool};
const dn_layer_type dn_avgpool_layer = {
    .name = "avgpool", .alias = "avg", .build = build_avgpool, .label = "avg"};
