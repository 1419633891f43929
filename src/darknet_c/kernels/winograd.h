/* Winograd's minimal filtering, along one axis.
 *
 * A filter is a polynomial, and filtering is a product of polynomials. Evaluated at a few points,
 * that product takes one multiplication a point, so m outputs of a 3-tap filter take m + 2
 * multiplications instead of 3m. The points are pairs +-p, then 0 if their number is even, then
 * infinity.
 *
 * With stride 2, the outer taps form a 2-tap filter over the even inputs (m + 1 points), and the
 * middle tap multiplies the odd inputs directly (m more positions, which share one weight).
 */
#pragma once

#include "kernels/kernels.h"

#define DN_MIN_TILE 2
#define DN_MAX_TILE \
    7 /* outputs along one axis; 8 would round some 100 times worse than a plain sum */
#define DN_MAX_TILE_SPAN (2 * DN_MAX_TILE + 1)

static inline int dn_tile_points(dn_tile_axis axis)
{
    return axis.outputs + (axis.stride == 1 ? 2 : 1);
}

/* The inputs that a tile reads, which is also the number of positions it is transformed to. */
static inline int dn_tile_span(dn_tile_axis axis)
{
    return (axis.outputs - 1) * axis.stride + 3;
}

/* The distinct transformed weights, and the one that a position uses. */
static inline int dn_tile_weights(dn_tile_axis axis)
{
    return axis.outputs + 2;
}

static inline int dn_tile_weight_of(dn_tile_axis axis, int position)
{
    return dn_min(position, dn_tile_weights(axis) - 1);
}
