#include "tasks/models/scoring.h"

#include "tasks/io/csv_writer.h"

#include <math.h>

static double score_cold_pair(const FittedModel *fitted, uint32_t user, uint32_t item)
{
    if (fitted->ops->score_cold)
        return fitted->ops->score_cold(fitted, user, item);
    return fitted->predicts_ratings ? fitted->training->mean : 0;
}

/* The group's `other` and `rating` are overwritten, to serve as the query's arrays. */
static void score_group(const FittedModel *fitted, void *workspace, RatingGroups *groups, uint32_t subject,
                        double *scores)
{
    const TrainingSet *training = fitted->training;
    size_t first = groups->start[subject], warm_end = first;
    for (size_t offset = first; offset < groups->start[subject + 1]; offset++) {
        uint32_t other = groups->other[offset];
        uint32_t user = fitted->by_item ? other : subject, item = fitted->by_item ? subject : other;
        if (user < training->user_count && item < training->item_count) {
            groups->other[warm_end] = other;
            groups->row[warm_end++] = groups->row[offset];
        } else {
            scores[groups->row[offset]] = score_cold_pair(fitted, user, item);
        }
    }
    if (warm_end == first)
        return;
    Query query = {subject, (uint32_t)(warm_end - first), groups->other + first, groups->rating + first};
    fitted->ops->score(fitted, workspace, &query);
    for (size_t offset = first; offset < warm_end; offset++)
        scores[groups->row[offset]] = groups->rating[offset];
}

double *scoring_score_pairs(const FittedModel *fitted, const Ratings *pairs, GError **err)
{
    g_autoptr(RatingGroups) groups =
        fitted->by_item ? ratings_group_by_item(pairs) : ratings_group_by_user(pairs);
    g_autofree double *scores = g_new0(double, pairs->count + 1);
#pragma omp parallel
    {
        void *workspace = fitted_model_workspace_new(fitted);
#pragma omp for schedule(dynamic, 8)
        for (uint32_t subject = 0; subject < groups->group_count; subject++)
            score_group(fitted, workspace, groups, subject, scores);
        fitted_model_workspace_free(fitted, workspace);
    }
    for (size_t row = 0; row < pairs->count; row++) {
        if (!isfinite(scores[row])) {
            scoring_fail_diverged(err);
            return NULL;
        }
        if (fitted->predicts_ratings)
            scores[row] = CLAMP(scores[row], fitted->training->min_rating, fitted->training->max_rating);
    }
    return g_steal_pointer(&scores);
}

bool scoring_fail_diverged(GError **err)
{
    return fail(err,
                "the model diverged, and its scores are not finite; lower its `rate`, raise its `l2`, or "
                "scale the ratings down with `preprocess`");
}

bool scoring_write(const Ratings *pairs, const double *scores, const char *path, GError **err)
{
    g_autoptr(CsvWriter) out = csv_writer_open(path, "user,item,score", err);
    if (!out)
        return false;
    for (size_t row = 0; row < pairs->count; row++) {
        csv_write_text(out, ids_get_name(pairs->users, pairs->user[row]));
        csv_write_text(out, ids_get_name(pairs->items, pairs->item[row]));
        csv_write_double(out, scores[row]);
        csv_end_row(out);
    }
    return csv_writer_finish(out, err);
}
