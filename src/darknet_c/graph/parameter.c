#include "graph/parameter.h"

#include <math.h>

dn_affine dn_batchnorm_affine(const dn_batchnorm *norm, int channel)
{
    const double factor =
        norm->scales->data[channel] / sqrt(norm->variance->data[channel] + DN_BATCHNORM_EPSILON);
    const double bias = norm->bias ? norm->bias->data[channel] : 0;
    return (dn_affine){factor, bias - factor * norm->mean->data[channel]};
}
