/* A backend runs the graph's operations on one kind of device. Nothing else knows the device. */
#pragma once

#include "base/buffer.h"
#include "base/team.h"
#include "graph/graph.h"

typedef struct dn_backend dn_backend;

/* A node, and the nodes after it that the plan fused into it, in the order that they apply. A
 * binary node takes only `activation`; a convolution takes all. */
typedef struct {
    dn_value node;
    const dn_batchnorm *batchnorm; /* may be NULL */
    dn_function activation;
    bool residual; /* add the second input, which may be the output's memory */
    dn_function last;
    bool halve; /* 2 x 2 max pooling; never with a residual */
    bool fast;  /* it may round to fewer bits */

    int batch; /* each tensor holds this many images, one after another */
    /* In training: */
    uint64_t seed;  /* of dropout */
    bool frozen;    /* batch normalisation uses its running statistics */
    float momentum; /* the share of the batch's statistics in the new running ones */

    dn_buffer *packed; /* from prepare: all that run needs of the parameters */
    size_t scratch;    /* from prepare: floats for each member of the team */
} dn_operation;

/* What one running call may write to. */
typedef struct {
    const dn_backend *backend;
    dn_team *team;
    float *scratch;
    size_t scratch_step; /* between the members' parts */
    dn_buffer **spare;   /* in training: memory that an operation may grow and use */
} dn_workspace;

/* The tensors of one backward step. */
typedef struct {
    const dn_tensor *inputs, *output; /* of the forward step */
    dn_tensor gradient;               /* of the output */
    dn_tensor input_gradients[2];     /* to add to; without data where none is needed */
} dn_backflow;

/* The backward step of these turns `gradient` into the input's, in place. */
static inline bool dn_flows_in_place(dn_op op)
{
    return op == DN_OP_UNARY || op == DN_OP_SQUASH || op == DN_OP_SOFTMAX || op == DN_OP_DROPOUT ||
           op == DN_OP_BATCH_STATISTICS;
}

/* The image is resized to width x height and put at (left, top), which may be negative, on grey. */
typedef struct {
    int width, height, left, top;
} dn_placement;

struct dn_backend {
    const char *name;
    const void *device; /* the backend's own */

    /* The floats that a pixel of a tensor with this many channels should take. */
    ptrdiff_t (*pitch)(int channels);

    /* Whether a convolution does well to take over the pooling after it. */
    bool (*can_halve)(const dn_backend *backend, const dn_operation *convolution);

    /* Both fill the input tensor, whose pitch is its channels. */
    void (*load_planar)(const float *planar, const dn_tensor *input, const dn_workspace *space);
    bool (*load_image)(const dn_image *image, dn_placement placement, const dn_tensor *input,
                       const dn_workspace *space); /* false if memory runs out */

    void (*clear)(const dn_tensor *tensor, int batch, const dn_workspace *space);

    struct {
        /* May be NULL, and may be called again when the parameters have changed. Gives false if
         * memory runs out. */
        bool (*prepare)(const dn_backend *backend, dn_operation *operation, dn_team *team);
        void (*run)(const dn_operation *operation, const dn_tensor *inputs, const dn_tensor *output,
                    const dn_workspace *space);
        /* Adds to the gradients of the inputs and parameters; false if memory runs out. That of a
         * convolution's input is another convolution, which the tape runs. */
        bool (*backward)(const dn_operation *operation, const dn_backflow *flow,
                         const dn_workspace *space);
    } operations[DN_OP_COUNT];
};

/* On the best kernels for this processor. */
dn_status dn_cpu_backend(dn_backend *backend, dn_error *err);
