#include "net/gradients.h"

#include <string.h>

#include "base/error.h"

dn_status dn_allocate_gradients(dn_network *net, dn_buffer **all, dn_error *err)
{
    if (!(*all = dn_buffer_create(sizeof(float) * (size_t)net->graph.parameter_floats)))
        return dn_fail_memory(err, "the gradients");
    float *next = memset(dn_buffer_data(*all), 0, dn_buffer_size(*all));
    for (int i = 0; i < net->graph.parameter_count; next += net->graph.parameters[i++]->count)
        net->graph.parameters[i]->gradient = next;
    return DN_OK;
}

typedef struct {
    dn_recording *recording;
    dn_tape_pass pass;
    const int *layers;
    const float *const *gradients;
    int count;
    float *input_gradient;
    bool succeeded;
} job;

static void run_forward(dn_team *team, void *context)
{
    job *j = context;
    j->succeeded = dn_tape_forward(j->recording->tape, team, j->pass);
}

dn_status dn_record(dn_network *net, const float *input, int batch, int steps, bool training,
                    uint64_t seed, dn_recording *recording, dn_error *err)
{
    *recording = (dn_recording){0};
    DN_TRY(dn_network_twin(net, 0, 0, training, &recording->net, err));
    DN_TRY(dn_allocate_gradients(recording->net, &recording->parameter_gradients, err));
    DN_TRY(dn_tape_create(recording->net, batch, steps, &recording->tape, err));
    for (int i = 0; i < steps * batch; i++) {
        const dn_tensor all =
            dn_tape_value(recording->tape, i / batch, recording->net->layers[0].input);
        const dn_tensor image = dn_image_of(&all, i % batch);
        dn_tensor_from_planar(&image, input + i * dn_shape_size(net->info.input));
    }
    job j = {recording, .pass = {training, .seed = seed, .input_gradient = true}};
    dn_team_run(net->info.threads, run_forward, &j);
    return j.succeeded ? DN_OK : dn_fail_memory(err, "a forward pass");
}

static void copy_out(const dn_tensor *all, int batch, float *planar)
{
    for (ptrdiff_t i = 0; i < batch; i++) {
        const dn_tensor image = dn_image_of(all, (int)i);
        dn_tensor_to_planar(&image, planar + i * all->c * all->h * all->w);
    }
}

void dn_recorded_output(const dn_recording *recording, int layer, float *output)
{
    const dn_tape *tape = recording->tape;
    const dn_value value = recording->net->layers[layer].output;
    for (int step = 0; step < tape->steps; step++)
        copy_out(&dn_entry_of(tape, step, value)->value, tape->batch,
                 output + step * tape->batch * dn_shape_size(value->shape));
}

static bool seed_gradient(dn_tape *tape, dn_team *team, dn_value value, const float *planar)
{
    for (int i = 0; i < tape->steps * tape->batch; i++) {
        dn_tensor all;
        if (!dn_tape_gradient(tape, team, i / tape->batch, value, &all))
            return false;
        const dn_tensor image = dn_image_of(&all, i % tape->batch);
        for (int k = 0; k < dn_shape_size(value->shape); k++)
            image.data[dn_planar_offset(&image, k)] += *planar++;
    }
    return true;
}

static void run_backward(dn_team *team, void *context)
{
    job *j = context;
    dn_tape *tape = j->recording->tape;
    const dn_layer *layers = j->recording->net->layers;
    for (int i = 0; i < j->count; i++)
        if (!seed_gradient(tape, team, layers[j->layers[i]].output, j->gradients[i]))
            return;
    j->succeeded = dn_tape_backward(tape, team);
    for (int step = 0; step < tape->steps && j->succeeded; step++) {
        dn_tensor gradient;
        if ((j->succeeded = dn_tape_gradient(tape, team, step, layers[0].input, &gradient)))
            copy_out(&gradient, tape->batch,
                     j->input_gradient +
                         step * tape->batch * dn_shape_size(layers[0].input->shape));
    }
}

dn_status dn_play_backward(dn_recording *recording, const int *layers,
                           const float *const *gradients, int count, float *input_gradient,
                           dn_error *err)
{
    job j = {recording, .layers = layers, gradients, count, .input_gradient = input_gradient};
    dn_team_run(recording->net->info.threads, run_backward, &j);
    return j.succeeded ? DN_OK : dn_fail_memory(err, "a backward pass");
}

void dn_recording_free(dn_recording *recording)
{
    dn_tape_free(recording->tape);
    dn_network_free(recording->net);
    dn_buffer_release(recording->parameter_gradients);
    *recording = (dn_recording){0};
}
