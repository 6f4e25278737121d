/* The task `tune`. It has no input for test ratings, and does not run without validation ratings. */
#include "support/search/study.h"
#include "tasks/io/csv_writer.h"
#include "tasks/metrics/evaluator.h"
#include "tasks/models/model_config.h"
#include "tasks/models/ranking.h"
#include "tasks/models/tuning/search_space.h"
#include "tasks/models/tuning/validation.h"

#include <math.h>

typedef struct {
    Settings *settings;
    double value;     /* NaN if it failed */
    double objective; /* higher is better; minus infinity if it failed */
} Trial;

typedef struct {
    const SearchSpace *space;
    const Settings *settings;
    Study *study;
    Trial *trials;
    GHashTable *first_trials; /* from the varied settings to their first trial */
    const char *metric;
    Validation *validation;
    size_t failure_count;
    GError *first_error; /* the first */
} Tuning;

static void tuning_clear(Tuning *tuning)
{
    for (size_t n = 0; n < tuning->study->trial_count; n++)
        settings_free(tuning->trials[n].settings);
    g_free(tuning->trials);
    g_hash_table_unref(tuning->first_trials);
    study_free(tuning->study);
    validation_free(tuning->validation);
    g_clear_error(&tuning->first_error);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Tuning, tuning_clear)

static size_t get_count_or_zero(const Settings *settings, const char *name)
{
    return settings_has_value(settings, name) ? (size_t)settings_get_int(settings, name) : 0;
}

static StudyOptions build_study_options(const SearchSpace *space, const Settings *settings)
{
    return (StudyOptions){.sampler = sampler_find(settings_get_string(settings, "search"), NULL),
                          .dimensions = space->dimensions,
                          .dimension_count = space->count,
                          .objective_count = 1,
                          .seed = (uint64_t)settings_get_int(settings, "seed"),
                          .warm_up_count = get_count_or_zero(settings, "warm_up"),
                          .step_count = get_count_or_zero(settings, "steps")};
}

static double count_trials(const SearchSpace *space, const Settings *settings)
{
    if (g_str_equal(settings_get_string_or_default(settings, "trials", ""), "0"))
        return 0;
    if (space->count == 0)
        return 1;
    StudyOptions options = build_study_options(space, settings);
    return options.sampler->count_points ? options.sampler->count_points(&options)
                                         : (double)settings_get_int(settings, "trials");
}

static bool check_metric(const char *name, GError **err)
{
    MetricSpec spec;
    if (!metric_spec_parse(name, &spec, err))
        return false;
    if (spec.metric->direction == DIRECTION_UNKNOWN)
        return fail(err, "'%s' has no optimisation direction", name);
    return !spec.metric->needs_distance ||
           fail(err, "'%s' needs item distances, which `tune` does not support", name);
}

static bool check_tune(const Task *task, GError **err)
{
    g_autoptr(SearchSpace) space =
        model_config_check_task(task, err) ? search_space_new(task_get_settings(task), err) : NULL;
    if (!space)
        return false;
    double trials = count_trials(space, task_get_settings(task));
    return trials <= MAX_TRIALS ||
           fail(err, "the grid has %.0f points, and the limit is %d; use fewer values, or search=tpe", trials,
                MAX_TRIALS);
}

/* The first trial with the same settings, which may be this one. */
static const Trial *find_first_equal_trial(const Tuning *tuning, Trial *trial)
{
    const SearchSpace *space = tuning->space;
    g_autoptr(GString) key = g_string_new(NULL);
    for (size_t d = 0; d < space->count; d++)
        g_string_append_printf(
            key, "%s|", settings_get_string_or_default(trial->settings, space->dimensions[d].name, ""));
    if (!g_hash_table_contains(tuning->first_trials, key->str))
        g_hash_table_insert(tuning->first_trials, g_strdup(key->str), trial);
    return g_hash_table_lookup(tuning->first_trials, key->str);
}

/* If the model cannot be fitted with the trial's settings, the trial fails but the task continues. */
static bool evaluate_trial(Tuning *tuning, const Task *task, Trial *trial, GError **err)
{
    const Model *model = settings_get_variant(trial->settings, "model");
    if (model->needs_content) /* the trial's settings affect how the item file is read */
        g_clear_pointer(&tuning->validation, validation_free);
    if (!tuning->validation && !(tuning->validation = validation_new(task, trial->settings, err)))
        return false;
    if (!validation_evaluate_model(tuning->validation, trial->settings, &tuning->metric, &trial->value,
                                   tuning->first_error ? NULL : &tuning->first_error))
        trial->value = NAN;
    return true;
}

/* Adds the next trial to the study, and returns its settings. */
static Settings *propose_settings(const Tuning *tuning, GError **err)
{
    /* The first trial uses the defaults, so that a short search is never worse than no search. */
    if (tuning->study->trial_count > 0 || tuning->study->options.sampler->count_points ||
        settings_has_value(tuning->settings, "space"))
        return search_space_build_settings(tuning->space, tuning->settings,
                                           study_propose_trial(tuning->study), err);
    Settings *defaults = search_space_build_settings(tuning->space, tuning->settings, NULL, err);
    if (!defaults)
        return NULL;
    double point[MAX_DIMENSIONS] = {0};
    search_space_find_point(tuning->space, defaults, point);
    study_add_trial(tuning->study, point);
    return defaults;
}

static bool run_trial(Tuning *tuning, const Task *task, GError **err)
{
    Trial *trial = &tuning->trials[tuning->study->trial_count];
    if (!(trial->settings = propose_settings(tuning, err)))
        return false;
    const Trial *first = find_first_equal_trial(tuning, trial);
    if (first != trial)
        trial->value = first->value;
    else if (!evaluate_trial(tuning, task, trial, err))
        return false;
    if (isnan(trial->value)) {
        tuning->failure_count++;
        trial->objective = -INFINITY;
    } else {
        trial->objective =
            metric_spec_find_direction(tuning->metric) == DIRECTION_MINIMIZE ? -trial->value : trial->value;
    }
    study_report_trial(tuning->study, &trial->objective);
    return true;
}

static bool write_trials(const Tuning *tuning, const char *path, GError **err)
{
    const SearchSpace *space = tuning->space;
    g_autoptr(CsvWriter) out = csv_writer_open(path, NULL, err);
    if (!out)
        return false;
    csv_write_text(out, "trial");
    for (size_t d = 0; d < space->count; d++)
        csv_write_text(out, space->dimensions[d].name);
    csv_write_text(out, tuning->metric ? tuning->metric : "value");
    csv_end_row(out);
    for (size_t n = 0; n < tuning->study->trial_count; n++) {
        csv_write_int(out, (int64_t)n + 1);
        for (size_t d = 0; d < space->count; d++)
            csv_write_text(out, settings_get_string_or_default(tuning->trials[n].settings,
                                                               space->dimensions[d].name, ""));
        csv_write_double(out, tuning->trials[n].value);
        csv_end_row(out);
    }
    return csv_writer_finish(out, err);
}

static bool write_results(const Tuning *tuning, const Task *task, GError **err)
{
    size_t trial_count = tuning->study->trial_count;
    if (trial_count == 0)
        return model_config_write(tuning->settings, task_get_output_path(task, "settings"), err) &&
               write_trials(tuning, task_get_output_path(task, "trials"), err);
    if (tuning->first_error && tuning->failure_count == trial_count)
        return fail(err, "every trial failed: %s", tuning->first_error->message);
    if (tuning->first_error)
        task_log_message("trials that failed: %zu; the first because %s", tuning->failure_count,
                         tuning->first_error->message);
    size_t best_index = 0;
    for (size_t n = 1; n < trial_count; n++)
        if (tuning->trials[n].objective > tuning->trials[best_index].objective)
            best_index = n;
    task_log_message("trial %zu of %zu is the best, with %s %.6g on the validation ratings", best_index + 1,
                     trial_count, tuning->metric, tuning->trials[best_index].value);
    return model_config_write(tuning->trials[best_index].settings, task_get_output_path(task, "settings"),
                              err) &&
           write_trials(tuning, task_get_output_path(task, "trials"), err);
}

static bool run_tune(const Task *task, GError **err)
{
    const Settings *settings = task_get_settings(task);
    g_autoptr(SearchSpace) space = search_space_new(settings, err);
    if (!space)
        return false;
    size_t trials = (size_t)count_trials(space, settings);
    StudyOptions options = build_study_options(space, settings);
    g_auto(Tuning) tuning = {.space = space,
                             .settings = settings,
                             .study = study_new(&options),
                             .trials = g_new0(Trial, trials),
                             .first_trials = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                             .metric = settings_get_string_or_default(settings, "metric", NULL)};
    while (tuning.study->trial_count < trials)
        if (!run_trial(&tuning, task, err))
            return false;
    return write_results(&tuning, task, err);
}

static const InputSpec inputs[] = {
    {.name = "fit", .help = "the ratings that each trial learns from: `fit` of `folds`"},
    {.name = "validation",
     .help = "the ratings that evaluate each trial: `validation` of `folds`, never `test`"},
    INPUT_RELEVANCE,
    INPUT_CONTENT,
    {0},
};

static const OutputSpec outputs[] = {
    {.name = "settings", .help = "setting,value: the best trial, for `score` and `recommend`"},
    {.name = "trials", .help = "each trial's settings and its value on the validation ratings"},
    {0},
};

static const ParamSpec trial_params[] = {
    {.name = "trials",
     .type = PARAM_INT,
     .default_value = "30",
     .max = MAX_TRIALS,
     .help = "points to try; 0 writes the given settings without a search"},
    {0},
};

static const ParamSpec tpe_params[] = {
    {.include = trial_params},
    {.name = "warm_up",
     .type = PARAM_INT,
     .default_value = "10",
     .min = 1,
     .max = MAX_TRIALS,
     .help = "random trials to start from"},
    {0},
};

static const ParamSpec grid_params[] = {
    {.name = "steps",
     .type = PARAM_INT,
     .default_value = "4",
     .min = 2,
     .max = MAX_TRIALS,
     .help = "values along each range, including both bounds"},
    {0},
};

/* Named as in support/search. */
static const Variant tpe_search = {"tpe", "samples near the best completed trials", tpe_params};
static const Variant random_search = {"random", "independent uniform draws", trial_params};
static const Variant grid_search = {"grid", "every combination", grid_params};

static const ParamSpec params[] = {
    {.include = model_config_params},
    {.name = "space",
     .is_list = true,
     .is_optional = true,
     .help = "what to vary: NAME=A|B|C, NAME=LOW..HIGH or NAME=LOW..HIGH:log (default: the model's search "
             "space)"},
    {.name = "search",
     .type = PARAM_CHOICE,
     .variants = (const Variant *const[]){&tpe_search, &random_search, &grid_search, NULL},
     .default_value = "tpe",
     .help = "how to choose the trials"},
    {.name = "metric",
     .is_optional = true,
     .check = check_metric,
     .help = "the metric to optimise (default: rmse if the model predicts ratings, else ndcg@10)"},
    {.include = relevance_params},
    PARAM_COLD,
    {0},
};

const TaskType task_tune = {
    .name = "tune",
    .help = "Choose a model's settings on validation ratings\n"
            "Settings that are outside the space keep their given or default values.",
    .inputs = inputs,
    .outputs = outputs,
    .params = params,
    .check = check_tune,
    .run = run_tune,
};
