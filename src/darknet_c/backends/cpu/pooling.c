#include "backends/cpu/cpu.h"

/* A task takes some output rows and this many channels, so that even a global pool divides. */
enum { CHANNELS = 128 };

bool dn_prepare_pool(const dn_backend *backend, dn_operation *op, dn_team *team)
{
    (void)backend, (void)team;
    op->scratch = (size_t)op->node->inputs[0]->shape.w * CHANNELS;
    return true;
}

static int item_count(const dn_call *call)
{
    return call->op->batch * call->out->h * dn_ceil_div(call->out->c, CHANNELS);
}

static void pool_rows(void *job, int task, int member)
{
    const dn_call *call = job;
    const dn_pooling *pooling = &call->op->node->pooling;
    const dn_tensor *in = call->in, *out = call->out;
    const int parts = dn_ceil_div(out->c, CHANNELS);
    const dn_range items = dn_items_of(call, item_count(call), task);
    for (int item = items.first; item < items.end; item++) {
        const int row = item / parts, c = item % parts * CHANNELS, y = row % out->h;
        const dn_range taps = dn_window_taps(pooling->y, y, in->h);
        const int top = dn_clamp(dn_window_start(pooling->y, y), 0, in->h - 1);
        const dn_pool_row work = {.x = pooling->x,
                                  .average = pooling->average,
                                  .channels = dn_min(CHANNELS, out->c - c),
                                  .input_width = in->w,
                                  .output_width = out->w,
                                  .rows = taps.end - taps.first,
                                  .input = {dn_pixel(in, row / out->h * in->h + top, 0) + c, in->pitch},
                                  .spare = dn_scratch_of(call, member)};
        float *to = dn_pixel(out, row, 0) + c;
        if (dn_is_halving(call->op->node))
            call->kernels->halve(work.input, in->w * in->pitch, out->w, work.channels, to, out->pitch);
        else
            call->kernels->pool(&work, to, out->pitch);
    }
}

void dn_run_pool(const dn_operation *op, const dn_tensor *in, const dn_tensor *out,
                 const dn_workspace *space)
{
    dn_call call = dn_call_of(op, in, out, space);
    const double vectors = dn_ceil_div(dn_min(in->c, CHANNELS), call.kernels->lanes);
    dn_run_items(&call, item_count(&call), 2 * vectors * in->w * op->node->pooling.y.size, pool_rows);
}
