#include "tasks/models/neighbours/similarity.h"

#include "tasks/numeric/simd.h"

#include <math.h>

/* Sums over the columns that two rows share, with a from the one row and b from the other. */
typedef double Moments __attribute__((vector_size(4 * sizeof(double))));
typedef double Totals __attribute__((vector_size(2 * sizeof(double))));
enum { SHARED_COUNT, SUM_AB, SUM_AA, SUM_BB };
enum { SUM_A, SUM_B };

typedef struct {
    double sum, square_sum;
} RowStats;

typedef struct {
    SimilarityRow result;
    const Similarity *similarity;
    Moments *moments;
    Totals *totals;      /* for Pearson */
    RowStats *row_stats; /* for similarities of complete rows */
    uint32_t *nonzero_columns;
} Workspace;

static RowStats *sum_rows(const Sparse *matrix)
{
    RowStats *row_stats = g_new0(RowStats, matrix->row_count);
    for (uint32_t row = 0; row < matrix->row_count; row++) {
        for (size_t offset = matrix->start[row]; offset < matrix->start[row + 1]; offset++) {
            row_stats[row].sum += matrix->value[offset];
            row_stats[row].square_sum += matrix->value[offset] * matrix->value[offset];
        }
    }
    return row_stats;
}

SimilarityRow *similarity_row_new(const Similarity *similarity)
{
    uint32_t rows = similarity->rows->row_count;
    bool uses_full_rows =
        similarity->kind == SIMILARITY_KIND_COSINE || similarity->kind == SIMILARITY_KIND_CORRELATION;
    Workspace *buffers = g_new(Workspace, 1);
    *buffers = (Workspace){.result = {.values = g_new0(double, rows), .positive_rows = g_new(uint32_t, rows)},
                           .similarity = similarity,
                           .moments = g_aligned_alloc0(rows, sizeof(Moments), sizeof(Moments)),
                           .totals = g_new0(Totals, rows),
                           .row_stats = uses_full_rows ? sum_rows(similarity->rows) : NULL,
                           .nonzero_columns = g_new(uint32_t, rows)};
    return &buffers->result;
}

void similarity_row_free(SimilarityRow *similarity_row)
{
    Workspace *buffers = (Workspace *)similarity_row;
    g_free(similarity_row->values);
    g_free(similarity_row->positive_rows);
    g_aligned_free(buffers->moments);
    g_free(buffers->totals);
    g_free(buffers->row_stats);
    g_free(buffers->nonzero_columns);
    g_free(buffers);
}

SIMD_CLONED static void sum_shared_columns(const Workspace *buffers, uint32_t row)
{
    const Sparse *rows = buffers->similarity->rows, *columns = buffers->similarity->columns;
    const uint32_t *others = columns->column;
    const double *values = columns->value;
    Moments *moments = buffers->moments;
    Totals *totals = buffers->similarity->kind == SIMILARITY_KIND_PEARSON ? buffers->totals : NULL;
    for (size_t offset = rows->start[row]; offset < rows->start[row + 1]; offset++) {
        size_t first = columns->start[rows->column[offset]], end = columns->start[rows->column[offset] + 1];
        double a = rows->value[offset];
        const Moments constant = {1, 0, a * a, 0}, linear = {0, a, 0, 0}, square = {0, 0, 0, 1};
        for (size_t other_offset = first; other_offset < end; other_offset++)
            moments[others[other_offset]] +=
                constant + values[other_offset] * (linear + values[other_offset] * square);
        for (size_t other_offset = first; totals && other_offset < end; other_offset++)
            totals[others[other_offset]] += (Totals){a, values[other_offset]};
    }
}

static double divide_or_zero(double dividend, double divisor)
{
    return divisor > 0 ? dividend / divisor : 0;
}

/* Returns `n` times the sum of squared deviations, or 0 if that is within rounding error of 0. */
static double compute_scatter(double n, RowStats values)
{
    double result = n * values.square_sum - values.sum * values.sum;
    return result > 1e-12 * n * values.square_sum ? result : 0;
}

static double compute_correlation(double n, double ab, RowStats a, RowStats b)
{
    return divide_or_zero(n * ab - a.sum * b.sum, sqrt(compute_scatter(n, a) * compute_scatter(n, b)));
}

static double compute_similarity(const Workspace *buffers, uint32_t row, uint32_t other)
{
    const Similarity *similarity = buffers->similarity;
    const double *sums = (const double *)&buffers->moments[other];
    double n = sums[SHARED_COUNT], ab = sums[SUM_AB], aa = sums[SUM_AA], bb = sums[SUM_BB];
    switch (similarity->kind) {
    case SIMILARITY_KIND_MSD:
        return 1 / ((aa + bb - 2 * ab) / n + 1);
    case SIMILARITY_KIND_PEARSON:
        return compute_correlation(n, ab, (RowStats){buffers->totals[other][SUM_A], aa},
                                   (RowStats){buffers->totals[other][SUM_B], bb});
    case SIMILARITY_KIND_CORRELATION:
        return compute_correlation(similarity->rows->column_count, ab, buffers->row_stats[row],
                                   buffers->row_stats[other]);
    case SIMILARITY_KIND_COSINE:
        return divide_or_zero(
            ab, sqrt(buffers->row_stats[row].square_sum * buffers->row_stats[other].square_sum));
    case SIMILARITY_KIND_JACCARD:
        return n / (sparse_get_row_length(similarity->rows, row) +
                    sparse_get_row_length(similarity->rows, other) - n);
    default:
        return divide_or_zero(ab, sqrt(aa * bb));
    }
}

void similarity_row_compute(SimilarityRow *similarity_row, uint32_t row)
{
    Workspace *buffers = (Workspace *)similarity_row;
    const Similarity *similarity = buffers->similarity;
    while (similarity_row->count > 0)
        similarity_row->values[similarity_row->positive_rows[--similarity_row->count]] = 0;
    sum_shared_columns(buffers, row);
    uint32_t nonzero_count =
        sparse_list_product_columns(similarity->rows, row, similarity->columns, buffers->nonzero_columns);
    for (uint32_t n = 0; n < nonzero_count; n++) {
        uint32_t other = buffers->nonzero_columns[n];
        double shared_count = buffers->moments[other][SHARED_COUNT];
        if (shared_count >= similarity->min_shared && other != row) {
            double support = shared_count - (similarity->kind == SIMILARITY_KIND_RESIDUAL);
            double value = compute_similarity(buffers, row, other) *
                           divide_or_zero(support, support + similarity->shrink);
            similarity_row->values[other] = MAX(value, 0);
            similarity_row->positive_rows[similarity_row->count] = other;
            similarity_row->count += value > 0;
        }
        buffers->moments[other] = (Moments){0};
        if (similarity->kind == SIMILARITY_KIND_PEARSON)
            buffers->totals[other] = (Totals){0};
    }
}

/* The cosine of complete rows needs only their dot product and, for `shrink` and `min_shared`, the number of
 * shared columns. It is the default for lists, so it has its own loops, which give the same values. */
typedef struct {
    SimilarityRow *general; /* NULL for that cosine */
    double *dots, *shared_counts, *square_sums;
    uint32_t *candidates;
    double *scores; /* of the candidates, followed by two buffers of as many */
} NearestWorkspace;

static void *nearest_workspace_new(const void *context)
{
    const Similarity *similarity = context;
    size_t row_count = similarity->rows->row_count;
    NearestWorkspace *buffers = g_new0(NearestWorkspace, 1);
    buffers->scores = g_new(double, 3 * row_count);
    if (similarity->kind != SIMILARITY_KIND_COSINE) {
        buffers->general = similarity_row_new(similarity);
        return buffers;
    }
    g_autofree RowStats *row_stats = sum_rows(similarity->rows);
    buffers->square_sums = g_new(double, row_count);
    for (size_t row = 0; row < row_count; row++)
        buffers->square_sums[row] = row_stats[row].square_sum > 0 ? row_stats[row].square_sum : 1;
    buffers->dots = g_new0(double, row_count);
    buffers->shared_counts =
        similarity->shrink > 0 || similarity->min_shared > 1 ? g_new0(double, row_count) : NULL;
    buffers->candidates = g_new(uint32_t, row_count + 1);
    return buffers;
}

static void nearest_workspace_free(void *workspace)
{
    NearestWorkspace *buffers = workspace;
    g_clear_pointer(&buffers->general, similarity_row_free);
    g_free(buffers->dots);
    g_free(buffers->shared_counts);
    g_free(buffers->square_sums);
    g_free(buffers->candidates);
    g_free(buffers->scores);
    g_free(buffers);
}

static void sum_dots_and_counts(const Similarity *similarity, const NearestWorkspace *buffers, uint32_t row)
{
    const Sparse *rows = similarity->rows, *columns = similarity->columns;
    for (size_t offset = rows->start[row]; offset < rows->start[row + 1]; offset++) {
        double value = rows->value[offset];
        for (size_t other_offset = columns->start[rows->column[offset]],
                    end = columns->start[rows->column[offset] + 1];
             other_offset < end; other_offset++) {
            buffers->dots[columns->column[other_offset]] += value * columns->value[other_offset];
            buffers->shared_counts[columns->column[other_offset]]++;
        }
    }
}

/* Sets `candidates` and `scores` to the positive cosines of `row`, and returns their count. */
SIMD_CLONED static uint32_t list_cosines(const Similarity *similarity, const NearestWorkspace *buffers,
                                         uint32_t row)
{
    double *dots = buffers->dots, *shared_counts = buffers->shared_counts;
    if (shared_counts)
        sum_dots_and_counts(similarity, buffers, row);
    else
        sparse_add_product_row(similarity->rows, row, similarity->columns, dots);
    dots[row] = 0;
    uint32_t *candidates = buffers->candidates, count = 0,
             listed_count =
                 sparse_list_product_columns(similarity->rows, row, similarity->columns, candidates);
    double *scores = buffers->scores, *norms = scores + similarity->rows->row_count,
           *counts = norms + similarity->rows->row_count;
    for (uint32_t n = 0; n < listed_count; n++) {
        uint32_t other = candidates[count] = candidates[n];
        bool is_candidate = (scores[count] = dots[other]) > 0;
        norms[count] = buffers->square_sums[other];
        dots[other] = 0;
        if (shared_counts) {
            is_candidate &= (counts[count] = shared_counts[other]) >= similarity->min_shared;
            shared_counts[other] = 0;
        }
        count += is_candidate;
    }
    double square_sum = buffers->square_sums[row], shrink = similarity->shrink;
    for (size_t n = 0; n < count; n++)
        scores[n] /= sqrt(square_sum * norms[n]);
    for (size_t n = 0; shrink > 0 && n < count; n++)
        scores[n] *= counts[n] / (counts[n] + shrink);
    return count;
}

static void collect_nearest_rows(const void *similarity, void *workspace, uint32_t row, TopK *top_k)
{
    const NearestWorkspace *buffers = workspace;
    if (!buffers->general) {
        uint32_t count = list_cosines(similarity, buffers, row);
        top_k_add_candidates(top_k, buffers->scores, buffers->candidates, count, buffers->scores + count);
        return;
    }
    const SimilarityRow *general = buffers->general;
    similarity_row_compute(buffers->general, row);
    for (uint32_t n = 0; n < general->count; n++)
        buffers->scores[n] = general->values[general->positive_rows[n]];
    top_k_add_candidates(top_k, buffers->scores, general->positive_rows, general->count,
                         buffers->scores + general->count);
}

Sparse *similarity_find_nearest_rows(const Similarity *similarity, uint32_t count)
{
    return sparse_build_top_k(&(SparseBuilder){.row_count = similarity->rows->row_count,
                                               .column_count = similarity->rows->row_count,
                                               .max_row_length = count,
                                               .context = similarity,
                                               .workspace_new = nearest_workspace_new,
                                               .workspace_free = nearest_workspace_free,
                                               .collect_row = collect_nearest_rows});
}
