/* The vector type that kernels are written over.
 *
 * The build compiles each kernel file once per instruction set, with DN_ISA_NAME and that set's
 * flags. Arithmetic and comparisons use the compiler's vector operators; this header adds the few
 * operations that those lack.
 */
#pragma once

#include <string.h>

#include "base/common.h"

#if defined(DN_ISA_avx512)
#include <immintrin.h>
#define DN_LANES 16
#define DN_REGISTERS 32
#elif defined(DN_ISA_avx2)
#include <immintrin.h>
#define DN_LANES 8
#define DN_REGISTERS 16
#elif defined(DN_ISA_neon)
#include <arm_neon.h>
#define DN_LANES 4
#define DN_REGISTERS 32
#else
#define DN_LANES 4
#define DN_REGISTERS 16
#endif

#define DN_JOIN_(a, b) a##_##b
#define DN_JOIN(a, b) DN_JOIN_(a, b)
#define DN_ISA(name) DN_JOIN(name, DN_ISA_NAME)

/* Called with constant arguments, such a function becomes straight code on registers. */
#define DN_INLINE static inline __attribute__((always_inline))
/* Sanitized and unrolled, the kernels would take clang minutes to compile. */
#if !defined(__OPTIMIZE__) || (defined(DN_SANITIZED) && defined(__clang__))
#define DN_UNROLL
#elif defined(__clang__)
#define DN_UNROLL _Pragma("clang loop unroll(full)")
#else
#define DN_UNROLL _Pragma("GCC unroll 32")
#endif

typedef float dn_vec __attribute__((vector_size(4 * DN_LANES)));
typedef int32_t dn_ivec __attribute__((vector_size(4 * DN_LANES)));
typedef float dn_unaligned_vec __attribute__((vector_size(4 * DN_LANES), aligned(4)));

DN_INLINE dn_vec dn_vsplat(float x)
{
    return x - (dn_vec){0};
}

DN_INLINE dn_vec dn_vload(const float *from)
{
    return *(const dn_unaligned_vec *)from;
}

DN_INLINE void dn_vstore(float *to, dn_vec v)
{
    *(dn_unaligned_vec *)to = v;
}

/* Asks for the line `ahead` floats on, which need not exist. */
DN_INLINE void dn_prefetch(const float *from, ptrdiff_t ahead)
{
    __builtin_prefetch((const void *)((uintptr_t)from + sizeof(float) * (size_t)ahead));
}

/* `mask` comes from a comparison. */
DN_INLINE dn_vec dn_vselect(dn_ivec mask, dn_vec if_true, dn_vec if_false)
{
    return (dn_vec)((mask & (dn_ivec)if_true) | (~mask & (dn_ivec)if_false));
}

/* dn_vfma(a, b, c) is a * b + c. dn_vmax and dn_vmin give `b` if it is NaN. */
#if defined(DN_ISA_avx512)
#define dn_vfma(a, b, c) (dn_vec) _mm512_fmadd_ps(a, b, c)
#define dn_vmax(a, b) (dn_vec) _mm512_max_ps(a, b)
#define dn_vmin(a, b) (dn_vec) _mm512_min_ps(a, b)
#elif defined(DN_ISA_avx2)
#define dn_vfma(a, b, c) (dn_vec) _mm256_fmadd_ps(a, b, c)
#define dn_vmax(a, b) (dn_vec) _mm256_max_ps(a, b)
#define dn_vmin(a, b) (dn_vec) _mm256_min_ps(a, b)
#elif defined(DN_ISA_neon)
#define dn_vfma(a, b, c) (dn_vec) vfmaq_f32(c, a, b)
#define dn_vmax(a, b) (dn_vec) vmaxq_f32(a, b)
#define dn_vmin(a, b) (dn_vec) vminq_f32(a, b)
#else
#define dn_vfma(a, b, c) ((a) * (b) + (c))

DN_INLINE dn_vec dn_vmax(dn_vec a, dn_vec b)
{
    return dn_vselect(a > b, a, b);
}

DN_INLINE dn_vec dn_vmin(dn_vec a, dn_vec b)
{
    return dn_vselect(a < b, a, b);
}
#endif

/* These touch only the first `count` floats, 1 or more; the other lanes load as zero. */
#if defined(DN_ISA_avx512)
DN_INLINE __mmask16 dn_first_lanes(int count)
{
    return (__mmask16)((1u << dn_min(count, DN_LANES)) - 1);
}

DN_INLINE dn_vec dn_vload_some(const float *from, int count)
{
    return _mm512_maskz_loadu_ps(dn_first_lanes(count), from);
}

DN_INLINE void dn_vstore_some(float *to, dn_vec v, int count)
{
    _mm512_mask_storeu_ps(to, dn_first_lanes(count), v);
}
#elif defined(DN_ISA_avx2)
DN_INLINE __m256i dn_first_lanes(int count)
{
    return (__m256i)((dn_ivec){0, 1, 2, 3, 4, 5, 6, 7} < count);
}

DN_INLINE dn_vec dn_vload_some(const float *from, int count)
{
    return count >= DN_LANES ? dn_vload(from)
                             : (dn_vec)_mm256_maskload_ps(from, dn_first_lanes(count));
}

DN_INLINE void dn_vstore_some(float *to, dn_vec v, int count)
{
    if (count >= DN_LANES)
        dn_vstore(to, v);
    else
        _mm256_maskstore_ps(to, dn_first_lanes(count), v);
}
#else
DN_INLINE dn_vec dn_vload_some(const float *from, int count)
{
    if (count >= DN_LANES)
        return dn_vload(from);
    return (dn_vec){from[0], count > 1 ? from[1] : 0, count > 2 ? from[2] : 0, 0};
}

DN_INLINE void dn_vstore_some(float *to, dn_vec v, int count)
{
    if (count >= DN_LANES) {
        dn_vstore(to, v);
        return;
    }
    to[0] = v[0];
    if (count > 1)
        to[1] = v[1];
    if (count > 2)
        to[2] = v[2];
}
#endif

/* e^x to about 2e-7, for x clamped to [-87, 88]: e^x = 2^n * e^r with |r| <= ln(2) / 2. */
DN_INLINE dn_vec dn_vexp(dn_vec x)
{
    const dn_vec rounder = dn_vsplat(0x1.8p23f + 127); /* leaves n + 127 in the low bits */
    x = dn_vmin(dn_vsplat(88), dn_vmax(dn_vsplat(-87), x));
    const dn_vec biased = dn_vfma(x, dn_vsplat(1.44269504f), rounder), n = biased - rounder;
    dn_vec r = dn_vfma(n, dn_vsplat(-0.693359375f), x); /* ln 2 in two parts */
    r = dn_vfma(n, dn_vsplat(2.12194440e-4f), r);
    dn_vec series = dn_vfma(r, dn_vsplat(8.29031473e-3f), dn_vsplat(4.189793e-2f));
    series = dn_vfma(series, r, dn_vsplat(0.166676362f));
    series = dn_vfma(series, r, dn_vsplat(0.499991495f));
    series = dn_vfma(series, r, dn_vsplat(0.999999707f));
    series = dn_vfma(series, r, dn_vsplat(1.0f));
    return series * (dn_vec)(((dn_ivec)biased & 0xFF) << 23);
}

DN_INLINE dn_vec dn_vlogistic(dn_vec x)
{
    return 1 / (1 + dn_vexp(-x));
}
