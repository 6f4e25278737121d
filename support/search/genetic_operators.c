#include "support/search/genetic_operators.h"

#include <glib.h>

/* Returns the child's distance from the parents' midpoint, in units of half `parent_distance`.
 * `bound_distance` is the distance from its parent to the bound. */
static double compute_spread_factor(double bound_distance, double parent_distance, double eta,
                                    double random_value, PowerFunction *power)
{
    double mass = random_value * (2 - power(1 + 2 * bound_distance / parent_distance, -(eta + 1)));
    return power(mass <= 1 ? mass : 1 / (2 - mass), 1 / (eta + 1));
}

void cross_simulated_binary(double *a, double *b, size_t gene_count, double eta, Rng *rng,
                            PowerFunction *power)
{
    for (size_t i = 0; i < gene_count; i++) {
        uint64_t random_bits = rng_next_bounded(rng, 4);
        double low = MIN(a[i], b[i]), high = MAX(a[i], b[i]), distance = high - low;
        if (random_bits < 2 || distance <= 1e-14)
            continue;
        double random_value = rng_next_uniform(rng);
        a[i] = (low + high - compute_spread_factor(low, distance, eta, random_value, power) * distance) / 2;
        b[i] =
            (low + high + compute_spread_factor(1 - high, distance, eta, random_value, power) * distance) / 2;
        if (random_bits == 3)
            swap_genes(a, b, i, i + 1);
    }
}

static double compute_bounded_step(double bound_distance, double eta, double random_value,
                                   PowerFunction *power)
{
    return 1 - power(random_value + (1 - random_value) * power(1 - bound_distance, eta + 1), 1 / (eta + 1));
}

double mutate_polynomially(double gene, double eta, Rng *rng, PowerFunction *power)
{
    double random_value = 2 * rng_next_uniform(rng);
    return random_value <= 1 ? gene - compute_bounded_step(gene, eta, random_value, power)
                             : gene + compute_bounded_step(1 - gene, eta, 2 - random_value, power);
}

void swap_genes(double *a, double *b, size_t first, size_t end)
{
    for (size_t i = first; i < end; i++) {
        double gene = a[i];
        a[i] = b[i];
        b[i] = gene;
    }
}
