/* The task `evaluate`. */
#include "tasks/core/task.h"
#include "tasks/data/item_features.h"
#include "tasks/io/csv_writer.h"
#include "tasks/metrics/input_checks.h"
#include "tasks/metrics/item_distance.h"
#include "tasks/metrics/partition_file.h"
#include "tasks/metrics/results_file.h"
#include "tasks/metrics/sampled_negatives.h"

#include <math.h>

static const InputSpec inputs[] = {
    {.name = "lists", .is_optional = true, .help = "recommendations: user, item, and rank or score"},
    {.name = "scores", .is_optional = true, .help = "predicted ratings: user, item, score"},
    {.name = "test", .help = "the held-out ratings"},
    {.name = "train", .is_optional = true, .help = "the training ratings, for all beyond-accuracy metrics"},
    INPUT_RELEVANCE,
    {.name = "items", .is_optional = true, .help = "item content, for the distances of epd and eild"},
    {.name = "user_groups",
     .is_optional = true,
     .help = "each user's group (default: the most active, and the rest)"},
    {.name = "item_groups",
     .is_optional = true,
     .help = "each item's group (default: the most rated, and the rest)"},
    {0},
};

static const OutputSpec outputs[] = {
    {.name = "per_user",
     .help = "user, then a column for each metric; one such as coverage repeats its overall value"},
    {.name = "summary", .help = "metric, value, users"},
    {0},
};

static const ParamSpec params[] = {
    {.name = "metrics",
     .is_list = true,
     .is_optional = true,
     .check = metric_spec_check_name,
     .help = "such as rmse or ndcg@10 (default: rmse and mae for scores; ndcg, precision and recall at 10 "
             "for lists)"},
    {.include = relevance_params},
    {.name = "candidates",
     .type = PARAM_CHOICE,
     .choices = CHOICES("all", "test"),
     .default_value = "all",
     .help = "rank all items that are given, or only each user's held-out ones"},
    PARAM_NEGATIVES(NULL,
                    "rank only the candidates that the task `negatives` lists with this value and `seed`"),
    {.name = "score_column", .is_optional = true, .help = "name or position of the scores' column, or none"},
    {.name = "rank_column",
     .is_optional = true,
     .help = "name or position of the lists' column in which lower is better"},
    {.name = "layout",
     .type = PARAM_CHOICE,
     .choices = CHOICES("auto", "adjacency"),
     .default_value = "auto",
     .help = "adjacency if each row of `lists` is a user and that user's items, best first"},
    {.name = "short_lists",
     .type = PARAM_CHOICE,
     .choices = CHOICES("error", "allow"),
     .default_value = "error",
     .help = "if a cut-off is longer than every list"},
    {.name = "overlap",
     .type = PARAM_CHOICE,
     .choices = CHOICES("error", "allow"),
     .default_value = "error",
     .help = "if a test pair is also in train"},
    {.name = "score_scale",
     .type = PARAM_CHOICE,
     .choices = CHOICES("ratings", "any"),
     .default_value = "ratings",
     .help = "the scores that rmse and mae accept"},
    {.name = "discount",
     .type = PARAM_CHOICE,
     .choices = CHOICES("log", "reciprocal", "exponential"),
     .default_value = "log",
     .help = "of the -rank metrics"},
    {.name = "patience",
     .type = PARAM_REAL,
     .default_value = "0.85",
     .min = 0.001,
     .max = 1,
     .help = "base of the exponential discount"},
    {.name = "distance",
     .type = PARAM_CHOICE,
     .choices = CHOICES("cosine", "jaccard"),
     .default_value = "cosine",
     .help = "between items, in epd and eild"},
    {.name = "min_hits",
     .type = PARAM_INT,
     .default_value = "1",
     .min = 1,
     .max = 1e9,
     .help = "minimum number of relevant items for k-call"},
    {.name = "head",
     .type = PARAM_REAL,
     .default_value = "0.2",
     .min = 1e-6,
     .max = 1,
     .help = "fraction of the items that count as popular, and of the users as active"},
    {.name = "user_attribute", .is_optional = true, .help = "the column of user_groups, by name or position"},
    {.name = "item_attribute", .is_optional = true, .help = "the column of item_groups, by name or position"},
    PARAM_SEED,
    {.include = item_params},
    {0},
};

static const char *const *get_metric_names(const Task *task)
{
    static const char *const all_defaults[] = {"rmse", "mae", "ndcg@10", "precision@10", "recall@10", NULL};
    static const char *const score_defaults[] = {"rmse", "mae", NULL};
    const char *const *requested = settings_get_optional_list(task_get_settings(task), "metrics");
    if (requested)
        return requested;
    return !task_has_input(task, "lists")   ? score_defaults
           : task_has_input(task, "scores") ? all_defaults
                                            : all_defaults + 2;
}

static bool is_setting_equal(const Task *task, const char *setting, const char *value)
{
    return g_str_equal(settings_get_string(task_get_settings(task), setting), value);
}

static const char *get_ranking_path(const Task *task)
{
    return task_get_input_path(task, task_has_input(task, "lists") ? "lists" : "scores");
}

static bool check_evaluate(const Task *task, GError **err)
{
    if (!task_has_input(task, "lists") && !task_has_input(task, "scores"))
        return fail(err, "'evaluate' needs the input 'lists' or 'scores'");
    if (settings_has_value(task_get_settings(task), "negatives") &&
        (!task_has_input(task, "train") || is_setting_equal(task, "candidates", "test")))
        return fail(err, "the setting 'negatives' needs the input 'train', and excludes candidates=test");
    for (const char *const *name = get_metric_names(task); *name; name++) {
        MetricSpec spec;
        if (!metric_spec_parse(*name, &spec, err))
            return false;
        const char *missing_input = metric_spec_needs_predictions(&spec) && !task_has_input(task, "scores")
                                        ? "scores"
                                    : spec.metric->needs_train && !task_has_input(task, "train")    ? "train"
                                    : spec.metric->needs_distance && !task_has_input(task, "items") ? "items"
                                                                                                    : NULL;
        if (missing_input)
            return fail(err, "the metric '%s' needs the input '%s'", *name, missing_input);
        if (g_strv_contains(name + 1, *name))
            return fail(err, "the metric '%s' is listed twice", *name);
    }
    return true;
}

typedef struct {
    char **names;
    size_t count;
    MetricSpec *specs;
    Ids *users, *items;
    Ratings *train, *test;
    double *predicted;
    Rankings lists;
    Partition *user_groups, *item_groups;
    ItemFeatures *features;
    EvaluatorOptions options;
} Evaluation;

static void evaluation_clear(Evaluation *evaluation)
{
    g_strfreev(evaluation->names);
    g_free(evaluation->specs);
    g_clear_pointer(&evaluation->train, ratings_free);
    g_clear_pointer(&evaluation->test, ratings_free);
    ids_free(evaluation->users);
    ids_free(evaluation->items);
    g_free(evaluation->predicted);
    rankings_clear(&evaluation->lists);
    partition_free(evaluation->user_groups);
    partition_free(evaluation->item_groups);
    g_clear_pointer(&evaluation->features, item_features_free);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Evaluation, evaluation_clear)

static void log_cold_rows(const Ratings *train, const Ratings *test)
{
    size_t cold_user_count = 0, cold_item_count = 0;
    for (size_t row = 0; row < test->count; row++) {
        cold_user_count += test->user[row] >= train->user_count;
        cold_item_count += test->item[row] >= train->item_count;
    }
    if (cold_user_count || cold_item_count)
        task_log_message(
            "test rows whose user is not in training: %zu; whose item is not: %zu; all are counted",
            cold_user_count, cold_item_count);
}

static bool read_ratings(const Task *task, Evaluation *evaluation, GError **err)
{
    const char *train = task_get_input_path(task, "train"), *test = task_get_input_path(task, "test");
    if (train && !(evaluation->train = ratings_read(train, evaluation->users, evaluation->items, err)))
        return false;
    if (!(evaluation->test = ratings_read(test, evaluation->users, evaluation->items, err)))
        return false;
    if (train && !ratings_check_overlap(evaluation->train, evaluation->test, test, err))
        return false;
    if (train && is_setting_equal(task, "overlap", "error") &&
        !check_no_shared_pairs(evaluation->train, evaluation->test, train, test, err))
        return false;
    if (train)
        log_cold_rows(evaluation->train, evaluation->test);
    return true;
}

/* If the lists are short, the default metrics use the list length as their cut-off, and are renamed to match.
 */
static bool check_cutoffs(const Task *task, Evaluation *evaluation, uint32_t max_cutoff, GError **err)
{
    for (size_t i = 0; i < evaluation->count && is_setting_equal(task, "short_lists", "error"); i++) {
        MetricSpec *spec = &evaluation->specs[i];
        if (spec->k <= max_cutoff)
            continue;
        if (spec->k == MAX_CUTOFF && spec->metric->has_optional_cutoff)
            return fail(err,
                        "%s needs every candidate ranked, and the longest list in %s has %u items; raise "
                        "top_n to the number of items, sample `negatives`, or use %s@%u",
                        evaluation->names[i], get_ranking_path(task), max_cutoff, spec->metric->name,
                        max_cutoff);
        if (settings_get_optional_list(task_get_settings(task), "metrics"))
            return fail(err,
                        "%s needs lists of %u items, and the longest in %s has %u; set top_n=%u in the task "
                        "that produces the lists, lower the cut-off, or set short_lists=allow if no more "
                        "items can be listed",
                        evaluation->names[i], spec->k, get_ranking_path(task), max_cutoff, spec->k);
        spec->k = max_cutoff;
        g_free(evaluation->names[i]);
        evaluation->names[i] = g_strdup_printf("%s@%u", spec->metric->name, max_cutoff);
    }
    return true;
}

/* Names each metric of lists after the sample, so that every table and plot shows it. */
static void label_sampled_metrics(Evaluation *evaluation, uint32_t negative_count)
{
    for (size_t i = 0; i < evaluation->count; i++) {
        if (metric_spec_needs_predictions(&evaluation->specs[i]))
            continue;
        g_autofree char *name = evaluation->names[i];
        evaluation->names[i] = g_strdup_printf("%s" SAMPLED_SUFFIX "%u", name, negative_count);
    }
    task_log_message("each user's held-out items are ranked among %u sampled ones, so these values are not "
                     "comparable with those of a full ranking",
                     negative_count);
}

static bool build_rankings(const Task *task, Evaluation *evaluation, const Results *results, GError **err)
{
    const Settings *settings = task_get_settings(task);
    const Ratings *train = evaluation->train, *test = evaluation->test;
    bool only_held_out = is_setting_equal(task, "candidates", "test");
    uint64_t seed = (uint64_t)settings_get_int(settings, "seed");
    uint32_t max_cutoff = results_get_max_cutoff(results, only_held_out), negative_count = 0;
    evaluation->lists = results_build_rankings(results, only_held_out, seed);
    if (settings_has_value(settings, "negatives")) {
        negative_count = (uint32_t)settings_get_int(settings, "negatives");
        g_auto(Rankings) candidates = sampled_negatives_list_candidates(train, test, negative_count, seed);
        if (!sampled_negatives_filter_lists(&evaluation->lists, &candidates, train, get_ranking_path(task),
                                            err))
            return false;
    } else if (max_cutoff < UINT32_MAX) {
        negative_count = sampled_negatives_infer_count(&evaluation->lists, train, test);
    }
    evaluation->options.lists_all_candidates = negative_count > 0 || max_cutoff == UINT32_MAX;
    if (negative_count == 0)
        return check_cutoffs(task, evaluation, max_cutoff, err);
    label_sampled_metrics(evaluation, negative_count);
    return true;
}

static bool read_results(const Task *task, Evaluation *evaluation, GError **err)
{
    bool needs_predictions = false, needs_rankings = false, has_lists = task_has_input(task, "lists");
    for (size_t i = 0; i < evaluation->count; i++)
        *(metric_spec_needs_predictions(&evaluation->specs[i]) ? &needs_predictions : &needs_rankings) = true;
    const Ratings *train = evaluation->train, *test = evaluation->test;
    const Settings *settings = task_get_settings(task);
    RecommendationFormat format = {settings_get_string_or_default(settings, "score_column", NULL),
                                   settings_get_string_or_default(settings, "rank_column", NULL),
                                   is_setting_equal(task, "layout", "adjacency")};
    g_autoptr(Results) scores = NULL;
    g_autoptr(Results) lists = NULL;
    if ((needs_predictions || !has_lists) &&
        !(scores = results_read(task_get_input_path(task, "scores"), RECOMMENDATION_SCORES, &format, train,
                                test, err)))
        return false;
    if (needs_predictions && !(evaluation->predicted = results_get_predictions(scores, err)))
        return false;
    if (needs_predictions && is_setting_equal(task, "score_scale", "ratings") &&
        !check_rating_scale(evaluation->predicted, train, test, task_get_input_path(task, "scores"), err))
        return false;
    if (!needs_rankings)
        return true;
    if (!evaluator_options_set_relevance(&evaluation->options, task, test, task_get_input_path(task, "test"),
                                         err) ||
        (has_lists && !(lists = results_read(task_get_input_path(task, "lists"), RECOMMENDATION_LISTS,
                                             &format, train, test, err))))
        return false;
    return build_rankings(task, evaluation, lists ? lists : scores, err);
}

static bool read_groups(const Task *task, const char *input, const char *setting, ColumnRole role,
                        const Ids *ids, Partition **groups, GError **err)
{
    const Settings *settings = task_get_settings(task);
    const char *path = task_get_input_path(task, input);
    const char *column = settings_get_string_or_default(settings, setting, NULL);
    if (!path)
        return !column || fail(err, "the setting '%s' needs the input '%s'", setting, input);
    return (*groups = partition_read(path, role, column, ids, err)) != NULL;
}

static bool read_features(const Task *task, Evaluation *evaluation, GError **err)
{
    bool needs_features = false;
    for (size_t i = 0; i < evaluation->count; i++)
        needs_features |= evaluation->specs[i].metric->needs_distance;
    if (!needs_features)
        return true;
    ItemOptions options = item_options_from_settings(task_get_settings(task));
    options.prefer_categories = true;
    /* So that a feature's weight does not depend on the fold or on the lists. */
    options.add_items = true;
    uint32_t known_item_count = ids_get_count(evaluation->items), featureless_count = 0;
    if (!(evaluation->features =
              item_features_read(task_get_input_path(task, "items"), evaluation->items, &options, err)))
        return false;
    for (uint32_t item = 0; item < known_item_count; item++)
        featureless_count += sparse_get_row_length(evaluation->features->vectors, item) == 0;
    if (featureless_count)
        task_log_message("items with no features, excluded from distances: %u", featureless_count);
    return true;
}

static EvaluatorOptions build_evaluator_options(const Settings *settings, const Evaluation *evaluation)
{
    EvaluatorOptions options = evaluation->options;
    options.discount = (Discount)settings_get_choice_index(settings, "discount");
    options.discount_base = settings_get_double(settings, "patience");
    options.min_hits = (uint32_t)settings_get_int(settings, "min_hits");
    options.head_fraction = settings_get_double(settings, "head");
    options.user_groups = evaluation->user_groups;
    options.item_groups = evaluation->item_groups;
    return options;
}

/* `values` has a row for each metric. */
static bool write_per_user_values(const char *path, const Evaluation *evaluation, const Evaluator *evaluator,
                                  const double *values, GError **err)
{
    g_autoptr(CsvWriter) out = csv_writer_open(path, NULL, err);
    if (!out)
        return false;
    csv_write_text(out, "user");
    for (size_t m = 0; m < evaluation->count; m++)
        csv_write_text(out, evaluation->names[m]);
    csv_end_row(out);
    uint32_t count = 0;
    const uint32_t *users = evaluator_get_users(evaluator, &count);
    for (uint32_t i = 0; i < count; i++) {
        csv_write_text(out, ids_get_name(evaluation->users, users[i]));
        for (size_t m = 0; m < evaluation->count; m++)
            csv_write_double(out, values[m * count + i]);
        csv_end_row(out);
    }
    return csv_writer_finish(out, err);
}

static bool compute_and_write_metrics(const Task *task, const Evaluation *evaluation, GError **err)
{
    EvaluatorOptions options = build_evaluator_options(task_get_settings(task), evaluation);
    if (evaluation->features)
        item_distance_configure_options(
            &options, evaluation->features->vectors,
            (Distance)settings_get_choice_index(task_get_settings(task), "distance"));
    g_autoptr(Evaluator) evaluator = evaluator_new(evaluation->train, evaluation->test, &options);
    uint32_t user_count = 0;
    evaluator_get_users(evaluator, &user_count);
    g_autofree double *values = g_new(double, evaluation->count *user_count);
    g_autoptr(CsvWriter) summary =
        csv_writer_open(task_get_output_path(task, "summary"), "metric,value,users", err);
    if (!summary)
        return false;
    for (size_t m = 0; m < evaluation->count; m++) {
        const MetricSpec *spec = &evaluation->specs[m];
        double value =
            metric_spec_needs_predictions(spec)
                ? evaluator_evaluate_predictions(evaluator, spec, evaluation->predicted,
                                                 values + m * user_count)
                : evaluator_evaluate_lists(evaluator, spec, &evaluation->lists, values + m * user_count);
        for (uint32_t i = 0; i < user_count && !metric_spec_is_per_user(spec); i++)
            values[m * user_count + i] = value;
        if (isnan(value))
            task_log_message("%s has no value: %s", evaluation->names[m],
                             metric_spec_is_per_user(spec)
                                 ? "no user has both a relevant candidate and another"
                                 : "fewer than two groups have data");
        uint32_t defined_count = user_count;
        for (uint32_t i = 0; i < user_count && metric_spec_is_per_user(spec); i++)
            defined_count -= isnan(values[m * user_count + i]) != 0;
        csv_write_text(summary, evaluation->names[m]);
        csv_write_double(summary, value);
        csv_write_int(summary, defined_count);
        csv_end_row(summary);
    }
    return csv_writer_finish(summary, err) &&
           write_per_user_values(task_get_output_path(task, "per_user"), evaluation, evaluator, values, err);
}

static bool run_evaluate(const Task *task, GError **err)
{
    g_auto(Evaluation) evaluation = {
        .names = g_strdupv((char **)get_metric_names(task)), .users = ids_new(), .items = ids_new()};
    while (evaluation.names[evaluation.count])
        evaluation.count++;
    evaluation.specs = g_new0(MetricSpec, evaluation.count);
    for (size_t i = 0; i < evaluation.count; i++)
        if (!metric_spec_parse(evaluation.names[i], &evaluation.specs[i], err))
            return false;
    return read_ratings(task, &evaluation, err) && read_results(task, &evaluation, err) &&
           read_groups(task, "user_groups", "user_attribute", ROLE_USER, evaluation.users,
                       &evaluation.user_groups, err) &&
           read_groups(task, "item_groups", "item_attribute", ROLE_ITEM, evaluation.items,
                       &evaluation.item_groups, err) &&
           read_features(task, &evaluation, err) && compute_and_write_metrics(task, &evaluation, err);
}

const TaskType task_evaluate = {
    .name = "evaluate",
    .help = "Measure lists or predicted ratings against held-out ratings\n"
            "Of scores: rmse, mae.\n"
            "Of lists, each with a cut-off as in ndcg@10, which is optional for auc:\n"
            "  accuracy    precision, recall, f1, hit-rate, k-call, map, map-all, mrr, auc, dcg, ndcg, "
            "ndcg-within-list\n"
            "  novelty     epc, efd, epd, eild (each also with -rank, -rel or -rank-rel), epc-recsysexp, "
            "serendipity\n"
            "  popularity  average-popularity, long-tail-share, coverage, gini, entropy, gini-simpson\n"
            "  fairness    user-mad, item-rsp, item-reo",
    .inputs = inputs,
    .outputs = outputs,
    .params = params,
    .check = check_evaluate,
    .run = run_evaluate,
};
