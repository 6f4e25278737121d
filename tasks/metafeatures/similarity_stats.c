/* Each SIMD lane is one document. A batch of documents is scattered into a dense array indexed by term and
 * compared with every other document, so the summation order is independent of CPU and thread count. */
#include "tasks/metafeatures/similarity_stats.h"

#include "tasks/numeric/simd.h"

#include <math.h>

typedef double DoubleVector __attribute__((vector_size(32), aligned(8)));
typedef int64_t Mask __attribute__((vector_size(32)));
enum { HALF_LANE_COUNT = SIMD_LANE_COUNT / 2 };

typedef struct {
    DoubleVector weight[2];
    SimdVector present;
} Term;

/* The similarities between a batch and one other document. */
typedef struct {
    double values[SIMILARITY_COUNT][SIMD_LANE_COUNT];
} Comparison;

typedef struct {
    const Sparse *documents;
    const uint32_t *entities;
    size_t count;
    const double *squares; /* squared norm of each document */
    double threshold;
} Corpus;

static void scatter_batch(const Corpus *corpus, size_t first, Term *terms, float present)
{
    const Sparse *documents = corpus->documents;
    for (size_t lane = 0; lane < SIMD_LANE_COUNT && first + lane < corpus->count; lane++) {
        uint32_t row = corpus->entities[first + lane];
        for (size_t i = documents->start[row]; i < documents->start[row + 1]; i++) {
            terms[documents->column[i]].weight[lane / HALF_LANE_COUNT][lane % HALF_LANE_COUNT] =
                present * documents->value[i];
            terms[documents->column[i]].present[lane] = present;
        }
    }
}

/* Returns at least 1, to avoid 0 / 0: an empty document shares no term, so its similarities are 0 anyway. */
static double count_terms(const Corpus *corpus, size_t entity)
{
    const size_t *start = corpus->documents->start + corpus->entities[entity];
    return (double)MAX(start[1] - start[0], 1);
}

SIMD_CLONED static void compare_batch(const Corpus *corpus, size_t first, const Term *terms,
                                      Comparison *comparisons)
{
    const Sparse *documents = corpus->documents;
    double sizes[SIMD_LANE_COUNT], squares[SIMD_LANE_COUNT];
    for (size_t lane = 0; lane < SIMD_LANE_COUNT; lane++) {
        sizes[lane] = count_terms(corpus, MIN(first + lane, corpus->count - 1));
        squares[lane] = corpus->squares[MIN(first + lane, corpus->count - 1)];
    }
    for (size_t other = 0; other < corpus->count; other++) {
        DoubleVector low = {0}, high = {0};
        SimdVector shared = {0};
        for (size_t i = documents->start[corpus->entities[other]],
                    end = documents->start[corpus->entities[other] + 1];
             i < end; i++) {
            const Term *term = &terms[documents->column[i]];
            low += term->weight[0] * documents->value[i];
            high += term->weight[1] * documents->value[i];
            shared += term->present;
        }
        double dots[SIMD_LANE_COUNT], shared_counts[SIMD_LANE_COUNT], size = count_terms(corpus, other),
                                                                      square = corpus->squares[other];
        *(DoubleVector *)dots = low, *(DoubleVector *)(dots + HALF_LANE_COUNT) = high;
        for (int lane = 0; lane < SIMD_LANE_COUNT; lane++)
            shared_counts[lane] = shared[lane];
        Comparison *result = &comparisons[other];
#pragma omp simd
        for (int lane = 0; lane < SIMD_LANE_COUNT; lane++) {
            result->values[SIMILARITY_COSINE][lane] = dots[lane] / sqrt(squares[lane] * square);
            result->values[SIMILARITY_DICE][lane] = 2 * shared_counts[lane] / (sizes[lane] + size);
            result->values[SIMILARITY_JACCARD][lane] =
                shared_counts[lane] / (sizes[lane] + size - shared_counts[lane]);
        }
    }
}

#define APPLY_MASK(mask, values) ((DoubleVector)((mask) & (Mask)(values)))

/* Summarises HALF_LANE_COUNT lanes, starting at `lane`. A document's similarity to itself is NaN, so it is
 * neither above nor below the threshold. */
SIMD_CLONED static void summarise_lanes(const Corpus *corpus, const Comparison *comparisons, Similarity kind,
                                        size_t lane, DoubleVector result[STATISTIC_COUNT])
{
    DoubleVector ones = {1, 1, 1, 1}, threshold = ones * corpus->threshold;
    DoubleVector above = {0}, below = {0}, sum_above = {0}, sum_below = {0}, squares_above = {0},
                 squares_below = {0};
    for (size_t other = 0; other < corpus->count; other++) {
        DoubleVector values = *(const DoubleVector *)&comparisons[other].values[kind][lane];
        above += APPLY_MASK(values >= threshold, ones), sum_above += APPLY_MASK(values >= threshold, values);
        below += APPLY_MASK(values < threshold, ones), sum_below += APPLY_MASK(values < threshold, values);
    }
    result[MEAN_OF_ALL] = (sum_above + sum_below) / (double)MAX(corpus->count - 1, 1);
    above += APPLY_MASK(above < ones, ones), below += APPLY_MASK(below < ones, ones);
    DoubleVector mean_above = result[MEAN_ABOVE] = sum_above / above,
                 mean_below = result[MEAN_BELOW] = sum_below / below;
    for (size_t other = 0; other < corpus->count; other++) {
        DoubleVector values = *(const DoubleVector *)&comparisons[other].values[kind][lane];
        squares_above += APPLY_MASK(values >= threshold, (values - mean_above) * (values - mean_above));
        squares_below += APPLY_MASK(values < threshold, (values - mean_below) * (values - mean_below));
    }
    for (int i = 0; i < HALF_LANE_COUNT; i++) {
        result[SD_ABOVE][i] = sqrt(squares_above[i] / above[i]);
        result[SD_BELOW][i] = sqrt(squares_below[i] / below[i]);
    }
}

static void summarise_batch(const Corpus *corpus, size_t first, Comparison *comparisons,
                            SimilarityStats *stats)
{
    size_t lanes = MIN(SIMD_LANE_COUNT, corpus->count - first);
    for (Similarity kind = 0; kind < SIMILARITY_COUNT; kind++) {
        for (size_t lane = 0; lane < lanes; lane++)
            comparisons[first + lane].values[kind][lane] = NAN;
        DoubleVector halves[2][STATISTIC_COUNT];
        summarise_lanes(corpus, comparisons, kind, 0, halves[0]);
        summarise_lanes(corpus, comparisons, kind, HALF_LANE_COUNT, halves[1]);
        for (size_t lane = 0; lane < lanes; lane++)
            for (Statistic statistic = 0; statistic < STATISTIC_COUNT; statistic++)
                stats[corpus->entities[first + lane]].values[kind][statistic] =
                    halves[lane / HALF_LANE_COUNT][statistic][lane % HALF_LANE_COUNT];
    }
}

SimilarityStats *similarity_stats_compute(const Sparse *documents, const uint32_t *entities, size_t count,
                                          double threshold)
{
    g_autofree double *squares = g_new(double, count + 1);
    for (size_t i = 0; i < count; i++) {
        double square = vectors_compute_dot_product(documents, entities[i], documents, entities[i]);
        squares[i] = square > 0 ? square : 1;
    }
    Corpus corpus = {documents, entities, count, squares, threshold};
    SimilarityStats *stats = g_new0(SimilarityStats, documents->row_count);
#pragma omp parallel
    {
        Term *terms = g_aligned_alloc0(documents->column_count, sizeof(Term), sizeof(DoubleVector));
        Comparison *comparisons = g_aligned_alloc(count, sizeof(Comparison), sizeof(DoubleVector));
#pragma omp for schedule(dynamic)
        for (size_t first = 0; first < count; first += SIMD_LANE_COUNT) {
            scatter_batch(&corpus, first, terms, 1);
            compare_batch(&corpus, first, terms, comparisons);
            scatter_batch(&corpus, first, terms, 0);
            summarise_batch(&corpus, first, comparisons, stats);
        }
        g_aligned_free(terms);
        g_aligned_free(comparisons);
    }
    return stats;
}
