/* Sorting and measures of fronts, against brute force. */
#include "tests/support/test.h"

#include "support/rng.h"
#include "support/search/pareto.h"
#include "tasks/evolve/normalization.h"

enum { GRID_SIZE = 5 };

/* Integer coordinates from 0 to GRID_SIZE, so that ties are frequent and volumes are cell counts. */
static Population *generate_grid_points(uint64_t seed, size_t objective_count)
{
    Rng rng = rng_from_seed(seed, objective_count);
    Population *points =
        register_cleanup(population_new(40, 0, objective_count), (GDestroyNotify)population_free);
    points->count = 1 + rng_next_bounded(&rng, 40);
    for (size_t i = 0; i < points->count * objective_count; i++)
        points->values[i] = (double)rng_next_bounded(&rng, GRID_SIZE + 1);
    return points;
}

static size_t count_dominated_cells(const Population *points)
{
    size_t dominated_count = 0;
    for (size_t cell = 0; cell < (size_t)pow(GRID_SIZE - 1, (double)points->objective_count); cell++) {
        double corner[MAX_OBJECTIVES];
        for (size_t k = 0, remainder = cell; k < points->objective_count; k++, remainder /= GRID_SIZE - 1)
            corner[k] = (double)(2 + remainder % (GRID_SIZE - 1));
        bool is_dominated = false;
        for (size_t i = 0; i < points->count; i++)
            is_dominated |=
                pareto_weakly_dominates(population_get_values(points, i), corner, points->objective_count);
        dominated_count += is_dominated;
    }
    return dominated_count;
}

TEST(hypervolume_equals_a_count_of_cells)
{
    for (size_t objective_count = 1; objective_count <= MAX_OBJECTIVES; objective_count++) {
        for (uint64_t seed = 0; seed < 20; seed++) {
            const Population *points = generate_grid_points(seed, objective_count);
            CHECK_NEAR(pareto_compute_hypervolume(points, (double[]){1, 1, 1, 1, 1}),
                       (double)count_dominated_cells(points), 1e-9);
        }
    }
}

static void check_ranks(const Population *points)
{
    size_t count = 0, rank[40] = {0};
    g_auto(Buckets) fronts = pareto_sort_fronts(points, &count);
    CHECK_INT(fronts.start[count], points->count);
    for (size_t front = 0; front < count; front++)
        for (size_t i = fronts.start[front]; i < fronts.start[front + 1]; i++)
            rank[fronts.indexes[i]] = front;
    for (size_t a = 0; a < points->count; a++) {
        size_t expected = 0;
        for (size_t b = 0; b < points->count; b++)
            if (pareto_weakly_dominates(population_get_values(points, b), population_get_values(points, a),
                                        points->objective_count) &&
                (b > a ||
                 !pareto_weakly_dominates(population_get_values(points, a), population_get_values(points, b),
                                          points->objective_count)))
                expected = MAX(expected, rank[b] + 1);
        CHECK_INT(rank[a], expected);
    }
}

TEST(rank_is_one_more_than_the_maximum_dominator_rank)
{
    for (size_t objective_count = 1; objective_count <= MAX_OBJECTIVES; objective_count++)
        for (uint64_t seed = 0; seed < 30; seed++)
            check_ranks(generate_grid_points(seed, objective_count));
}

TEST(igd_plus_counts_only_objectives_below_the_target)
{
    Population targets = {2, 0, 2, NULL, (double[]){4, 1, 0, 9}},
               approximation = {2, 0, 2, NULL, (double[]){5, 2, -3, 5}};
    CHECK_NEAR(pareto_compute_igd_plus(&approximation, &targets), (0 + 5) / 2.0, 1e-12);
}

TEST(any_number_of_directions_are_distinct_and_sum_to_one)
{
    for (size_t objective_count = 2; objective_count <= MAX_OBJECTIVES; objective_count++) {
        for (size_t count = objective_count; count < 110; count += 19) {
            g_autofree double *directions = generate_reference_directions(count, objective_count);
            for (size_t i = 0; i < count; i++) {
                double sum = 0;
                for (size_t k = 0; k < objective_count; k++)
                    sum += directions[i * objective_count + k];
                CHECK_NEAR(sum, 1, 1e-12);
                for (size_t j = 0; j < i; j++)
                    CHECK(compute_squared_distance(directions + i * objective_count,
                                                   directions + j * objective_count, objective_count) > 5e-5);
            }
        }
    }
}
