#include "tasks/models/neural/holdout.h"

#include "tasks/models/factors/factors.h"
#include "tasks/models/ranking.h"

#include <math.h>

enum { MAX_USER_COUNT = 2000 };

Holdout holdout_new(const TrainingSet *training, double fraction, uint64_t seed)
{
    const Sparse *ratings = training->by_user;
    size_t rating_count = ratings->start[ratings->row_count];
    Sparse *remainder = sparse_new(ratings->row_count, ratings->column_count, rating_count);
    Holdout holdout = {.remainder = *training,
                       .held_out = sparse_new(ratings->row_count, ratings->column_count, rating_count),
                       .is_selected = g_new0(bool, ids_get_count(training->users))};
    Rng rng = rng_from_seed(seed, (uint64_t)STREAM_HOLDOUT << 32);
    for (uint32_t user = 0; user < ratings->row_count; user++) {
        uint32_t length = sparse_get_row_length(ratings, user), pending_count = 0;
        if (rng_next_bounded(&rng, ratings->row_count - user) < MAX_USER_COUNT - holdout.user_count)
            pending_count = (uint32_t)(fraction * length + rng_next_uniform(&rng));
        pending_count = MIN(pending_count, MAX(length, 1) - 1);
        holdout.is_selected[user] = pending_count > 0;
        holdout.user_count += pending_count > 0;
        remainder->start[user + 1] = remainder->start[user];
        holdout.held_out->start[user + 1] = holdout.held_out->start[user];
        for (size_t offset = ratings->start[user], end = ratings->start[user + 1]; offset < end; offset++) {
            bool is_held_out = pending_count > 0 && rng_next_bounded(&rng, end - offset) < pending_count;
            Sparse *part = is_held_out ? holdout.held_out : remainder;
            part->column[part->start[user + 1]] = ratings->column[offset];
            part->value[part->start[user + 1]++] = ratings->value[offset];
            pending_count -= is_held_out;
        }
    }
    holdout.remainder.by_user = remainder;
    holdout.remainder.by_item = sparse_transpose(remainder);
    holdout.remainder.timestamps = NULL;
    return holdout;
}

void holdout_clear(Holdout *holdout)
{
    sparse_free(holdout->remainder.by_user);
    sparse_free(holdout->remainder.by_item);
    sparse_free(holdout->held_out);
    g_free(holdout->is_selected);
}

bool holdout_compute_ndcg(const Holdout *holdout, const FittedModel *fitted, double *ndcg, GError **err)
{
    g_autoptr(UserLists) lists = ranking_build_top_n(fitted, holdout->is_selected, HOLDOUT_CUTOFF, 1, err);
    if (!lists)
        return false;
    *ndcg = 0;
    for (uint32_t user = 0; user < holdout->held_out->row_count; user++) {
        TopK list = user_lists_get_list(lists, user);
        double dcg = 0, ideal_dcg = 0;
        for (uint32_t rank = 0; rank < list.count; rank++) {
            if (sparse_has_entry(holdout->held_out, user, list.entries[rank].id))
                dcg += 1 / log2(rank + 2.0);
            if (rank < sparse_get_row_length(holdout->held_out, user))
                ideal_dcg += 1 / log2(rank + 2.0);
        }
        if (ideal_dcg > 0)
            *ndcg += dcg / ideal_dcg / holdout->user_count;
    }
    return true;
}
