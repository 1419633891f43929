#include "base/tensor.h"

/* Pixels converted at a time, so that their cache lines serve every channel. */
enum { BLOCK = 64 };

static inline void exchange_with_planar(const dn_tensor *tensor, float *planar, bool to_planar)
{
    const int area = tensor->h * tensor->w;
    for (int first = 0; first < area; first += BLOCK)
        for (int c = 0; c < tensor->c; c++)
            for (int p = first; p < dn_min(first + BLOCK, area); p++) {
                float *here = &tensor->data[p * tensor->pitch + c];
                float *there = &planar[(ptrdiff_t)c * area + p];
                *(to_planar ? there : here) = *(to_planar ? here : there);
            }
}

void dn_tensor_to_planar(const dn_tensor *tensor, float *planar)
{
    exchange_with_planar(tensor, planar, true);
}

void dn_tensor_from_planar(const dn_tensor *tensor, const float *planar)
{
    exchange_with_planar(tensor, (float *)planar, false);
}
