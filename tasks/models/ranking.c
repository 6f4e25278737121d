#include "tasks/models/ranking.h"

#include "tasks/data/tie_break.h"
#include "tasks/models/scoring.h"
#include "tasks/numeric/dense.h"
#include "tasks/numeric/simd.h"

#include <float.h>
#include <math.h>
#include <omp.h>
#include <string.h>

/* Rounds `scores` to single precision. Returns false if any is then not finite. */
SIMD_CLONED static bool round_scores(double *scores, size_t count)
{
    int is_finite = 1;
    for (size_t n = 0; n < count; n++) {
        float rounded = (float)scores[n];
        is_finite &= fabsf(rounded) <= FLT_MAX;
        scores[n] = rounded;
    }
    return is_finite;
}

/* Sets the scores of training pairs to NaN. query->others must be sorted. */
static void mask_seen_scores(const FittedModel *fitted, const Query *query)
{
    const Sparse *seen = fitted->by_item ? fitted->training->by_item : fitted->training->by_user;
    bool has_all_columns = query->count == seen->column_count;
    uint32_t n = 0;
    for (size_t offset = seen->start[query->subject]; offset < seen->start[query->subject + 1]; offset++) {
        if (has_all_columns)
            n = seen->column[offset];
        while (n < query->count && query->others[n] < seen->column[offset])
            n++;
        if (n < query->count && query->others[n] == seen->column[offset])
            query->scores[n] = NAN;
    }
}

typedef struct {
    const uint32_t *ids; /* ascending */
    uint32_t count;
} IdSpan;

/* Scores a batch of `subjects`, starting at `first`, with all `others`. Writes a row of `scores` per subject.
 */
static bool score_batch(const FittedModel *fitted, void *workspace, IdSpan subjects, uint32_t first,
                        IdSpan others, double *scores)
{
    Query queries[QUERY_BATCH_SIZE];
    uint32_t count = MIN(QUERY_BATCH_SIZE, subjects.count - first);
    for (uint32_t n = 0; n < count; n++)
        queries[n] =
            (Query){subjects.ids[first + n], others.count, others.ids, scores + (size_t)n * others.count};
    if (fitted->ops->score_batch)
        fitted->ops->score_batch(fitted, workspace, queries, count);
    bool is_finite = true;
    for (uint32_t n = 0; n < count; n++) {
        if (!fitted->ops->score_batch)
            fitted->ops->score(fitted, workspace, &queries[n]);
        is_finite &= round_scores(queries[n].scores, others.count);
        mask_seen_scores(fitted, &queries[n]);
    }
    return is_finite;
}

/* The low mantissa bits of a score that was rounded to single precision are zero, and can store a tie-break
 * key. */
enum { TIE_BREAK_BITS = DBL_MANT_DIG - FLT_MANT_DIG };

static double replace_low_bits(double score, uint64_t low_bits)
{
    uint64_t bits = 0;
    memcpy(&bits, &score, sizeof bits);
    bits = bits >> TIE_BREAK_BITS << TIE_BREAK_BITS | low_bits;
    memcpy(&score, &bits, sizeof bits);
    return score;
}

/* A smaller key produces a greater result. The order of distinct scores is preserved. */
static double embed_tie_break_key(double score, uint64_t tie_break_key)
{
    return replace_low_bits(score + 0.0,
                            (score < 0 ? tie_break_key : ~tie_break_key) >> (64 - TIE_BREAK_BITS));
}

typedef struct {
    TopK *by_user; /* by user */
    const TieBreakKeys *tie_break_keys;
} RankingState;

enum { SKIP_LENGTH = 16 };

SIMD_INLINE bool has_score_at_least(const double *scores, double min_score)
{
    typedef double Scores __attribute__((vector_size(32), aligned(sizeof(double)), may_alias));
    const Scores *vectors = (const Scores *)scores;
    __auto_type mask = ((vectors[0] >= min_score) | (vectors[1] >= min_score)) |
                       ((vectors[2] >= min_score) | (vectors[3] >= min_score));
    return (mask[0] | mask[1]) | (mask[2] | mask[3]);
}

SIMD_CLONED static void add_candidate_items(RankingState lists, uint32_t user, uint32_t first, uint32_t end,
                                            const double *scores, size_t stride)
{
    TopK *list = &lists.by_user[user];
    double min_score = list->count < list->capacity ? -INFINITY : replace_low_bits(list->entries[0].score, 0);
    for (uint32_t start = first; start < end; start += SKIP_LENGTH) {
        if (stride == 1 && end - start >= SKIP_LENGTH &&
            !has_score_at_least(scores + (start - first), min_score))
            continue;
        for (uint32_t item = start; item < MIN(start + SKIP_LENGTH, end); item++) {
            double score = scores[(item - first) * stride];
            if (!(score >= min_score)) /* also for the NaN of a seen item */
                continue;
            top_k_add_candidate(
                list, embed_tie_break_key(score, tie_break_compute_key(lists.tie_break_keys, user, item)),
                item);
            if (list->count == list->capacity)
                min_score = replace_low_bits(list->entries[0].score, 0);
        }
    }
}

static void finish_list(TopK *list)
{
    top_k_sort(list);
    for (ScoredId *entry = list->entries; entry < list->entries + list->count; entry++)
        entry->score = replace_low_bits(entry->score, 0);
}

static bool rank_by_user(const FittedModel *fitted, IdSpan users, IdSpan items, RankingState lists)
{
    bool finite = true;
#pragma omp parallel reduction(&& : finite)
    {
        void *workspace = fitted_model_workspace_new(fitted);
        double *scores = g_new(double, (size_t)QUERY_BATCH_SIZE *items.count);
#pragma omp for schedule(dynamic)
        for (uint32_t first = 0; first < users.count; first += QUERY_BATCH_SIZE) {
            finite &= score_batch(fitted, workspace, users, first, items, scores);
            for (uint32_t n = 0; n < QUERY_BATCH_SIZE && first + n < users.count; n++)
                add_candidate_items(lists, users.ids[first + n], 0, items.count,
                                    scores + (size_t)n * items.count, 1);
        }
        g_free(scores);
        fitted_model_workspace_free(fitted, workspace);
    }
    return finite;
}

/* Scores each chunk of items in parallel, then adds the chunk to the users' lists in parallel. */
static bool rank_by_item(const FittedModel *fitted, IdSpan users, IdSpan items, RankingState lists)
{
    uint32_t chunk_size = MIN(4 * QUERY_BATCH_SIZE * (uint32_t)omp_get_max_threads(), items.count);
    g_autofree double *scores = g_new(double, (size_t)chunk_size *users.count);
    bool finite = true;
#pragma omp parallel reduction(&& : finite)
    {
        void *workspace = fitted_model_workspace_new(fitted);
        for (uint32_t start = 0; start < items.count; start += chunk_size) {
            uint32_t end = MIN(start + chunk_size, items.count);
#pragma omp for schedule(dynamic)
            for (uint32_t first = start; first < end; first += QUERY_BATCH_SIZE)
                finite &= score_batch(fitted, workspace, items, first, users,
                                      scores + (size_t)(first - start) * users.count);
#pragma omp for schedule(static)
            for (uint32_t n = 0; n < users.count; n++)
                add_candidate_items(lists, users.ids[n], start, end, scores + n, users.count);
        }
        fitted_model_workspace_free(fitted, workspace);
    }
    return finite;
}

/* Sorts the items once; each user's list is the first items that the user has not rated. */
static void rank_non_personalized(const FittedModel *fitted, IdSpan users, IdSpan items, TopK *user_lists)
{
    g_autofree double *scores = g_new0(double, items.count);
    void *workspace = fitted_model_workspace_new(fitted);
    fitted->ops->score(fitted, workspace, &(Query){users.ids[0], items.count, items.ids, scores});
    fitted_model_workspace_free(fitted, workspace);
    g_autofree ScoredId *entries = g_new(ScoredId, items.count);
    TopK order = {entries, 0, items.count};
    for (uint32_t item = 0; item < items.count; item++)
        top_k_add_candidate(&order, (float)scores[item], item);
    top_k_sort(&order);
#pragma omp parallel for schedule(dynamic, 256)
    for (uint32_t n = 0; n < users.count; n++) {
        TopK *list = &user_lists[users.ids[n]];
        for (uint32_t position = 0; position < order.count && list->count < list->capacity; position++)
            if (!sparse_has_entry(fitted->training->by_user, users.ids[n], entries[position].id))
                list->entries[list->count++] = entries[position];
    }
}

static bool rank_warm_users(const FittedModel *fitted, IdSpan users, uint64_t seed, TopK *user_lists)
{
    uint32_t count = fitted->training->item_count;
    g_autofree uint32_t *catalogue = g_new(uint32_t, count);
    for (uint32_t item = 0; item < count; item++)
        catalogue[item] = item;
    if (fitted->is_non_personalized) {
        rank_non_personalized(fitted, users, (IdSpan){catalogue, count}, user_lists);
        return true;
    }
    g_auto(TieBreakKeys) tie_break_keys =
        tie_break_keys_new(fitted->training->users, fitted->training->items, seed);
    RankingState lists = {user_lists, &tie_break_keys};
    bool is_finite =
        (fitted->by_item ? rank_by_item : rank_by_user)(fitted, users, (IdSpan){catalogue, count}, lists);
#pragma omp parallel for
    for (uint32_t n = 0; n < users.count; n++)
        finish_list(&user_lists[users.ids[n]]);
    return is_finite;
}

static void rank_cold_users(const TrainingSet *training, const uint32_t *users, uint32_t count, TopK *lists)
{
    TopK *popular = &lists[users[0]];
    for (uint32_t item = 0; item < training->item_count; item++)
        top_k_add_candidate(popular, sparse_get_row_length(training->by_item, item), item);
    top_k_sort(popular);
    for (uint32_t n = 1; n < count; n++)
        lists[users[n]] = *popular;
}

UserLists *ranking_build_top_n(const FittedModel *fitted, const bool *is_selected, uint32_t top_n,
                               uint64_t seed, GError **err)
{
    const TrainingSet *training = fitted->training;
    uint32_t user_count = is_selected ? ids_get_count(training->users) : training->user_count, count = 0,
             warm_count = 0;
    g_autofree uint32_t *users = g_new0(uint32_t, user_count);
    for (uint32_t user = 0; user < user_count; user++) {
        if (!is_selected || is_selected[user]) {
            users[count++] = user;
            warm_count += user < training->user_count;
        }
    }
    top_n = MIN(top_n, training->item_count);
    if (!dense_check_memory((double)count * top_n * sizeof(ScoredId), "lists of this `top_n`", err))
        return NULL;
    g_autoptr(UserLists) lists = user_lists_new(training->users, training->items, (size_t)count * top_n);
    for (uint32_t n = 0; n < count; n++)
        user_lists_reserve(lists, users[n], top_n);
    if (warm_count > 0 && !rank_warm_users(fitted, (IdSpan){users, warm_count}, seed, lists->by_user)) {
        scoring_fail_diverged(err);
        return NULL;
    }
    if (warm_count < count)
        rank_cold_users(training, users + warm_count, count - warm_count, lists->by_user);
    return g_steal_pointer(&lists);
}
