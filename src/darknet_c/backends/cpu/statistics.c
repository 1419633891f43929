/* Batch normalisation as training runs it, with the activation after it.
 *
 * Each direction is a pass that sums over the batch and a pass that applies the result. Only the input
 * is kept for the backward step; the normalised values are computed again.
 */
#include <math.h>
#include <string.h>

#include "backends/cpu/cpu.h"

/* The packed memory is the kernel's table, the reciprocal deviations, and two sums for each part. */
enum { INVERSE = DN_TABLE_ROWS, SUMS, ROWS = SUMS + 2 * DN_SUM_PARTS };

static size_t row_length(const dn_kernels *kernels, const dn_operation *op)
{
    return dn_round_up((size_t)op->node->shape.c, (size_t)kernels->lanes);
}

static float *row_of(const dn_call *call, int row)
{
    return (float *)call->packed + row * row_length(call->kernels, call->op);
}

bool dn_prepare_statistics(const dn_backend *backend, dn_operation *op, dn_team *team)
{
    (void)team;
    const size_t bytes = sizeof(float) * ROWS * row_length(dn_kernels_of(backend), op);
    return dn_buffer_reserve(&op->packed, bytes) && memset(dn_buffer_data(op->packed), 0, bytes);
}

static void sum_in_parts(dn_call *call, dn_task *task)
{
    memset(row_of(call, SUMS), 0, sizeof(float) * 2 * DN_SUM_PARTS * row_length(call->kernels, call->op));
    call->tasks = DN_SUM_PARTS;
    dn_parallel_for(call->space->team, DN_SUM_PARTS, task, call);
}

/* The mean over the pixels of the first or the second sum. */
static double mean_of(const dn_call *call, int which, int channel)
{
    double total = 0;
    for (int part = 0; part < DN_SUM_PARTS; part++)
        total += row_of(call, SUMS + 2 * part + which)[channel];
    return total / dn_pixel_count(call);
}

/* Measured from the first pixel, the squares do not cancel when the mean is large. */
static void measure(void *job, int task, int member)
{
    (void)member;
    const dn_call *call = job;
    const dn_range pixels = dn_items_of(call, dn_pixel_count(call), task);
    call->kernels->moments(dn_source_at(call->in, pixels.first), call->in->data, pixels.end - pixels.first, call->in->c,
                           row_of(call, SUMS + 2 * task));
}

static void normalize(void *job, int task, int member)
{
    (void)member;
    const dn_call *call = job;
    const dn_range pixels = dn_items_of(call, dn_pixel_count(call), task);
    const dn_sink sink = {dn_pixel(call->out, 0, pixels.first), call->out->pitch, row_of(call, DN_SHIFT),
                          .activation = call->op->activation, .scale = row_of(call, DN_FACTOR)};
    call->kernels->finish(dn_source_at(call->in, pixels.first), pixels.end - pixels.first, call->in->c, &sink);
}

void dn_run_statistics(const dn_operation *op, const dn_tensor *in, const dn_tensor *out, const dn_workspace *space)
{
    dn_call call = dn_call_of(op, in, out, space);
    const dn_batchnorm *norm = &op->node->batchnorm;
    const double count = dn_pixel_count(&call);
    if (!op->frozen)
        sum_in_parts(&call, measure);
    for (int c = 0; c < in->c; c++) {
        double mean = norm->mean->data[c], variance = norm->variance->data[c];
        if (!op->frozen) {
            const double offset = mean_of(&call, 0, c);
            mean = in->data[c] + offset;
            variance = fmax(mean_of(&call, 1, c) - offset * offset, 0);
        }
        if (!op->frozen && op->momentum) { /* the running variance is the unbiased one */
            norm->mean->data[c] += op->momentum * (float)(mean - norm->mean->data[c]);
            norm->variance->data[c] += op->momentum * (float)(variance * count / fmax(count - 1, 1) - norm->variance->data[c]);
        }
        const double inverse = 1 / sqrt(variance + DN_BATCHNORM_EPSILON), factor = norm->scales->data[c] * inverse;
        row_of(&call, DN_MEAN)[c] = (float)mean;
        row_of(&call, INVERSE)[c] = (float)inverse;
        row_of(&call, DN_FACTOR)[c] = (float)factor;
        row_of(&call, DN_SHIFT)[c] = (float)((norm->bias ? norm->bias->data[c] : 0) - factor * mean);
    }
    dn_run_items(&call, dn_pixel_count(&call), 0.5 * in->c, normalize);
}

static void pass_back(const dn_call *call, int task, float *sums)
{
    const dn_range pixels = dn_items_of(call, dn_pixel_count(call), task);
    const dn_tensor *gradient = &call->flow->gradient;
    call->kernels->through_activation(&(dn_activation_flow){
        call->op->activation, dn_source_at(call->in, pixels.first), dn_pixel(gradient, 0, pixels.first), gradient->pitch,
        pixels.end - pixels.first, gradient->c, call->packed, sums});
}

static void sum_gradients(void *job, int task, int member)
{
    (void)member;
    pass_back(job, task, row_of(job, SUMS + 2 * task));
}

static void apply_gradients(void *job, int task, int member)
{
    (void)member;
    pass_back(job, task, NULL);
}

/* dz = factor * (g - mean(g) - normalised * mean(g * normalised)) */
bool dn_statistics_backward(const dn_operation *op, const dn_backflow *flow, const dn_workspace *space)
{
    dn_call call = dn_backward_call(op, flow, space);
    const dn_batchnorm *norm = &op->node->batchnorm;
    sum_in_parts(&call, sum_gradients);
    for (int c = 0; c < call.in->c; c++) {
        const double inverse = row_of(&call, INVERSE)[c], factor = row_of(&call, DN_FACTOR)[c];
        const double plain = mean_of(&call, 0, c), weighted = mean_of(&call, 1, c) * inverse;
        if (norm->bias)
            norm->bias->gradient[c] += (float)(plain * dn_pixel_count(&call));
        norm->scales->gradient[c] += (float)(weighted * dn_pixel_count(&call));
        row_of(&call, DN_A)[c] = (float)factor;
        row_of(&call, DN_B)[c] = op->frozen ? 0 : (float)(-factor * weighted * inverse);
        row_of(&call, DN_C)[c] = op->frozen ? 0 : (float)(-factor * plain);
    }
    dn_run_items(&call, dn_pixel_count(&call), 0.5 * call.in->c, apply_gradients);
    return true;
}
