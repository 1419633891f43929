/* A layer in C: [c_swish_beta] is x * sigmoid(beta * x), with a learnt beta for each channel. */
#include <dn.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool setup(void *context, dn_layer_setup *layer, dn_error *err)
{
    (void)context;
    layer->weight_dims[0] = layer->input.c;
    layer->initial = 1;
    for (const dn_layer_key *entry = layer->keys; entry < layer->keys + layer->key_count; entry++) {
        if (strcmp(entry->key, "beta") != 0)
            continue;
        char *end;
        layer->initial = strtof(entry->value, &end);
        if (*end || end == entry->value) {
            snprintf(err->message, sizeof err->message, "beta must be a number, not %s",
                     entry->value);
            return false;
        }
    }
    return true;
}

static float sigmoid(float x)
{
    return 1 / (1 + expf(-x));
}

static ptrdiff_t pixel_count(const dn_layer_call *call)
{
    return (ptrdiff_t)call->batch * call->input.h * call->input.w;
}

static float *pixel(dn_tensor tensor, ptrdiff_t index)
{
    return tensor.data + index * tensor.pitch;
}

static bool forward(void *state, const dn_layer_call *call, dn_error *err)
{
    (void)state, (void)err;
    for (ptrdiff_t p = 0; p < pixel_count(call); p++) {
        const float *x = pixel(call->input, p);
        float *y = pixel(call->output, p);
        for (int c = 0; c < call->input.c; c++)
            y[c] = x[c] * sigmoid(call->weights[c] * x[c]);
    }
    return true;
}

static bool backward(void *state, const dn_layer_call *call, dn_error *err)
{
    (void)state, (void)err;
    for (ptrdiff_t p = 0; p < pixel_count(call); p++) {
        const float *x = pixel(call->input, p), *dy = pixel(call->output_gradient, p);
        float *dx = pixel(call->input_gradient, p);
        for (int c = 0; c < call->input.c; c++) {
            const float beta = call->weights[c], gate = sigmoid(beta * x[c]);
            const float through_gate = dy[c] * x[c] * gate * (1 - gate);
            dx[c] += dy[c] * gate + through_gate * beta;
            call->weight_gradient[c] += through_gate * x[c];
        }
    }
    return true;
}

const dn_layer_definition swish_beta_layer = {
    .name = "c_swish_beta", .setup = setup, .forward = forward, .backward = backward};
