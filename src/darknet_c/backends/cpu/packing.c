/* Packing a convolution's weights into panels, with batch normalisation folded in. */
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "backends/cpu/convolution.h"

static size_t panel_step(const dn_layout *layout)
{
    return (1 + (size_t)layout->taps * layout->band_channels) * layout->panel_width;
}

dn_panel dn_panel_shape(const dn_layout *layout, int index)
{
    const int band = index / layout->panels_per_band;
    const int offset = index % layout->panels_per_band * layout->panel_width;
    const int filters = dn_min(layout->panel_width, layout->band_filters - offset);
    const int width = (filters + layout->lanes - 1) & -layout->lanes;
    return (dn_panel){.first_filter = band * layout->band_filters + offset,
                      .filters = filters,
                      .width = width,
                      .first_channel = band * layout->band_channels,
                      .floats = (size_t)layout->taps * layout->band_channels * width};
}

dn_panel dn_panel_of(const dn_packed_filters *packed, int index)
{
    dn_panel panel = dn_panel_shape(&packed->layout, index);
    panel.bias = packed->values + index * panel_step(&packed->layout);
    panel.weights = panel.bias + packed->layout.panel_width;
    return panel;
}

typedef struct {
    const dn_kernels *kernels;
    const dn_operation *op;
    dn_packed_filters *packed;
    atomic_bool out_of_memory;
} packing;

/* Writes the panel's biases, and its weights to `plain` as [channel][tap][filter]. */
static void gather_filters(const dn_operation *op, const dn_layout *layout, dn_panel panel,
                           float *spare, float *plain)
{
    const dn_convolution *conv = &op->node->convolution;
    const int size = dn_filter_size(op->node), group_filters = conv->filters / conv->groups;
    for (int i = 0; i < panel.filters; i++) {
        const int filter = panel.first_filter + i;
        const dn_affine norm =
            op->batchnorm ? dn_batchnorm_affine(op->batchnorm, filter) : (dn_affine){1, 0};
        const double bias = conv->bias ? conv->bias->data[filter] : 0;
        ((float *)panel.bias)[i] = (float)(norm.factor * bias + norm.shift);

        const int group_in_band =
            layout->method == DN_DEPTHWISE ? 0 : filter % layout->band_filters / group_filters;
        const float *weights = dn_filter_weights(op->node, filter, spare),
                    factor = (float)norm.factor;
        float *column = plain + (size_t)group_in_band * size * panel.width + i;
        for (size_t k = 0; k < (size_t)size; k++)
            column[k * panel.width] = factor * weights[k];
    }
}

static void pack_panel(void *job, int index, int member)
{
    (void)member;
    packing *p = job;
    const dn_layout *layout = &p->packed->layout;
    const dn_convolution *conv = &p->op->node->convolution;
    const dn_panel panel = dn_panel_of(p->packed, index);
    const size_t taps = (size_t)conv->y.size * conv->x.size, width = (size_t)panel.width;
    const size_t channels = (size_t)layout->band_channels;
    float *plain = calloc(taps * channels * (width + 1), sizeof *plain);
    if (!plain) {
        atomic_store(&p->out_of_memory, true);
        return;
    }
    memset((float *)panel.bias, 0, width * sizeof(float));
    gather_filters(p->op, layout, panel, plain + taps * channels * width, plain);

    for (size_t c = 0; c < channels; c++) {
        const float *from = plain + c * taps * width;
        float *to = (float *)panel.weights + c * width;
        if (layout->method == DN_WINOGRAD)
            p->kernels->winograd_weights(layout->tile_y, layout->tile_x, from, panel.width, to,
                                         (ptrdiff_t)(channels * width));
        else
            for (size_t t = 0; t < taps; t++)
                memcpy(to + t * channels * width, from + t * width, width * sizeof *to);
    }
    free(plain);
}

bool dn_pack_filters(const dn_kernels *kernels, dn_operation *op, dn_layout layout, dn_team *team)
{
    if (!dn_buffer_reserve(&op->packed, sizeof(dn_packed_filters) + layout.panel_count *
                                                                        panel_step(&layout) *
                                                                        sizeof(float)))
        return false;
    packing job = {kernels, op, dn_buffer_data(op->packed), false};
    job.packed->layout = layout;
    dn_parallel_for(team, layout.panel_count, pack_panel, &job);
    return !atomic_load(&job.out_of_memory);
}
