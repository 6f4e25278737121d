/* The signed-rank test (Wilcoxon, 1945; Pratt, 1959), with the rank-biserial correlation (Kerby, 2014). */
#include "tasks/numeric/sorting.h"
#include "tasks/stats/distributions.h"
#include "tasks/stats/significance.h"

#include <string.h>

enum { DEFAULT_MAX_EXACT_COUNT = 50 };

/* The bits of the magnitude, then the sign bit, so that keys sort by magnitude. */
static uint64_t encode_sort_key(double difference)
{
    uint64_t bits = 0;
    memcpy(&bits, &difference, sizeof bits);
    return bits << 1 | bits >> 63;
}

static double decode_magnitude(uint64_t key)
{
    double magnitude = 0;
    key >>= 1;
    memcpy(&magnitude, &key, sizeof magnitude);
    return magnitude;
}

/* Returns the probability that random signs give a sum of at most `sum`. Twice a rank is an integer, even
 * with ties. */
static double compute_exact_tail(const double *ranks, size_t count, double sum)
{
    size_t limit = (size_t)(2 * sum);
    g_autofree double *probabilities = g_new0(double, limit + 1);
    probabilities[0] = 1;
    for (size_t i = 0; i < count; i++) {
        size_t step = (size_t)(2 * ranks[i]);
        for (size_t total = limit + 1; total-- > 0;)
            probabilities[total] =
                (probabilities[total] + (total >= step ? probabilities[total - step] : 0)) / 2;
    }
    double tail = 0;
    for (size_t total = 0; total <= limit; total++)
        tail += probabilities[total];
    return tail;
}

static void run_wilcoxon_test(double *differences, size_t count, const TestOptions *options,
                              TestResult *result)
{
    g_autofree uint64_t *keys = g_new(uint64_t, count);
    size_t nonzero_count = 0;
    for (size_t i = 0; i < count; i++) {
        keys[nonzero_count] = encode_sort_key(differences[i]);
        nonzero_count += differences[i] != 0;
    }
    sort_keys(keys, nonzero_count);
    double *ranks = differences, skipped = options->rank_zeros ? (double)(count - nonzero_count) : 0;
    double total = 0, negative = 0, squares = 0;
    for (size_t first = 0, end = 0; first < nonzero_count; first = end) {
        double tie_limit = decode_magnitude(keys[first]) * (1 + TIE_TOLERANCE);
        while (end < nonzero_count && decode_magnitude(keys[end]) <= tie_limit)
            end++;
        double rank = skipped + (double)(first + 1 + end) / 2;
        for (size_t i = first; i < end; i++) {
            ranks[i] = rank;
            total += rank;
            negative += (double)(keys[i] & 1) * rank;
            squares += rank * rank;
        }
    }
    double positive = total - negative;
    result->statistic = MIN(positive, negative);
    result->effect = nonzero_count ? (positive - negative) / total : 0;
    result->effect_sign = (positive > negative) - (positive < negative);
    size_t ranked_count = options->rank_zeros ? count : nonzero_count;
    size_t max_exact_count = options->wilcoxon == WILCOXON_EXACT  ? WILCOXON_MAX_EXACT
                             : options->wilcoxon == WILCOXON_AUTO ? DEFAULT_MAX_EXACT_COUNT
                                                                  : 0;
    if (nonzero_count == 0 || ranked_count <= max_exact_count) {
        result->p = fmin(1, 2 * compute_exact_tail(ranks, nonzero_count, result->statistic));
        return;
    }
    double distance = fmax(total / 2 - result->statistic - (options->continuity ? 0.5 : 0), 0);
    result->p = 2 * pnorm(distance, 0, sqrt(squares / 4), UPPER_TAIL, false);
}

const SignificanceTest test_wilcoxon = {
    .variant = {.name = "wilcoxon",
                .help = "whether the differences of two groups are symmetric about 0, by rank"},
    .effect_name = "rank-biserial",
    .test_differences = run_wilcoxon_test,
};
