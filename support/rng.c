#include "support/rng.h"

#include <math.h>

Rng rng_from_seed(uint64_t seed, uint64_t stream)
{
    const uint64_t golden_gamma = 0x9e3779b97f4a7c15U;
    uint64_t counter = rng_mix_bits(rng_mix_bits(seed + golden_gamma) + stream);
    Rng rng;
    for (size_t i = 0; i < 4; i++)
        rng.state[i] = rng_mix_bits(counter += golden_gamma);
    return rng;
}

/* Marsaglia's polar method. */
double rng_next_normal(Rng *rng)
{
    for (;;) {
        double x = 2 * rng_next_uniform(rng) - 1, y = 2 * rng_next_uniform(rng) - 1, square = x * x + y * y;
        if (square > 0 && square < 1)
            return x * sqrt(-2 * log(square) / square);
    }
}

void rng_shuffle(Rng *rng, uint32_t *values, size_t count)
{
    for (size_t remaining_count = count; remaining_count > 1; remaining_count--) {
        size_t index = rng_next_bounded(rng, remaining_count);
        uint32_t value = values[index];
        values[index] = values[remaining_count - 1];
        values[remaining_count - 1] = value;
    }
}
