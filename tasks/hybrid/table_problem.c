#include "tasks/hybrid/table_problem.h"

#include "tasks/data/item_features.h"
#include "tasks/data/relevance.h"
#include "tasks/hybrid/fitness.h"
#include "tasks/hybrid/initial_population.h"
#include "tasks/metrics/item_distance.h"

#include <float.h>
#include <math.h>

#define DEFAULT_THRESHOLD 0.75

struct TableProblem {
    NamedProblem named;
    Objective objectives[MAX_OBJECTIVES];
    double threshold;
    FeatureTable *table;
    Ratings *train;
    ItemFeatures *content;
    Fitness *fitness;
    Population *seeds, *basis;
};

const ParamSpec table_problem_params[] = {
    PARAM_HYBRID_TOP_N,
    {.name = "threshold",
     .type = PARAM_REAL,
     .is_optional = true,
     .help = "minimum rating of a relevant item, on the table's scale (default: from `relevance`, or 0.75)"},
    {.name = "threshold_gain",
     .type = PARAM_BOOL,
     .default_value = "true",
     .help = "in ndcg, a rating below the threshold has no gain"},
    {.name = "weights",
     .type = PARAM_CHOICE,
     .choices = CHOICES("nonnegative", "signed", "regression"),
     .default_value = "nonnegative",
     .help =
         "each in [0, 1]; each in [-1, 1]; or mixtures of four signed regression fits, which overfit less"},
    {.name = "initial",
     .type = PARAM_CHOICE,
     .choices = CHOICES("seeded", "random"),
     .default_value = "seeded",
     .help = "the first generation: with ridge fits and the single features, or all random"},
    {0},
};

bool table_problem_check_inputs(const Task *task, GError **err)
{
    for (const char *const *name = settings_get_list(task_get_settings(task), "objectives", NULL); *name;
         name++) {
        Objective objective;
        if (!objective_parse(*name, &objective, err))
            return false;
        const Metric *metric = objective.metric_spec.metric;
        if (objective.kind == OBJECTIVE_GENERIC && metric->needs_train && !task_has_input(task, "train"))
            return fail(err, "the objective '%s' needs the input 'train'", *name);
        if (metric->needs_distance && !task_has_input(task, "items"))
            return fail(err, "the objective '%s' needs the input 'items'", *name);
    }
    return true;
}

/* Rejects ratings on a different scale from `threshold`, which would silently give a wrong front. */
static bool check_ratings(const FeatureTable *table, const char *path, double threshold, GError **err)
{
    if (!table->has_ratings)
        return fail(err, "%s has no column 'rating'", path);
    float low = table->rating[0], high = low;
    for (size_t row = 1; row < table->row_count; row++) {
        low = MIN(low, table->rating[row]);
        high = MAX(high, table->rating[row]);
    }
    if (low < 0)
        return fail(err, "%s has the rating %g; gains cannot be negative, so scale the ratings to [0, 1]",
                    path, low);
    if (!rating_is_relevant(high, threshold))
        return fail(err, "no rating in %s reaches the threshold %g; the highest is %g", path, threshold,
                    high);
    if (high > 1 && low < high && threshold > FLT_MIN && threshold < 1)
        return fail(err,
                    "the ratings in %s run from %g to %g, but the threshold %g is for ratings from 0 to 1; "
                    "set 'threshold' on their scale",
                    path, low, high, threshold);
    if (low == high)
        task_log_message(
            "every row has the same rating, so all lists are equally accurate; add unrated rows with "
            "`candidates`");
    return true;
}

/* With the input `relevance` the table holds gains, in which 0 is a row that is not held out. */
static bool read_threshold(const Task *task, double *threshold, GError **err)
{
    Relevance relevance;
    if (!relevance_from_task(task, &relevance, err))
        return false;
    if (settings_has_value(task_get_settings(task), "threshold"))
        *threshold = relevance.threshold;
    else if (!task_has_input(task, "relevance"))
        *threshold = DEFAULT_THRESHOLD;
    else
        *threshold = relevance.binary_gain ? 1 : MAX(relevance.threshold, FLT_MIN);
    return true;
}

static bool read_inputs(TableProblem *problem, const Task *task, GError **err)
{
    const char *path = task_get_input_path(task, "table"), *train = task_get_input_path(task, "train");
    FeatureTable *table = problem->table = feature_table_read(path, task_get_input_path(task, "keys"), err);
    if (!table || !read_threshold(task, &problem->threshold, err) ||
        !check_ratings(table, path, problem->threshold, err))
        return false;
    uint32_t table_item_count = ids_get_count(table->items);
    if (train && !(problem->train = ratings_read(train, table->users, table->items, err)))
        return false;
    bool has_common_item = !train;
    for (size_t row = 0; !has_common_item && row < problem->train->count; row++)
        has_common_item = problem->train->item[row] < table_item_count;
    if (!has_common_item)
        return fail(err, "%s has none of the items of %s; do both name items in the same way?", train, path);
    if (isnan(table->novelty[0])) {
        feature_table_compute_novelty(table, problem->train);
        if (!train)
            task_log_message(
                "the table has no novelty and there is no 'train', so items' raters are counted in the "
                "table");
    }
    return true;
}

/* As `evaluate_batch` reads them by default. */
static bool read_distances(TableProblem *problem, const char *path, EvaluatorOptions *evaluator_options,
                           GError **err)
{
    ItemOptions options = {.prefer_categories = true, .add_items = true};
    if (!(problem->content = item_features_read(path, problem->table->items, &options, err)))
        return false;
    item_distance_configure_options(evaluator_options, problem->content->vectors, DISTANCE_COSINE);
    return true;
}

TableProblem *table_problem_open(const Task *task, GError **err)
{
    const Settings *settings = task_get_settings(task);
    g_autoptr(TableProblem) problem = g_new0(TableProblem, 1);
    if (!read_inputs(problem, task, err))
        return NULL;
    NamedProblem *named = &problem->named;
    FitnessOptions options = {problem->objectives,
                              .top_n = (uint32_t)settings_get_int(settings, "top_n"),
                              .threshold = problem->threshold,
                              .threshold_gain = settings_get_bool(settings, "threshold_gain"),
                              .train = problem->train,
                              .signed_weights =
                                  !g_str_equal(settings_get_string(settings, "weights"), "nonnegative")};
    if (task_has_input(task, "items") &&
        !read_distances(problem, task_get_input_path(task, "items"), &options.evaluator_options, err))
        return NULL;
    const char *const *names = settings_get_list(settings, "objectives", &options.objective_count);
    for (size_t k = 0; k < options.objective_count; k++) {
        if (!objective_parse(names[k], &problem->objectives[k], err))
            return NULL;
        named->objective_names[k] = names[k];
        named->is_negated[k] = objective_is_negated(&problem->objectives[k]);
    }
    if (g_str_equal(settings_get_string(settings, "weights"), "regression"))
        options.basis = problem->basis = fit_regression_basis(problem->table, &options);
    if (g_str_equal(settings_get_string(settings, "initial"), "seeded")) {
        problem->seeds = initial_population_create(problem->table, &options,
                                                   (size_t)settings_get_int(settings, "population") * 3 / 4);
        named->problem.seeds = problem->seeds->genes;
        named->problem.seed_count = problem->seeds->count;
    }
    named->problem.data = problem->fitness = fitness_new(problem->table, &options);
    named->problem.evaluate_batch = fitness_evaluate_batch;
    named->problem.variable_count = options.basis ? options.basis->count : problem->table->feature_count;
    named->problem.is_nonseparable = true;
    named->problem.objective_count = options.objective_count;
    named->expand_solutions = fitness_decode_weights;
    named->variable_names = (const char *const *)problem->table->names;
    return g_steal_pointer(&problem);
}

void table_problem_close(TableProblem *problem)
{
    if (!problem)
        return;
    fitness_free(problem->fitness);
    population_free(problem->seeds);
    population_free(problem->basis);
    g_clear_pointer(&problem->content, item_features_free);
    g_clear_pointer(&problem->train, ratings_free);
    feature_table_free(problem->table);
    g_free(problem);
}

const NamedProblem *table_problem_get_named_problem(const TableProblem *problem)
{
    return &problem->named;
}
