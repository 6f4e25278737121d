/* Random search (Bergstra and Bengio, 2012). */
#include "support/search/study.h"

static void propose_point(const Study *study, Rng *rng, double *point)
{
    for (size_t d = 0; d < study->options.dimension_count; d++)
        point[d] = rng_next_uniform(rng);
}

const Sampler sampler_random = {.name = "random", .propose_point = propose_point};
