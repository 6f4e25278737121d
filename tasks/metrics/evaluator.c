#include "tasks/metrics/metric.h"

#include <stdlib.h>

const ParamSpec relevance_params[] = {
    {.name = "threshold",
     .type = PARAM_REAL,
     .is_optional = true,
     .help =
         "minimum rating of a relevant item (default: from `relevance`, or every held-out item is relevant)"},
    {.name = "gain",
     .type = PARAM_CHOICE,
     .choices = CHOICES("rating", "binary", "exponential"),
     .is_optional = true,
     .help = "of a relevant item in dcg and ndcg: its rating, 1, or 2^rating - 1 (default: from `relevance`, "
             "or rating)"},
    {.name = "threshold_gain",
     .type = PARAM_BOOL,
     .default_value = "true",
     .help = "set the gain of an item below the threshold to 0"},
    {0},
};

bool evaluator_options_set_relevance(EvaluatorOptions *options, const Task *task, const Ratings *held_out,
                                     const char *path, GError **err)
{
    const Settings *settings = task_get_settings(task);
    Relevance relevance;
    if (!relevance_from_task(task, &relevance, err))
        return false;
    options->has_threshold = relevance.has_threshold;
    options->threshold = relevance.threshold;
    options->gain = settings_has_value(settings, "gain") ? (Gain)settings_get_choice_index(settings, "gain")
                    : relevance.binary_gain              ? GAIN_BINARY
                                                         : GAIN_RATING;
    options->gain_ignores_threshold = !settings_get_bool(settings, "threshold_gain");
    return relevance_check_threshold_reached(&relevance, held_out, path, err);
}

double evaluator_compute_gain(const Evaluator *evaluator, double rating)
{
    if (evaluator->options.gain == GAIN_BINARY)
        return evaluator_is_relevant(evaluator, rating);
    if (!evaluator->options.gain_ignores_threshold && !evaluator_is_relevant(evaluator, rating))
        return 0;
    /* With a negative gain, a list that omits the item would score higher than the ideal list. */
    rating = MAX(rating, 0);
    return evaluator->options.gain == GAIN_EXPONENTIAL ? exp2(rating) - 1 : rating;
}

static int compare_descending(const void *a, const void *b)
{
    double x = *(const double *)a, y = *(const double *)b;
    return (x < y) - (x > y);
}

void sort_descending(double *gains, size_t count)
{
    qsort(gains, count, sizeof(double), compare_descending);
}

static void index_test_set(Evaluator *evaluator, const Ratings *test)
{
    const RatingGroups *held_out = evaluator->held_out = ratings_group_by_user(test);
    evaluator->test_item_count = test->item_count;
    evaluator->users = ids_sort_indexes(test->users);
    for (uint32_t i = 0; i < ids_get_count(test->users); i++) {
        uint32_t user = evaluator->users[i];
        if (user < held_out->group_count && held_out->start[user] < held_out->start[user + 1])
            evaluator->users[evaluator->user_count++] = user;
    }
    evaluator->ideal_gains = g_new(double, test->count);
#pragma omp parallel for schedule(dynamic, 256)
    for (uint32_t i = 0; i < evaluator->user_count; i++) {
        size_t first = held_out->start[evaluator->users[i]], end = held_out->start[evaluator->users[i] + 1];
        for (size_t offset = first; offset < end; offset++)
            evaluator->ideal_gains[offset] = evaluator_compute_gain(evaluator, held_out->rating[offset]);
        sort_descending(evaluator->ideal_gains + first, end - first);
    }
}

static gint compare_counts_descending(gconstpointer a, gconstpointer b, gpointer counts)
{
    uint32_t x = ((const uint32_t *)counts)[*(const uint32_t *)a];
    uint32_t y = ((const uint32_t *)counts)[*(const uint32_t *)b];
    return (x < y) - (x > y);
}

/* Returns the entities with a positive count, in descending order of count; ties go to the smaller id. */
static uint32_t *sort_by_count(const Ids *ids, uint32_t *counts, uint32_t size, uint32_t *entity_count)
{
    g_autofree uint32_t *order = ids_sort_indexes(ids);
    GArray *entities = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    for (uint32_t i = 0; i < ids_get_count(ids); i++)
        if (order[i] < size && counts[order[i]] > 0)
            g_array_append_val(entities, order[i]);
    g_array_sort_with_data(entities, compare_counts_descending, counts);
    *entity_count = entities->len;
    return (uint32_t *)g_array_free(entities, FALSE);
}

static Partition partition_head_and_tail(const Ids *ids, const uint32_t *order, uint32_t count,
                                         double head_fraction)
{
    Partition partition = {
        .size = ids_get_count(ids), .group_count = 2, .group = g_new(uint32_t, ids_get_count(ids))};
    for (uint32_t i = 0; i < partition.size; i++)
        partition.group[i] = 1;
    uint32_t head = (uint32_t)MAX(1, lround(head_fraction * count));
    for (uint32_t i = 0; i < MIN(head, count); i++)
        partition.group[order[i]] = 0;
    return partition;
}

static void index_training_set(Evaluator *evaluator, const Ratings *train)
{
    evaluator->train = train;
    evaluator->profiles = ratings_group_by_user(train);
    evaluator->rater_counts = g_new0(uint32_t, train->item_count);
    g_autofree uint32_t *activity = g_new0(uint32_t, train->user_count);
    for (size_t row = 0; row < train->count; row++) {
        evaluator->rater_counts[train->item[row]]++;
        activity[train->user[row]]++;
    }
    evaluator->by_popularity =
        sort_by_count(train->items, evaluator->rater_counts, train->item_count, &evaluator->rated_item_count);
    g_autofree uint32_t *users =
        sort_by_count(train->users, activity, train->user_count, &evaluator->training_user_count);
    double head = evaluator->options.head_fraction;
    evaluator->popular_items =
        partition_head_and_tail(train->items, evaluator->by_popularity, evaluator->rated_item_count, head);
    evaluator->active_users =
        partition_head_and_tail(train->users, users, evaluator->training_user_count, head);
}

Evaluator *evaluator_new(const Ratings *train, const Ratings *test, const EvaluatorOptions *options)
{
    Evaluator *evaluator = g_new0(Evaluator, 1);
    evaluator->options = *options;
    evaluator->options.discount_base = options->discount_base > 0 ? options->discount_base : 0.85;
    evaluator->options.min_hits = MAX(options->min_hits, 1);
    evaluator->options.head_fraction = options->head_fraction > 0 ? options->head_fraction : 0.2;
    evaluator->options.user_groups = options->user_groups ? options->user_groups : &evaluator->active_users;
    evaluator->options.item_groups = options->item_groups ? options->item_groups : &evaluator->popular_items;
    index_test_set(evaluator, test);
    if (train)
        index_training_set(evaluator, train);
    return evaluator;
}

void evaluator_free(Evaluator *evaluator)
{
    if (!evaluator)
        return;
    g_free(evaluator->users);
    rating_groups_free(evaluator->held_out);
    g_free(evaluator->ideal_gains);
    g_clear_pointer(&evaluator->profiles, rating_groups_free);
    g_free(evaluator->rater_counts);
    g_free(evaluator->by_popularity);
    g_free(evaluator->popular_items.group);
    g_free(evaluator->active_users.group);
    g_free(evaluator);
}

const uint32_t *evaluator_get_users(const Evaluator *evaluator, uint32_t *count)
{
    *count = evaluator->user_count;
    return evaluator->users;
}

const uint32_t *evaluator_get_profile(const Evaluator *evaluator, uint32_t user, uint32_t *count)
{
    const RatingGroups *profiles = evaluator->profiles;
    *count = user < profiles->group_count ? (uint32_t)(profiles->start[user + 1] - profiles->start[user]) : 0;
    return *count ? profiles->other + profiles->start[user] : NULL;
}

const uint32_t *rankings_get_top_k(const Rankings *lists, uint32_t user, uint32_t k, uint32_t *count)
{
    *count = user < lists->user_count ? (uint32_t)MIN(k, lists->start[user + 1] - lists->start[user]) : 0;
    return *count ? lists->item + lists->start[user] : NULL;
}

/* One thread's arrays. */
typedef struct {
    const double **rating; /* by item; NULL unless the item is held out for the user */
    double *gain, *scratch_values;
    bool *hit, *flags;
} Workspace;

static double evaluate_user(const Evaluator *evaluator, const MetricSpec *spec, const Rankings *lists,
                            uint32_t user, const Workspace *workspace)
{
    const RatingGroups *held_out = evaluator->held_out;
    size_t first = held_out->start[user], end = held_out->start[user + 1];
    UserList list = {.user = user,
                     .gain = workspace->gain,
                     .is_hit = workspace->hit,
                     .held_out_count = (uint32_t)(end - first),
                     .ideal_gains = evaluator->ideal_gains + first,
                     .scratch_flags = workspace->flags,
                     .scratch_values = workspace->scratch_values};
    if (!(list.item = rankings_get_top_k(lists, user, spec->k, &list.length)))
        return 0;
    list.full_length = (uint32_t)(lists->start[user + 1] - lists->start[user]);
    for (size_t offset = first; offset < end; offset++) {
        workspace->rating[held_out->other[offset]] = &held_out->rating[offset];
        list.relevant_count += evaluator_is_relevant(evaluator, held_out->rating[offset]);
    }
    for (uint32_t position = 0; position < list.length; position++) {
        const double *rating =
            list.item[position] < evaluator->test_item_count ? workspace->rating[list.item[position]] : NULL;
        workspace->gain[position] = rating ? evaluator_compute_gain(evaluator, *rating) : 0;
        workspace->hit[position] = rating && evaluator_is_relevant(evaluator, *rating);
        list.hit_count += workspace->hit[position];
    }
    for (size_t offset = first; offset < end; offset++)
        workspace->rating[held_out->other[offset]] = NULL;
    return spec->metric->compute_per_user(evaluator, spec, &list);
}

double evaluator_evaluate_lists(const Evaluator *evaluator, const MetricSpec *spec, const Rankings *lists,
                                double *per_user)
{
    if (!metric_spec_is_per_user(spec))
        return spec->metric->compute_aggregate(evaluator, spec, lists);
    g_autofree double *owned_values = per_user ? NULL : g_new(double, evaluator->user_count);
    per_user = per_user ? per_user : owned_values;
    size_t max_length = 0, items = evaluator->train ? evaluator->train->item_count : 0;
    for (uint32_t user = 0; user < lists->user_count; user++)
        max_length = MAX(max_length, MIN(spec->k, lists->start[user + 1] - lists->start[user]));
#pragma omp parallel
    {
        g_autofree const double **rating = g_new0(const double *, evaluator->test_item_count);
        g_autofree double *gain = g_new(double, max_length);
        g_autofree double *scratch_values = g_new(double, MAX(max_length, items));
        g_autofree bool *hit = g_new(bool, max_length);
        g_autofree bool *flags = g_new0(bool, items);
        Workspace workspace = {rating, gain, scratch_values, hit, flags};
#pragma omp for schedule(dynamic, 64)
        for (uint32_t i = 0; i < evaluator->user_count; i++)
            per_user[i] = evaluate_user(evaluator, spec, lists, evaluator->users[i], &workspace);
    }
    double sum = 0, defined_count = 0;
    for (uint32_t i = 0; i < evaluator->user_count; i++) {
        bool is_defined = !isnan(per_user[i]);
        sum += is_defined ? per_user[i] : 0;
        defined_count += is_defined;
    }
    return defined_count > 0 ? sum / defined_count : NAN;
}

static double finish_loss(const Metric *metric, double mean_loss)
{
    return metric->finish ? metric->finish(mean_loss) : mean_loss;
}

double evaluator_evaluate_predictions(const Evaluator *evaluator, const MetricSpec *spec,
                                      const double *predicted, double *per_user)
{
    const RatingGroups *held_out = evaluator->held_out;
    double total = 0;
    for (uint32_t i = 0; i < evaluator->user_count; i++) {
        size_t first = held_out->start[evaluator->users[i]], end = held_out->start[evaluator->users[i] + 1];
        double sum = 0;
        for (size_t offset = first; offset < end; offset++)
            sum += spec->metric->loss(predicted[held_out->row[offset]] - held_out->rating[offset]);
        if (per_user)
            per_user[i] = finish_loss(spec->metric, sum / (double)(end - first));
        total += sum;
    }
    return finish_loss(spec->metric, total / (double)held_out->start[held_out->group_count]);
}
