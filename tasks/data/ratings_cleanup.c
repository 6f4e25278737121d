/* Policies for duplicate pairs and for missing ratings. */
#include "support/counting_sort.h"
#include "tasks/core/task.h"
#include "tasks/data/ratings_file.h"

#include <math.h>

static const char *const policy_descriptions[] = {
    [DUPLICATES_LAST] = "the last rating",         [DUPLICATES_FIRST] = "the first rating",
    [DUPLICATES_LATEST] = "the latest rating",     [DUPLICATES_MEAN] = "the mean rating",
    [DUPLICATES_SUM] = "the sum of its ratings",   [DUPLICATES_MAX] = "the highest rating",
    [DUPLICATES_EARLIEST] = "the earliest rating",
};

/* Merges two rows of one pair, and returns the retained row. `earlier` represents `merged_count` rows. */
static uint32_t merge_rows(Ratings *ratings, DuplicatePolicy policy, uint32_t earlier, uint32_t later,
                           uint32_t merged_count)
{
    double *rating = ratings->rating;
    int64_t *time = ratings->time;
    if (isnan(rating[earlier]) || isnan(rating[later]))
        return isnan(rating[later]) ? earlier : later;
    if (policy == DUPLICATES_FIRST)
        return earlier;
    bool by_time = time && (policy == DUPLICATES_LATEST || policy == DUPLICATES_EARLIEST);
    if (by_time && time[earlier] != time[later])
        return (time[earlier] > time[later]) == (policy == DUPLICATES_LATEST) ? earlier : later;
    /* Equal times are decided by the rating, so that the order of rows has no effect. */
    if (policy == DUPLICATES_MAX || by_time)
        return rating[earlier] > rating[later] ? earlier : later;
    if (policy == DUPLICATES_SUM)
        rating[later] += rating[earlier];
    if (policy == DUPLICATES_MEAN)
        rating[later] = (rating[earlier] * merged_count + rating[later]) / (merged_count + 1);
    if (time && (policy == DUPLICATES_SUM || policy == DUPLICATES_MEAN))
        time[later] = MAX(time[earlier], time[later]);
    return later;
}

typedef struct {
    uint32_t last_user_plus_one; /* the last user who had this item, plus one */
    uint32_t row, merged_count;
} PairState;

/* Fast path: in most files each user's rows are contiguous and unique, which one pass can verify. */
static bool is_grouped_without_duplicates(const Ratings *ratings)
{
    g_autofree uint32_t *last_user = g_new0(uint32_t, ratings->item_count);
    g_autofree bool *is_visited = g_new0(bool, ratings->user_count);
    for (size_t row = 0; row < ratings->count; row++) {
        uint32_t user = ratings->user[row];
        if (last_user[ratings->item[row]] == user + 1 || (is_visited[user] && ratings->user[row - 1] != user))
            return false;
        last_user[ratings->item[row]] = user + 1;
        is_visited[user] = true;
    }
    return true;
}

bool ratings_merge_duplicates(Ratings *ratings, DuplicatePolicy policy, const char *path,
                              RatingsCounts *counts, GError **err)
{
    if (policy == DUPLICATES_KEEP || is_grouped_without_duplicates(ratings))
        return true;
    g_auto(Buckets) by_user = counting_sort_build_buckets(ratings->user, ratings->count, ratings->user_count);
    g_autofree PairState *pair_states = g_new0(PairState, ratings->item_count);
    g_autofree bool *is_retained = g_new(bool, ratings->count);
    for (uint32_t user = 0; user < ratings->user_count; user++) {
        for (size_t i = by_user.start[user]; i < by_user.start[user + 1]; i++) {
            uint32_t row = by_user.indexes[i], has_rating = !isnan(ratings->rating[row]);
            PairState *pair = &pair_states[ratings->item[row]];
            if (pair->last_user_plus_one != user + 1) {
                *pair = (PairState){user + 1, row, has_rating};
            } else if (policy == DUPLICATES_ERROR) {
                return fail(err, "%s: user '%s' has item '%s' more than once", path,
                            ids_get_name(ratings->users, user),
                            ids_get_name(ratings->items, ratings->item[row]));
            } else {
                is_retained[row] = is_retained[pair->row] = false;
                pair->row = merge_rows(ratings, policy, pair->row, row, pair->merged_count);
                pair->merged_count += has_rating;
                counts->duplicate_count++;
            }
            is_retained[pair->row] = true;
        }
    }
    ratings->is_declared_counts |= ratings->is_implicit && policy == DUPLICATES_SUM;
    ratings_retain_rows(ratings, is_retained);
    return true;
}

void ratings_log_duplicates(const Ratings *ratings, DuplicatePolicy policy, const char *path,
                            size_t duplicate_count)
{
    if (!ratings->time && (policy == DUPLICATES_LATEST || policy == DUPLICATES_EARLIEST))
        policy = DUPLICATES_LAST;
    if (duplicate_count)
        task_log_message("%s: %zu row%s a (user, item) pair; each pair keeps %s", path, duplicate_count,
                         duplicate_count == 1 ? " repeats" : "s repeat", policy_descriptions[policy]);
}

void ratings_fill_missing(Ratings *ratings, MissingPolicy policy)
{
    const uint32_t *group = policy == MISSING_ITEM_MEAN ? ratings->item : ratings->user;
    size_t global_index = MAX(ratings->user_count, ratings->item_count);
    g_autofree double *sum = g_new0(double, global_index + 1), *count = g_new0(double, global_index + 1);
    for (size_t row = 0; row < ratings->count; row++) {
        if (isnan(ratings->rating[row]))
            continue;
        sum[group[row]] += ratings->rating[row], count[group[row]]++;
        sum[global_index] += ratings->rating[row], count[global_index]++;
    }
    for (size_t row = 0; row < ratings->count; row++) {
        size_t source_index = policy != MISSING_MEAN && count[group[row]] > 0 ? group[row] : global_index;
        if (isnan(ratings->rating[row]))
            ratings->rating[row] = sum[source_index] / count[source_index];
    }
}
