#include "net/forward.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/lock.h"
#include "net/plan.h"

/* ---- Recurrent state ---- */

struct dn_state {
    float *values; /* NULL stands for zeros of any size */
    size_t floats;
};

dn_state *dn_state_create(void)
{
    return calloc(1, sizeof(dn_state));
}

void dn_state_reset(dn_state *state)
{
    free(state->values);
    *state = (dn_state){0};
}

void dn_state_free(dn_state *state)
{
    if (state)
        dn_state_reset(state);
    free(state);
}

static dn_status size_state(dn_state *state, size_t floats, dn_error *err)
{
    if (floats && !state->values) {
        state->floats = floats;
        if (!(state->values = calloc(floats, sizeof(float))))
            return dn_fail_memory(err, "the recurrent state");
    }
    if (floats && state->floats != floats)
        return dn_fail(
            err, DN_ERROR_ARGUMENT,
            "the recurrent state belongs to another batch size or network; reset it first");
    return DN_OK;
}

/* ---- Plans and contexts ---- */

static bool gives(const dn_plan *plan, const int *layers, int count)
{
    return plan && plan->output_count == count &&
           memcmp(plan->layers, layers, sizeof *layers * count) == 0;
}

/* The caller holds the lock. Besides the usual plan, only the one last asked for is kept. */
static dn_status find_plan(dn_network *net, const int *layers, int count, dn_plan **plan,
                           dn_error *err)
{
    const bool usual =
        count == net->head_count && memcmp(layers, net->heads, sizeof *layers * count) == 0;
    dn_plan **kept = usual ? &net->usual_plan : &net->other_plan;
    if (!gives(*kept, layers, count)) {
        dn_plan_release(*kept);
        DN_TRY(dn_plan_create(net, layers, count, kept, err));
    }
    *plan = *kept;
    return DN_OK;
}

dn_status dn_network_prepare(dn_network *net, dn_error *err)
{
    dn_plan *plan;
    dn_lock(&net->lock);
    const dn_status status = find_plan(net, net->heads, net->head_count, &plan, err);
    dn_unlock(&net->lock);
    return status;
}

typedef struct {
    dn_network *net;
    const dn_forward_request *request;
    const dn_image *image;
    dn_placement placement;
    dn_plan *plan;
    dn_context *context;
    dn_state *state;
    bool out_of_memory;
} pass;

static dn_status take_context(pass *p, dn_error *err)
{
    dn_network *net = p->net;
    const bool chosen = p->request->layers;
    dn_lock(&net->lock);
    dn_status status = find_plan(net, chosen ? p->request->layers : net->heads,
                                 chosen ? p->request->layer_count : net->head_count, &p->plan, err);
    if (status == DN_OK) {
        if ((p->context = p->plan->idle))
            p->plan->idle = p->context->next_idle;
        else if (!(p->context = calloc(1, sizeof *p->context)))
            status = dn_fail_memory(err, "a pass");
    }
    if (status == DN_OK)
        atomic_fetch_add(&p->plan->references, 1);
    dn_unlock(&net->lock);
    return status;
}

static void return_context(const pass *p)
{
    dn_lock(&p->net->lock);
    p->context->next_idle = p->plan->idle;
    p->plan->idle = p->context;
    dn_unlock(&p->net->lock);
    dn_plan_release(p->plan);
}

/* Results that someone still holds are never overwritten. */
static bool give_context_memory(const pass *p)
{
    dn_context *context = p->context;
    const size_t scratch = p->plan->scratch_floats * p->net->info.threads;
    if (!context->memory)
        context->memory = dn_buffer_create(sizeof(float) * (p->plan->arena_floats + scratch));
    const size_t bytes = sizeof(float) * p->plan->result_floats * p->request->batch;
    if (!context->results || dn_buffer_is_shared(context->results) ||
        dn_buffer_size(context->results) != bytes) {
        dn_buffer_release(context->results);
        context->results = dn_buffer_create(bytes);
    }
    return context->memory && context->results;
}

/* ---- The pass ---- */

static dn_tensor tensor_at(float *const regions[], dn_slot slot)
{
    return (dn_tensor){regions[slot.region] + slot.offset, slot.shape.c, slot.shape.h, slot.shape.w,
                       slot.pitch};
}

static void run_steps(const pass *p, float *const regions[], const dn_workspace *space)
{
    double *seconds = p->request->layer_seconds;
    for (int s = 0; s < p->plan->step_count; s++) {
        const dn_step *step = &p->plan->steps[s];
        const double start = seconds ? dn_seconds() : 0;
        dn_tensor inputs[2] = {0};
        for (int i = 0; i < step->input_count; i++)
            inputs[i] = tensor_at(regions, step->input_slots[i]);
        const dn_tensor output = tensor_at(regions, step->output_slot);
        space->backend->operations[step->op].run(&step->operation, inputs, &output, space);
        if (seconds)
            seconds[step->operation.node->layer] += dn_seconds() - start;
    }
}

/* Images go through one at a time, which keeps each one's tensors in the caches. */
static void run_images(dn_team *team, void *job)
{
    pass *p = job;
    const dn_plan *plan = p->plan;
    const dn_backend *backend = &p->net->backend;
    float *arena = (float *)dn_buffer_data(p->context->memory);
    const dn_workspace space = {backend, team, arena + plan->arena_floats, plan->scratch_floats,
                                NULL};
    for (ptrdiff_t i = 0; i < p->request->batch; i++) {
        float *const regions[DN_REGION_COUNT] = {
            [DN_ARENA] = arena,
            [DN_RESULTS] = (float *)dn_buffer_data(p->context->results) + i * plan->result_floats,
            [DN_STATE] =
                p->state->values ? p->state->values + i * p->net->graph.state_floats : NULL};
        const dn_tensor input = tensor_at(regions, plan->input);
        if (!p->image)
            backend->load_planar(p->request->data + i * dn_shape_size(plan->input.shape), &input,
                                 &space);
        else if ((p->out_of_memory = !backend->load_image(p->image, p->placement, &input, &space)))
            return;
        run_steps(p, regions, &space);
    }
}

static dn_status run(pass *p, dn_outputs *outputs, dn_error *err)
{
    const dn_plan *plan = p->plan;
    DN_TRY(size_state(p->state, (size_t)p->net->graph.state_floats * p->request->batch, err));
    if (!give_context_memory(p))
        return dn_fail_memory(err, "a pass");
    const int most = p->net->info.threads, wanted = p->request->threads;
    dn_team_run(wanted > 0 ? dn_min(wanted, most) : most, run_images, p);
    if (p->out_of_memory || !(outputs->tensors = malloc(sizeof(dn_tensor) * plan->output_count)))
        return dn_fail_memory(err, "a pass");

    float *const regions[DN_REGION_COUNT] = {[DN_RESULTS] = dn_buffer_data(p->context->results)};
    for (int i = 0; i < plan->output_count; i++)
        outputs->tensors[i] = tensor_at(regions, plan->outputs[i]);
    outputs->count = plan->output_count;
    outputs->image_step = (ptrdiff_t)plan->result_floats;
    outputs->buffer = dn_buffer_retain(p->context->results);
    return DN_OK;
}

static dn_status check_request(const dn_network *net, const dn_forward_request *request,
                               dn_error *err)
{
    if (request->batch < 1 || (request->layers && request->layer_count < 1))
        return dn_fail(err, DN_ERROR_ARGUMENT, "a pass needs at least one image and one layer");
    for (int i = 0; request->layers && i < request->layer_count; i++)
        if (request->layers[i] < 0 || request->layers[i] >= net->info.layer_count)
            return dn_fail(err, DN_ERROR_ARGUMENT, "there is no layer %d; the network has %d",
                           request->layers[i], net->info.layer_count);
    return DN_OK;
}

dn_status dn_run_pass(dn_network *net, const dn_forward_request *request, const dn_image *image,
                      dn_placement placement, dn_outputs *outputs, dn_error *err)
{
    *outputs = (dn_outputs){0};
    DN_TRY(check_request(net, request, err));
    dn_state one_step = {0};
    pass p = {net, request, image, placement, .state = request->state ? request->state : &one_step};
    DN_TRY(take_context(&p, err));
    const dn_status status = run(&p, outputs, err);
    return_context(&p);
    dn_state_reset(&one_step);
    return status;
}

dn_status dn_network_forward(dn_network *net, const dn_forward_request *request,
                             dn_outputs *outputs, dn_error *err)
{
    return dn_run_pass(net, request, NULL, (dn_placement){0}, outputs, err);
}

void dn_outputs_free(dn_outputs *outputs)
{
    free(outputs->tensors);
    dn_buffer_release(outputs->buffer);
    *outputs = (dn_outputs){0};
}
