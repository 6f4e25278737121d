/* rng.h: a portable, seeded pseudorandom number generator (xoshiro256**; Blackman and Vigna, 2021). */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef struct {
    uint64_t state[4];
} Rng;

/* Parallel code uses one `stream` per work item (a user, an island), never one per thread. */
Rng rng_from_seed(uint64_t seed, uint64_t stream);

/* A bijective bit mixer (the SplitMix64 finaliser), for seeded hashes and unbiased tie-breaks. */
static inline uint64_t rng_mix_bits(uint64_t x)
{
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9U;
    x = (x ^ (x >> 27)) * 0x94d049bb133111ebU;
    return x ^ (x >> 31);
}

static inline uint64_t rng_next(Rng *rng)
{
    uint64_t *s = rng->state;
    uint64_t scaled = s[1] * 5, result = ((scaled << 7) | (scaled >> 57)) * 9, shifted = s[1] << 17;
    s[2] ^= s[0];
    s[3] ^= s[1];
    s[1] ^= s[2];
    s[0] ^= s[3];
    s[2] ^= shifted;
    s[3] = (s[3] << 45) | (s[3] >> 19);
    return result;
}

/* In [0, 1). */
static inline double rng_next_uniform(Rng *rng)
{
    return (double)(rng_next(rng) >> 11) * 0x1p-53;
}

/* In [0, bound). */
static inline uint64_t rng_next_bounded(Rng *rng, uint64_t bound)
{
    return (uint64_t)(((unsigned __int128)rng_next(rng) * bound) >> 64);
}

/* Mean 0, standard deviation 1. */
double rng_next_normal(Rng *rng);
void rng_shuffle(Rng *rng, uint32_t *values, size_t count);
