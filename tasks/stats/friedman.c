/* Friedman's test (1937) over the units that every sample has, with Kendall's W. */
#include "tasks/stats/distributions.h"
#include "tasks/stats/significance.h"

#include <stdlib.h>

typedef struct {
    double value;
    size_t sample;
} BlockEntry;

static int compare_entries(const void *a, const void *b)
{
    double x = ((const BlockEntry *)a)->value, y = ((const BlockEntry *)b)->value;
    return (x > y) - (x < y);
}

/* Advances each sample's cursor to `unit`. Returns false if any sample lacks that unit. */
static bool read_block(const TestInput *test_input, uint32_t unit, size_t *cursors, BlockEntry *block)
{
    for (size_t s = 0; s < test_input->count; s++) {
        const Sample *sample = &test_input->samples[s];
        while (cursors[s] < sample->count && sample->unit[cursors[s]] < unit)
            cursors[s]++;
        if (cursors[s] == sample->count || sample->unit[cursors[s]] != unit)
            return false;
        block[s] = (BlockEntry){sample->value[cursors[s]], s};
    }
    return true;
}

/* Adds each sample's rank, less the middle rank, to `sums`. Returns the sum of their squares. */
static double rank_block(BlockEntry *block, size_t count, double *sums)
{
    qsort(block, count, sizeof *block, compare_entries);
    double squares = 0;
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count &&
               block[end].value - block[first].value <= TIE_TOLERANCE * fabs(block[first].value))
            end++;
        double rank = ((double)(first + end) - (double)count) / 2;
        for (size_t i = first; i < end; i++) {
            sums[block[i].sample] += rank;
            squares += rank * rank;
        }
    }
    return squares;
}

static void run_friedman_test(const TestInput *test_input, TestResult *result)
{
    g_autofree size_t *cursors = g_new0(size_t, test_input->count);
    g_autofree BlockEntry *block = g_new(BlockEntry, test_input->count);
    g_autofree double *sums = g_new0(double, test_input->count);
    double squares = 0, rank_sum_squares = 0;
    for (size_t i = 0; i < test_input->samples[0].count; i++) {
        if (read_block(test_input, test_input->samples[0].unit[i], cursors, block)) {
            squares += rank_block(block, test_input->count, sums);
            result->n++;
        }
    }
    if (result->n < 2)
        return;
    for (size_t s = 0; s < test_input->count; s++) {
        rank_sum_squares += sums[s] * sums[s];
        if (test_input->mean_ranks)
            test_input->mean_ranks[s] = sums[s] / (double)result->n + ((double)test_input->count + 1) / 2;
    }
    result->df = (double)test_input->count - 1;
    result->statistic = squares > 0 ? result->df * rank_sum_squares / squares : 0;
    result->effect = result->statistic / ((double)result->n * result->df);
    result->p = pchisq(result->statistic, result->df, UPPER_TAIL, false);
}

const SignificanceTest test_friedman = {
    .variant = {.name = "friedman", .help = "whether all groups have equal mean ranks within each user"},
    .effect_name = "kendall-w",
    .test_all_samples = run_friedman_test,
};
