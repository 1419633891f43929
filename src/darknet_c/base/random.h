/* Seeded random numbers (SplitMix64): the same on every machine. */
#pragma once

#include <stdint.h>

typedef struct {
    uint64_t state;
} dn_random;

static inline uint64_t dn_random_bits(dn_random *random)
{
    uint64_t z = random->state += 0x9e3779b97f4a7c15u;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9u;
    z = (z ^ z >> 27) * 0x94d049bb133111ebu;
    return z ^ z >> 31;
}

static inline float dn_random_uniform(dn_random *random, float low, float high)
{
    return low + (high - low) * ((float)(dn_random_bits(random) >> 40) * 0x1p-24f);
}
