/* The task `ridge`: a weighted hybrid, by ridge regression on a table of features. On the tables of
 * `features` that is stacking (Breiman, 1996), STREAM (Bao et al., 2009) or FWLS (Sill et al., 2009). */
#include "tasks/core/text_decoder.h"
#include "tasks/evolve/front.h"
#include "tasks/hybrid/input_features.h"
#include "tasks/hybrid/ridge.h"
#include "tasks/io/csv_writer.h"

#include <math.h>

typedef struct {
    const FeatureTable *table; /* the training table */
    double *weights;
    double intercept;
} LinearModel;

static bool check_ridge(const Task *task, GError **err)
{
    return task_has_input(task, "apply") == task_has_input(task, "scales") ||
           fail(err,
                "the inputs 'apply' and 'scales' must be set together: 'scales' converts scores to ratings");
}

static bool check_rating_variance(const FeatureTable *table, const char *path, GError **err)
{
    float min_rating = INFINITY, max_rating = -INFINITY;
    for (uint32_t group = 0; group < table->group_count; group++) {
        for (size_t row = table->start[group]; row < table->start[group] + table->ranked_count[group];
             row++) {
            min_rating = MIN(min_rating, table->rating[row]);
            max_rating = MAX(max_rating, table->rating[row]);
        }
    }
    return min_rating < max_rating ||
           fail(err,
                "%s has no two different ratings to learn from; for implicit feedback, build the table from "
                "`candidates`, so that it includes negative examples",
                path);
}

static bool write_solution(const LinearModel *model, const char *path, GError **err)
{
    g_autoptr(CsvWriter) out = csv_writer_open(path, NULL, err);
    if (!out)
        return false;
    csv_write_text(out, "intercept");
    for (size_t k = 0; k < model->table->feature_count; k++) {
        g_autofree char *name = g_strconcat(WEIGHT_PREFIX, model->table->names[k], NULL);
        csv_write_text(out, name);
    }
    csv_end_row(out);
    csv_write_double(out, model->intercept);
    for (size_t k = 0; k < model->table->feature_count; k++)
        csv_write_double(out, model->weights[k]);
    csv_end_row(out);
    return csv_writer_finish(out, err);
}

static bool apply_model(const Task *task, const LinearModel *model, CsvWriter *out, GError **err)
{
    g_autoptr(GPtrArray) no_features = input_features_new();
    FeatureScale scale = {.low = NAN};
    const char *path = task_get_input_path(task, "apply"), *scales = task_get_input_path(task, "scales");
    if (!input_features_read_scales(no_features, &scale, scales, err))
        return false;
    if (isnan(scale.low))
        return fail(err, "%s has no row for the column 'rating'", scales);
    g_autoptr(FeatureTable) table = feature_table_read(path, NULL, err);
    if (!table)
        return false;
    bool has_same_features = table->feature_count == model->table->feature_count;
    for (size_t k = 0; has_same_features && k < table->feature_count; k++)
        has_same_features = g_str_equal(table->names[k], model->table->names[k]);
    if (!has_same_features)
        return fail(err, "%s and %s must have the same features, in the same order",
                    task_get_input_path(task, "table"), path);
    for (uint32_t group = 0; group < table->group_count; group++) {
        for (size_t row = table->start[group]; row < table->start[group] + table->ranked_count[group];
             row++) {
            double normalized_score = model->intercept + feature_table_score_row(table, row, model->weights);
            csv_write_text(out, ids_get_name(table->users, table->user[group]));
            csv_write_text(out, ids_get_name(table->items, table->item[row]));
            csv_write_double(out, scale.low + CLAMP(normalized_score, 0, 1) * (scale.high - scale.low));
            csv_end_row(out);
        }
    }
    return true;
}

static bool run_ridge(const Task *task, GError **err)
{
    const Settings *settings = task_get_settings(task);
    g_autoptr(FeatureTable) table = feature_table_read(task_get_input_path(task, "table"), NULL, err);
    if (!table || !check_rating_variance(table, task_get_input_path(task, "table"), err))
        return false;
    g_autoptr(Ridge) ridge = ridge_new(table, (const float *const[]){table->rating}, 1, &(RidgeOptions){0});
    g_autofree double *weights = g_new0(double, table->feature_count);
    LinearModel model = {.table = table, .weights = weights};
    model.intercept = (settings_get_bool(settings, "non_negative") ? ridge_solve_nonnegative : ridge_solve)(
        ridge, (double[]){1}, settings_get_double(settings, "l2"), weights);
    if (!write_solution(&model, task_get_output_path(task, "solution"), err))
        return false;
    g_autoptr(CsvWriter) out = csv_writer_open(task_get_output_path(task, "scores"), "user,item,score", err);
    return out && (!task_has_input(task, "apply") || apply_model(task, &model, out, err)) &&
           csv_writer_finish(out, err);
}

static const InputSpec inputs[] = {
    {.name = "table", .help = "the rows to learn from: `features` of the validation pairs"},
    {.name = "apply", .is_optional = true, .help = "the rows to score, such as `features` of the test pairs"},
    {.name = "scales",
     .is_optional = true,
     .help = "with `apply`: the `scales` that both tables were made with"},
    {0},
};

static const OutputSpec outputs[] = {
    {.name = "solution", .help = "intercept, then w_NAME for each feature; for `predict`"},
    {.name = "scores", .help = "user,item,score: predicted ratings; no rows without the input `apply`"},
    {0},
};

static const ParamSpec params[] = {
    {.name = "l2",
     .type = PARAM_REAL,
     .default_value = "0.01",
     .max = 1e12,
     .help = "penalty on the weights of the standardised features, against the mean squared error"},
    {.name = "non_negative", .type = PARAM_BOOL, .default_value = "false", .help = "allow no weight below 0"},
    PARAM_ENCODING,
    {0},
};

const TaskType task_ridge = {
    .name = "ridge",
    .help = "Weigh a table's features to predict its ratings, by ridge regression",
    .inputs = inputs,
    .outputs = outputs,
    .params = params,
    .check = check_ridge,
    .run = run_ridge,
};
