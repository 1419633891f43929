/* The arrays that a network learns, and what inference derives from them. */
#pragma once

#include "base/common.h"

#define DN_BATCHNORM_EPSILON 1e-5

typedef enum {
    DN_ROLE_WEIGHTS,
    DN_ROLE_BIASES,
    DN_ROLE_SCALES,
    DN_ROLE_MEAN,
    DN_ROLE_VARIANCE,
} dn_role;

typedef struct {
    const char *name;
    dn_role role;
    int layer;
    int rank, dims[5];
    int64_t count;
    float initial, spread; /* of the untrained values */
    bool is_matrix;        /* of a connected block; very old files hold it transposed */
    bool flipped;          /* every file holds it transposed */
    float *data;           /* replaced as a whole, never written while in use */
    dn_buffer *buffer;
    /* In training, and in the backend's memory: */
    float *learnt;   /* the present values; `data` is a copy of them if that is not the host's */
    float *gradient; /* that backward passes add to */
} dn_parameter;

/* y = scale * (x - mean) / sqrt(variance + epsilon) + bias. Without `bias` the shift is zero. */
typedef struct {
    const dn_parameter *bias, *scales, *mean, *variance;
} dn_batchnorm;

/* The same as y = factor * x + shift. */
typedef struct {
    double factor, shift;
} dn_affine;

dn_affine dn_batchnorm_affine(const dn_batchnorm *norm, int channel);
