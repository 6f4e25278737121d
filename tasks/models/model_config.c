#include "tasks/models/model_config.h"

#include "support/suggest.h"
#include "tasks/core/text_decoder.h"
#include "tasks/io/csv_writer.h"
#include "tasks/io/table.h"

const ParamSpec model_config_params[] = {
    {.name = "model",
     .type = PARAM_CHOICE,
     .variants = model_variants,
     .is_optional = true,
     .help = "the model"},
    PARAM_SEED,
    PARAM_ENCODING,
    {0},
};

static bool check_content_input(const Task *task, const Model *model, GError **err)
{
    return !model->needs_content || task_has_input(task, "items") ||
           fail(err, "the model '%s' needs the input 'items' (item descriptions)", model->variant.name);
}

bool model_config_check_task(const Task *task, GError **err)
{
    const Settings *settings = task_get_settings(task);
    if (task_has_input(task, "settings"))
        return !settings_has_value(settings, "model") ||
               fail(err, "the input 'settings' names the model and all its settings, so omit 'model'");
    if (settings_has_value(settings, "model"))
        return check_content_input(task, settings_get_variant(settings, "model"), err);
    g_autoptr(GPtrArray) names = param_list_choices(&model_config_params[0]);
    g_autofree char *suggestion = suggest_name_from_array("", names);
    return fail(err, "the setting 'model' is required%s", suggestion);
}

static void set_value(GHashTable *values, const char *name, const char *text)
{
    g_hash_table_replace(values, g_strdup(name), g_strdup(text));
}

/* Returns the names of the selected model's settings. */
static GPtrArray *list_model_setting_names(const Settings *settings)
{
    const Variant *variant = settings_get_variant(settings, "model");
    g_autoptr(GPtrArray) rows = g_ptr_array_new();
    params_flatten(variant->params, rows);
    GPtrArray *names = g_ptr_array_new();
    g_ptr_array_add(names, "model");
    for (guint i = 0; i < rows->len; i++) {
        const ParamSpec *row = rows->pdata[i];
        if (settings_has_value(settings, row->name))
            g_ptr_array_add(names, (gpointer)row->name);
    }
    return names;
}

GHashTable *model_config_build_string_table(const Settings *settings)
{
    GHashTable *values = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    set_value(values, "seed", settings_get_string(settings, "seed"));
    if (!settings_has_value(settings, "model"))
        return values;
    g_autoptr(GPtrArray) names = list_model_setting_names(settings);
    for (guint i = 0; i < names->len; i++)
        set_value(values, names->pdata[i], settings_get_string(settings, names->pdata[i]));
    return values;
}

static bool read_setting_values(const char *path, GHashTable *values, GError **err)
{
    g_autoptr(Table) table = table_open(path, err);
    int name = table ? table_require_column(table, "setting", err) : -1;
    int value = name >= 0 ? table_require_column(table, "value", err) : -1;
    if (value < 0)
        return false;
    while (table_next(table, err)) {
        const char *key = table_get_field(table, name, NULL);
        if (g_hash_table_contains(values, key))
            return table_set_error(table, err, "'%s' is already set, here or by the task", key);
        set_value(values, key, table_get_field(table, value, NULL));
    }
    if (*err)
        return false;
    return g_hash_table_contains(values, "model") ||
           fail(err, "%s: no row defines the setting 'model'", path);
}

Settings *model_config_resolve_settings(const Task *task, GError **err)
{
    g_autoptr(GHashTable) values = model_config_build_string_table(task_get_settings(task));
    const char *path = task_get_input_path(task, "settings");
    if (path && !read_setting_values(path, values, err))
        return NULL;
    Settings *settings = settings_new(model_config_params, values, NULL, NULL, err);
    if (!settings)
        g_prefix_error(err, "%s: ", path);
    return settings;
}

bool model_config_uses_list_default(const Settings *settings)
{
    const Model *model = settings_get_variant(settings, "model");
    g_auto(GStrv) assignment = model->list_default ? g_strsplit(model->list_default, "=", 2) : NULL;
    return assignment && g_str_equal(settings_get_string(settings, assignment[0]), "auto");
}

Settings *model_config_resolve_list_defaults(const Settings *settings)
{
    g_autoptr(GHashTable) values = model_config_build_string_table(settings);
    if (model_config_uses_list_default(settings)) {
        const Model *model = settings_get_variant(settings, "model");
        g_auto(GStrv) assignment = g_strsplit(model->list_default, "=", 2);
        set_value(values, assignment[0], assignment[1]);
    }
    return settings_new(model_config_params, values, NULL, NULL, NULL);
}

Settings *model_config_halve_rate(const Settings *settings)
{
    g_autoptr(GHashTable) values = model_config_build_string_table(settings);
    char rate[G_ASCII_DTOSTR_BUF_SIZE];
    set_value(values, "rate",
              g_ascii_formatd(rate, sizeof rate, "%.6g", settings_get_double(settings, "rate") / 2));
    return settings_new(model_config_params, values, NULL, NULL, NULL);
}

bool model_config_write(const Settings *settings, const char *path, GError **err)
{
    g_autoptr(CsvWriter) out = csv_writer_open(path, "setting,value", err);
    if (!out)
        return false;
    g_autoptr(GPtrArray) names = list_model_setting_names(settings);
    for (guint i = 0; i < names->len; i++) {
        csv_write_text(out, names->pdata[i]);
        csv_write_text(out, settings_get_string(settings, names->pdata[i]));
        csv_end_row(out);
    }
    return csv_writer_finish(out, err);
}

TrainingSet *model_config_read_training_set(const Task *task, const char *name, const Settings *settings,
                                            GError **err)
{
    const Model *model = settings_get_variant(settings, "model");
    if (!model->needs_content)
        return training_set_read(task_get_input_path(task, name), NULL, NULL, err);
    if (!check_content_input(task, model, err))
        return NULL;
    if (settings_has_value(settings, "encoding")) /* may be set by the input `settings` */
        text_decoder_set_encoding(settings_get_string(settings, "encoding"));
    ItemOptions options = item_options_from_settings(settings);
    options.add_items = settings_get_bool(settings, "new_items");
    return training_set_read(task_get_input_path(task, name), task_get_input_path(task, "items"), &options,
                             err);
}

bool model_config_check_ratings_vary(const FittedModel *fitted, const Settings *settings, GError **err)
{
    const TrainingSet *training = fitted->training;
    return !fitted->predicts_ratings || training->min_rating < training->max_rating ||
           fail(err,
                "every training rating is %g, so '%s', which predicts ratings, has nothing to learn; models "
                "such as ease, implicit-als and rp3beta learn from implicit feedback",
                training->min_rating, settings_get_string(settings, "model"));
}

FittedModel *model_config_fit_model(const TrainingSet *training, const Settings *settings, GError **err)
{
    const Model *model = settings_get_variant(settings, "model");
    FittedModel *fitted = model->fit(training, settings, err);
    g_autoptr(GError) warning = NULL;
    if (fitted && !model_config_check_ratings_vary(fitted, settings, &warning))
        task_log_message("%s", warning->message);
    return fitted;
}
