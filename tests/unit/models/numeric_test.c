#include "support/rng.h"
#include "tasks/numeric/dense.h"
#include "tasks/numeric/sparse.h"
#include "tests/support/test.h"

#include <omp.h>

TEST(top_k_matches_a_brute_force_ranking)
{
    Rng rng = rng_from_seed(1, 0);
    for (int round = 0; round < 200; round++) {
        uint32_t count = rng_next_bounded(&rng, 40), ids[40];
        double scores[40];
        ScoredId entries[12] = {0};
        TopK top_k = {.entries = entries, .capacity = 1 + rng_next_bounded(&rng, 12)};
        for (uint32_t n = 0; n < count; n++) {
            ids[n] = n;
            scores[n] = (double)rng_next_bounded(&rng, 6);
        }
        rng_shuffle(&rng, ids, count);
        for (uint32_t n = 0; n < count; n++)
            top_k_add_candidate(&top_k, scores[ids[n]], ids[n]);
        top_k_sort(&top_k);
        CHECK_INT(top_k.count, MIN(count, top_k.capacity));
        for (uint32_t position = 0; position < top_k.count; position++) {
            uint32_t id = entries[position].id, better_count = 0;
            for (uint32_t other = 0; other < count; other++)
                better_count += scores[other] > scores[id] || (scores[other] == scores[id] && other < id);
            CHECK_INT(better_count, position);
        }
    }
}

TEST(lower_bound_finds_the_first_column_that_is_not_smaller)
{
    uint32_t columns[] = {1, 3, 5, 7, 9, 11, 13};
    for (size_t length = 0; length <= G_N_ELEMENTS(columns); length++) {
        Sparse row = {1, 16, (size_t[]){0, length}, columns, NULL};
        for (uint32_t column = 0; column < 16; column++) {
            CHECK_INT(sparse_find_lower_bound(&row, 0, column), MIN(column / 2, length));
            CHECK_INT(sparse_has_entry(&row, 0, column), column % 2 == 1 && column / 2 < length);
        }
    }
}

static double *compute_inverse(const double *matrix, size_t size, int thread_count)
{
    double *inverse = register_cleanup(g_memdup2(matrix, size * size * sizeof *matrix), g_free);
    int previous_thread_count = omp_get_max_threads();
    omp_set_num_threads(thread_count);
    CHECK(dense_invert_symmetric(inverse, size));
    omp_set_num_threads(previous_thread_count);
    return inverse;
}

static double get_symmetric_cell(const double *lower, size_t size, size_t row, size_t column)
{
    return lower[MAX(row, column) * size + MIN(row, column)];
}

TEST(tiled_inverse_is_correct_and_independent_of_thread_count)
{
    static const size_t sizes[] = {1, 128, 129, 400};
    Rng rng = rng_from_seed(2, 0);
    for (const size_t *size_entry = sizes; size_entry < sizes + G_N_ELEMENTS(sizes); size_entry++) {
        size_t size = *size_entry;
        double *matrix = register_cleanup(g_new0(double, size *size), g_free);
        for (size_t row = 0; row < size; row++)
            for (size_t column = 0; column <= row; column++)
                matrix[row * size + column] = row == column ? 3 * sqrt((double)size) : rng_next_normal(&rng);
        const double *inverse = compute_inverse(matrix, size, 1);
        assert_memory_equal(inverse, compute_inverse(matrix, size, 5), size * size * sizeof *inverse);
        for (size_t cell = 0; cell < size * size; cell += 97) {
            double sum = 0;
            for (size_t k = 0; k < size; k++)
                sum += get_symmetric_cell(matrix, size, cell / size, k) *
                       get_symmetric_cell(inverse, size, k, cell % size);
            CHECK_NEAR(sum, cell / size == cell % size, 1e-12);
        }
    }
}

TEST(a_singular_matrix_is_not_inverted)
{
    CHECK(!dense_invert_symmetric((double[]){1, 0, 1, 1}, 2));
}
