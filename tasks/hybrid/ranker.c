#include "tasks/hybrid/ranker.h"

#include "tasks/hybrid/ranker_kernel.h"
#include "tasks/numeric/top_k.h"

#include <math.h>

/* A chunk's scores stay in the first-level cache between the two passes over them. */
enum { CHUNK_ROWS = 128 };
#define SCORE_RANGE 0x1p30

struct Ranker {
    const FeatureTable *table;
    const RankerKernel *kernel;
    size_t top_n, max_user_rows;
    PrunedRows pruned;
    double *score_bounds; /* each feature's maximum contribution to a score */
    uint32_t partition_start[RANKER_PARTITION_COUNT + 1];
};

Ranker *ranker_new(const FeatureTable *table, const RankerOptions *options)
{
    Ranker *ranker = g_new(Ranker, 1);
    *ranker =
        (Ranker){table, ranker_select_kernel(options->vectors),
                 .pruned = pruned_rows_from_table(table, options->signed_weights ? SIZE_MAX : options->top_n),
                 .score_bounds = g_new0(double, table->feature_count)};
    const PrunedRows *pruned = &ranker->pruned;
    /* A feature that is left out of the fast sum still adds to the rounding of the exact one, in proportion
     * to the two precisions. */
    for (size_t i = 0; i < table->feature_count; i++)
        ranker->score_bounds[i] = pruned->max_magnitude[i] * 0x1p-28;
    for (size_t i = 0; i < pruned->column_count; i++)
        ranker->score_bounds[pruned->columns[i]] = pruned->max_magnitude[pruned->columns[i]];
    for (uint32_t group = 0; group < table->group_count; group++)
        ranker->max_user_rows = MAX(ranker->max_user_rows, pruned->start[group + 1] - pruned->start[group]);
    ranker->top_n = MIN(options->top_n, ranker->max_user_rows);
    for (uint32_t partition = 1, group = 0; partition <= RANKER_PARTITION_COUNT; partition++) {
        while (pruned->start[group] < pruned->start[table->group_count] * partition / RANKER_PARTITION_COUNT)
            group++;
        ranker->partition_start[partition] = group;
    }
    return ranker;
}

void ranker_free(Ranker *ranker)
{
    if (!ranker)
        return;
    pruned_rows_clear(&ranker->pruned);
    g_free(ranker->score_bounds);
    g_free(ranker);
}

const PrunedRows *ranker_get_pruned_rows(const Ranker *ranker)
{
    return &ranker->pruned;
}

/* Per-thread state of ranker_rank_batch(). */
typedef struct {
    const Ranker *ranker;
    const double *weights;
    size_t count;
    const float *packed;
    RankedListsCallback *callback;
    void *data;
    int32_t *scores, *keys, *top, *is_ambiguous;
    ScoredId *exact_entries;
} RankingPass;

/* Reranks in double precision the rows that are within `margin` of the list's last key. */
static void rank_list_exactly(const RankingPass *pass, const Selection *selection, const RankedLists *lists,
                              size_t lane)
{
    const FeatureTable *table = pass->ranker->table;
    const int32_t *scores = selection->scores + lane, *keys = selection->keys + lane;
    const double *weights = pass->weights + (lists->first + lane) * table->feature_count;
    int32_t min_key = keys[(lists->length - 1) * lists->stride] - selection->margin;
    const uint32_t *rows = pass->ranker->pruned.rows + pass->ranker->pruned.start[lists->group];
    TopK best = {pass->exact_entries, 0, (uint32_t)lists->length};
    for (uint32_t row = 0; row < selection->rows; row++)
        if ((scores[row * lists->stride] | selection->row_mask) >= min_key)
            top_k_add_candidate(&best, feature_table_score_row(table, rows[row], weights), row);
    top_k_sort(&best);
    for (size_t rank = 0; rank < lists->length; rank++)
        selection->top[rank * lists->stride + lane] = (int32_t)best.entries[rank].id;
}

static void rank_user(const RankingPass *pass, const Tile *tile, size_t offset, RankedLists *lists)
{
    const Ranker *ranker = pass->ranker;
    uint32_t rows = (uint32_t)(ranker->pruned.start[lists->group + 1] - ranker->pruned.start[lists->group]);
    lists->length = MIN(rows, ranker->top_n);
    if (rows == 0)
        return;
    /* A sum of n products of rounded weights is off by less than (n + 2) * 2^-24 of SCORE_RANGE; two scores
     * may be off in opposite directions, and their low bits are lost to the row. */
    int32_t row_mask = (int32_t)((1U << g_bit_storage(rows - 1)) - 1);
    int32_t margin = 2 * 64 * ((int32_t)ranker->table->feature_count + 3) + 2 * row_mask;
    Selection selection = {tile->scores + offset * lists->stride,
                           tile->vectors,
                           rows,
                           lists->length,
                           row_mask,
                           margin,
                           pass->keys,
                           pass->top,
                           pass->is_ambiguous};
    if (!ranker->kernel->select(&selection))
        return;
    for (size_t lane = 0; lane < lists->count; lane++)
        if (pass->is_ambiguous[lane])
            rank_list_exactly(pass, &selection, lists, lane);
}

static void rank_chunk(const RankingPass *pass, size_t partition, uint32_t first, uint32_t end)
{
    const Ranker *ranker = pass->ranker;
    const size_t *start = ranker->pruned.start;
    Tile tile = {ranker->table, &ranker->pruned, pass->packed, 0, pass->scores};
    size_t lanes = ranker->kernel->lanes, stride = ranker->kernel->stride;
    for (RankedLists lists = {.rows = pass->top, .stride = stride}; lists.first < pass->count;
         lists.first += stride) {
        lists.count = MIN(stride, pass->count - lists.first);
        tile.vectors = (lists.count + lanes - 1) / lanes;
        ranker->kernel->score(&tile, start[first], start[end]);
        for (lists.group = first; lists.group < end; lists.group++) {
            rank_user(pass, &tile, start[lists.group] - start[first], &lists);
            pass->callback(&lists, partition, pass->data);
        }
        tile.weights += ranker->pruned.column_count * stride;
    }
}

static void rank_partition(const RankingPass *pass, size_t partition)
{
    const size_t *start = pass->ranker->pruned.start;
    uint32_t last = pass->ranker->partition_start[partition + 1];
    for (uint32_t first = pass->ranker->partition_start[partition], end = first; first < last; first = end) {
        end++;
        while (end < last && start[end + 1] - start[first] <= CHUNK_ROWS)
            end++;
        rank_chunk(pass, partition, first, end);
    }
}

static void *allocate_rows(const Ranker *ranker, size_t rows)
{
    return g_aligned_alloc(MAX(rows, 1), ranker->kernel->stride * sizeof(float), 64);
}

/* Unused lanes repeat the last weighting, because zero weights would make every score a tie. */
static float *pack_weights(const Ranker *ranker, const double *weights, size_t count)
{
    size_t stride = ranker->kernel->stride;
    size_t tiles = (count + stride - 1) / stride, width = ranker->table->feature_count;
    float *packed = allocate_rows(ranker, tiles * ranker->pruned.column_count);
    for (size_t lane = 0; lane < tiles * stride; lane++) {
        const double *lane_weights = weights + MIN(lane, count - 1) * width;
        double score_bound = 0;
        for (size_t i = 0; i < width; i++)
            score_bound += fabs(lane_weights[i]) * ranker->score_bounds[i];
        float *out = packed + lane / stride * ranker->pruned.column_count * stride + lane % stride;
        bool is_scalable = score_bound > 1e-25;
        for (size_t i = 0; i < ranker->pruned.column_count; i++)
            out[i * stride] =
                is_scalable ? (float)(lane_weights[ranker->pruned.columns[i]] * (SCORE_RANGE / score_bound))
                            : 0;
    }
    return packed;
}

void ranker_rank_batch(const Ranker *ranker, const double *weights, size_t count,
                       RankedListsCallback *callback, void *data)
{
    float *packed = pack_weights(ranker, weights, count);
#pragma omp parallel
    {
        RankingPass pass = {ranker,
                            weights,
                            count,
                            packed,
                            callback,
                            data,
                            .scores =
                                allocate_rows(ranker, MAX(ranker->max_user_rows, CHUNK_ROWS) + ROW_BLOCK),
                            .keys = allocate_rows(ranker, ranker->top_n + 1),
                            .top = allocate_rows(ranker, ranker->top_n),
                            .is_ambiguous = allocate_rows(ranker, 1),
                            .exact_entries = g_new(ScoredId, ranker->top_n)};
#pragma omp for schedule(dynamic) nowait
        for (size_t partition = 0; partition < RANKER_PARTITION_COUNT; partition++)
            rank_partition(&pass, partition);
        g_aligned_free(pass.scores);
        g_aligned_free(pass.keys);
        g_aligned_free(pass.top);
        g_aligned_free(pass.is_ambiguous);
        g_free(pass.exact_entries);
    }
    g_aligned_free(packed);
}
