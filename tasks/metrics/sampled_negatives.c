#include "tasks/metrics/sampled_negatives.h"

#include "support/rng.h"
#include "tasks/numeric/sorting.h"

/* Marks the user's items in `groups` with the user's index plus 1. Returns how many were not yet so marked.
 */
static uint32_t mark_items(const RatingGroups *groups, uint32_t user, uint32_t item_limit, uint32_t *marks)
{
    uint32_t count = 0;
    for (size_t offset = user < groups->group_count ? groups->start[user] : 0;
         user < groups->group_count && offset < groups->start[user + 1]; offset++) {
        count += groups->other[offset] < item_limit && marks[groups->other[offset]] != user + 1;
        marks[groups->other[offset]] = user + 1;
    }
    return count;
}

Rankings sampled_negatives_list_candidates(const Ratings *train, const Ratings *test, uint32_t count,
                                           uint64_t seed)
{
    g_autoptr(RatingGroups) profiles = ratings_group_by_user(train);
    g_autoptr(RatingGroups) held_out = ratings_group_by_user(test);
    g_autofree uint64_t *user_hashes = ids_compute_hashes(test->users, seed);
    g_autofree uint32_t *ranks = ids_compute_ranks(test->items);
    uint32_t item_count = ids_get_count(test->items);
    g_autofree uint32_t *catalogue = ids_sort_indexes(test->items);
    for (uint32_t rank = 0, kept_count = 0; rank < item_count; rank++)
        if (catalogue[rank] < train->item_count)
            catalogue[kept_count++] = catalogue[rank];
    g_autofree uint32_t *marks = g_new0(uint32_t, item_count);
    g_autofree uint64_t *keys = g_new(uint64_t, item_count);
    Rankings candidates = {
        held_out->group_count, g_new0(size_t, (size_t)held_out->group_count + 1),
        g_new(uint32_t, test->count + (size_t)held_out->group_count * MIN(count, train->item_count))};
    for (uint32_t user = 0; user < candidates.user_count; user++) {
        size_t length = 0;
        for (size_t offset = held_out->start[user]; offset < held_out->start[user + 1]; offset++)
            keys[length++] = (uint64_t)ranks[held_out->other[offset]] << 32 | held_out->other[offset];
        uint32_t unrated_count = train->item_count - mark_items(profiles, user, train->item_count, marks);
        unrated_count -= mark_items(held_out, user, train->item_count, marks);
        Rng rng = rng_from_seed(user_hashes[user], 0);
        for (size_t end = length > 0 ? length + MIN(count, unrated_count) : 0; length < end;) {
            uint32_t item = catalogue[rng_next_bounded(&rng, train->item_count)];
            if (marks[item] != user + 1)
                keys[length++] = (uint64_t)ranks[item] << 32 | item;
            marks[item] = user + 1;
        }
        sort_keys(keys, length);
        for (size_t n = 0; n < length; n++)
            candidates.item[candidates.start[user] + n] = (uint32_t)keys[n];
        candidates.start[user + 1] = candidates.start[user] + length;
    }
    return candidates;
}

bool sampled_negatives_filter_lists(Rankings *lists, const Rankings *candidates, const Ratings *train,
                                    const char *path, GError **err)
{
    g_autofree bool *is_pending = g_new0(bool, ids_get_count(train->items));
    size_t first = 0, count = 0;
    for (uint32_t user = 0; user < lists->user_count; user++) {
        size_t end = lists->start[user + 1];
        for (size_t offset = candidates->start[user]; offset < candidates->start[user + 1]; offset++)
            is_pending[candidates->item[offset]] = true;
        for (size_t offset = first; offset < end; offset++) {
            uint32_t item = lists->item[count] = lists->item[offset];
            count += is_pending[item];
            is_pending[item] = false;
        }
        for (size_t offset = candidates->start[user]; offset < candidates->start[user + 1]; offset++) {
            uint32_t item = candidates->item[offset];
            if (is_pending[item] && first < end && item < train->item_count)
                return fail(
                    err,
                    "%s lacks the candidate '%s' of user '%s'; score the output of the task `negatives`, "
                    "with the same train, test, negatives and seed",
                    path, ids_get_name(train->items, item), ids_get_name(train->users, user));
            is_pending[item] = false;
        }
        first = end;
        lists->start[user + 1] = count;
    }
    return true;
}

uint32_t sampled_negatives_infer_count(const Rankings *lists, const Ratings *train, const Ratings *test)
{
    enum { MIN_USER_COUNT = 20, MIN_NEGATIVE_COUNT = 49 }; /* so that a chance match is implausible */
    g_autoptr(RatingGroups) held_out = ratings_group_by_user(test);
    g_autofree uint32_t *marks = g_new0(uint32_t, ids_get_count(test->items));
    size_t negative_count = 0, user_count = 0, max_user_count = 0;
    for (uint32_t user = 0; user < lists->user_count; user++) {
        size_t length = lists->start[user + 1] - lists->start[user], other_count = length;
        uint32_t held_out_count = mark_items(held_out, user, UINT32_MAX, marks);
        for (size_t offset = lists->start[user]; offset < lists->start[user + 1]; offset++)
            other_count -= marks[lists->item[offset]] == user + 1;
        if (length > 0 && length - other_count < held_out_count)
            return 0;
        if (other_count > negative_count) {
            negative_count = other_count;
            max_user_count = 0;
        }
        user_count += length > 0;
        max_user_count += other_count == negative_count;
    }
    /* A few users may have fewer unrated items than the sample's size. A list of every item is no sample. */
    uint32_t catalogue_size = train ? train->item_count : ids_get_count(test->items);
    bool is_sample = user_count >= MIN_USER_COUNT && max_user_count >= user_count - user_count / 10 &&
                     negative_count >= MIN_NEGATIVE_COUNT && negative_count < catalogue_size / 2;
    return is_sample ? (uint32_t)negative_count : 0;
}
