#include "tasks/metrics/results_file.h"

#include "tasks/core/task.h"

struct Results {
    char *path;
    RecommendationKind kind;
    const Ratings *train, *test;
    RecommendationRows *rows;
    RatingGroups *held_out;
};

static size_t get_group_size(const RatingGroups *grouped, uint32_t user)
{
    return grouped && user < grouped->group_count ? grouped->start[user + 1] - grouped->start[user] : 0;
}

static bool check_ids(const Results *results, GError **err)
{
    const Ratings *test = results->test;
    const uint32_t *user = results->rows->user, *item = results->rows->item;
    uint32_t known_item_count = MAX(test->item_count, results->train ? results->train->item_count : 0);
    bool has_common_user = results->rows->count == 0, has_common_item = has_common_user;
    for (size_t row = 0; row < results->rows->count && !(has_common_user && has_common_item); row++) {
        has_common_user |= get_group_size(results->held_out, user[row]) > 0;
        has_common_item |= item[row] < known_item_count;
    }
    if (!has_common_user)
        return fail(err,
                    "%s has no user in common with the test ratings: its ids look like '%s', and the test "
                    "ids like '%s'",
                    results->path, ids_get_name(test->users, user[0]),
                    ids_get_name(test->users, test->user[0]));
    if (!has_common_item)
        return fail(
            err,
            "%s has no item in common with the ratings: its ids look like '%s', and the rated ids like '%s'",
            results->path, ids_get_name(test->items, item[0]), ids_get_name(test->items, test->item[0]));
    return true;
}

Results *results_read(const char *path, RecommendationKind kind, const RecommendationFormat *format,
                      const Ratings *train, const Ratings *test, GError **err)
{
    g_autoptr(Results) results = g_new(Results, 1);
    *results = (Results){
        .path = g_strdup(path),
        .kind = kind,
        .train = train,
        .test = test,
        .rows = recommendation_file_read_with_format(path, kind, format, test->users, test->items, err),
        .held_out = ratings_group_by_user(test)};
    if (!results->rows || !check_ids(results, err))
        return NULL;
    return g_steal_pointer(&results);
}

void results_free(Results *results)
{
    if (!results)
        return;
    g_free(results->path);
    recommendation_rows_free(results->rows);
    rating_groups_free(results->held_out);
    g_free(results);
}

static void log_count(size_t count, const char *description)
{
    if (count)
        task_log_message("%s: %zu", description, count);
}

/* The last user (1-based) for whom the item had each role, so that no reset is needed between users. */
typedef struct {
    uint32_t last_listing_user, row, last_held_out_user, last_training_user;
} ItemMarks;

/* Marks the last row of each of the user's items, and counts the rows that repeat an item. */
static size_t mark_rows(const Results *results, uint32_t user, ItemMarks *marks)
{
    size_t duplicate_count = 0;
    for (size_t offset = results->rows->by_user.start[user]; offset < results->rows->by_user.start[user + 1];
         offset++) {
        uint32_t row = results->rows->by_user.indexes[offset];
        ItemMarks *mark = &marks[results->rows->item[row]];
        duplicate_count += mark->last_listing_user == user + 1;
        mark->last_listing_user = user + 1;
        mark->row = row;
    }
    return duplicate_count;
}

double *results_get_predictions(const Results *results, GError **err)
{
    const Ratings *test = results->test;
    const RatingGroups *held_out = results->held_out;
    g_autofree double *predicted = g_new(double, test->count);
    g_autofree ItemMarks *marks = g_new0(ItemMarks, ids_get_count(test->items));
    size_t duplicate_count = 0, missing_count = 0, first_missing_row = SIZE_MAX;
    for (uint32_t user = 0; user < held_out->group_count; user++) {
        duplicate_count += mark_rows(results, user, marks);
        for (size_t offset = held_out->start[user]; offset < held_out->start[user + 1]; offset++) {
            const ItemMarks *mark = &marks[held_out->other[offset]];
            if (mark->last_listing_user == user + 1) {
                predicted[held_out->row[offset]] = results->rows->score[mark->row];
            } else {
                missing_count++;
                first_missing_row = MIN(first_missing_row, held_out->row[offset]);
            }
        }
    }
    if (missing_count) {
        error_set(err, ERROR_INPUT,
                  "%s has no score for %zu of the %zu test rows; the first is user '%s', item '%s'",
                  results->path, missing_count, test->count,
                  ids_get_name(test->users, test->user[first_missing_row]),
                  ids_get_name(test->items, test->item[first_missing_row]));
        return NULL;
    }
    log_count(duplicate_count, "repeated scores, of which the last counts");
    return g_steal_pointer(&predicted);
}

typedef struct {
    const Results *results;
    bool only_held_out;
    const TieBreakKeys *tie_break_keys;
    RatingGroups *profiles;
    ItemMarks *marks;
    RankedItem *order;
    size_t duplicate_count, training_item_count, non_test_item_count;
} Ranker;

static void mark_ratings(const Ranker *ranker, uint32_t user)
{
    const RatingGroups *held_out = ranker->results->held_out, *profiles = ranker->profiles;
    for (size_t i = 0; i < get_group_size(held_out, user); i++)
        ranker->marks[held_out->other[held_out->start[user] + i]].last_held_out_user = user + 1;
    for (size_t i = 0; i < get_group_size(profiles, user); i++)
        ranker->marks[profiles->other[profiles->start[user] + i]].last_training_user = user + 1;
}

/* Writes the user's list and returns its length. */
static size_t rank_user_items(Ranker *ranker, uint32_t user, uint32_t *list)
{
    bool has_scores = ranker->results->kind == RECOMMENDATION_SCORES;
    mark_ratings(ranker, user);
    if (has_scores)
        ranker->duplicate_count += mark_rows(ranker->results, user, ranker->marks);
    size_t count = recommendation_rows_sort_user_items(ranker->results->rows, user, ranker->tie_break_keys,
                                                       ranker->order),
           length = 0;
    for (size_t i = 0; i < count; i++) {
        ItemMarks *mark = &ranker->marks[ranker->order[i].item];
        if (has_scores && mark->row != ranker->order[i].row)
            continue;
        if (!has_scores && mark->last_listing_user == user + 1) {
            ranker->duplicate_count++;
            continue;
        }
        mark->last_listing_user = user + 1;
        bool is_held_out = mark->last_held_out_user == user + 1,
             is_in_training = !is_held_out && mark->last_training_user == user + 1;
        ranker->non_test_item_count += !is_held_out;
        if ((ranker->only_held_out && !is_held_out) || (has_scores && is_in_training))
            continue;
        ranker->training_item_count += is_in_training;
        list[length++] = ranker->order[i].item;
    }
    return length;
}

Rankings results_build_rankings(const Results *results, bool only_held_out, uint64_t seed)
{
    const Ratings *test = results->test;
    const size_t *start = results->rows->by_user.start;
    Rankings lists = {.user_count = results->held_out->group_count};
    lists.start = g_new0(size_t, lists.user_count + 1);
    lists.item = g_new(uint32_t, results->rows->count + 1);
    size_t used_row_count = 0, empty_list_count = 0;
    g_auto(TieBreakKeys) tie_break_keys = tie_break_keys_new(test->users, test->items, seed);
    g_autoptr(RatingGroups) profiles = results->train ? ratings_group_by_user(results->train) : NULL;
    g_autofree ItemMarks *marks = g_new0(ItemMarks, ids_get_count(test->items));
    g_autofree RankedItem *order = g_new(RankedItem, results->rows->max_user_row_count + 1);
    Ranker ranker = {results, only_held_out, &tie_break_keys, profiles, marks, order, 0, 0, 0};
    for (uint32_t user = 0; user < lists.user_count; user++) {
        bool has_test_rows = get_group_size(results->held_out, user) > 0;
        size_t length = has_test_rows ? rank_user_items(&ranker, user, lists.item + lists.start[user]) : 0;
        lists.start[user + 1] = lists.start[user] + length;
        empty_list_count += has_test_rows && length == 0;
        used_row_count += has_test_rows ? start[user + 1] - start[user] : 0;
    }
    log_count(empty_list_count, "test users with no list, who score 0");
    log_count(results->rows->count - used_row_count, "rows skipped because their user has no test rating");
    log_count(ranker.duplicate_count, results->kind == RECOMMENDATION_SCORES
                                          ? "repeated scores, of which the last ranks"
                                          : "repeats in a list, of which the best rank counts");
    log_count(ranker.training_item_count,
              "listed items that the user has in training, which count as misses");
    if (used_row_count > 0 && ranker.non_test_item_count == 0 && !only_held_out)
        task_log_message(
            "only held-out items are ranked, so these values are not comparable with those of a full "
            "ranking");
    return lists;
}

/* Counts the user's items in `grouped` that have been marked as listed. */
static size_t count_listed_items(const RatingGroups *grouped, uint32_t user, const ItemMarks *marks)
{
    size_t count = 0;
    for (size_t i = 0; i < get_group_size(grouped, user); i++)
        count += marks[grouped->other[grouped->start[user] + i]].last_listing_user == user + 1;
    return count;
}

uint32_t results_get_max_cutoff(const Results *results, bool only_held_out)
{
    const Ratings *train = results->train;
    const size_t *start = results->rows->by_user.start;
    g_autoptr(RatingGroups) profiles = train ? ratings_group_by_user(train) : NULL;
    g_autofree ItemMarks *marks = g_new0(ItemMarks, ids_get_count(results->test->items));
    bool has_all_unseen = train != NULL, has_all_held_out = true;
    size_t max_length = 0;
    for (uint32_t user = 0; user < results->held_out->group_count; user++) {
        size_t held_out_count = get_group_size(results->held_out, user);
        size_t length = start[user + 1] - start[user] - mark_rows(results, user, marks);
        if (held_out_count == 0 || length == 0)
            continue;
        max_length = MAX(max_length, length);
        has_all_held_out &= count_listed_items(results->held_out, user, marks) == held_out_count &&
                            (only_held_out || length == held_out_count);
        has_all_unseen = has_all_unseen && length - count_listed_items(profiles, user, marks) +
                                                   get_group_size(profiles, user) >=
                                               train->item_count;
    }
    return has_all_unseen || has_all_held_out ? UINT32_MAX : (uint32_t)max_length;
}

void rankings_clear(Rankings *lists)
{
    g_free(lists->start);
    g_free(lists->item);
}
