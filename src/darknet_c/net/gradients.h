/* The gradients of a network's outputs, for callers that have a loss of their own. */
#pragma once

#include "net/tape.h"

/* Gives each parameter a zeroed gradient, all in one new buffer and in the parameters' order. */
dn_status dn_allocate_gradients(dn_network *net, dn_buffer **all, dn_error *err);

/* One forward pass, waiting for its backward pass. The network's running statistics do not move. */
typedef struct {
    dn_network *net;
    dn_tape *tape;
    dn_buffer *parameter_gradients;
} dn_recording;

/* `input` is [step][image][c][h][w]. Free the recording even after a failure. */
dn_status dn_record(dn_network *net, const float *input, int batch, int steps, bool training,
                    uint64_t seed, dn_recording *recording, dn_error *err);

/* Copies all steps and images of a layer's output, laid out like the input. */
void dn_recorded_output(const dn_recording *recording, int layer, float *output);

/* Takes the gradients of `count` layers' outputs and gives the input's. It can be called once. */
dn_status dn_play_backward(dn_recording *recording, const int *layers,
                           const float *const *gradients, int count, float *input_gradient,
                           dn_error *err);
void dn_recording_free(dn_recording *recording);
