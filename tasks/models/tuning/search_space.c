#include "tasks/models/tuning/search_space.h"

#include "support/suggest.h"
#include "tasks/metrics/metric_spec.h"
#include "tasks/models/model_config.h"

#include <string.h>

static const ParamSpec *find_param(const Variant *model, const char *name, GError **err)
{
    g_autoptr(GPtrArray) rows = g_ptr_array_new();
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    params_flatten(model->params, rows);
    for (guint i = 0; i < rows->len; i++) {
        const ParamSpec *row = rows->pdata[i];
        if (g_str_equal(row->name, name))
            return row;
        g_ptr_array_add(names, (gpointer)row->name);
    }
    g_autofree char *suggestion = suggest_name_from_array(name, names);
    error_set(err, ERROR_INPUT, "the model '%s' has no setting '%s'%s", model->name, name, suggestion);
    return NULL;
}

/* Returns the canonical form of `text`, or NULL if it is not a valid value of `param`. */
static char *canonicalize_value(const ParamSpec *param, const char *text, GError **err)
{
    g_autoptr(GHashTable) given = g_hash_table_new(g_str_hash, g_str_equal);
    g_hash_table_insert(given, (gpointer)param->name, (gpointer)text);
    g_autoptr(Settings) settings = settings_new((const ParamSpec[]){*param, {0}}, given, NULL, NULL, err);
    return settings ? g_strdup(settings_get_string(settings, param->name)) : NULL;
}

static bool check_value(const ParamSpec *param, const char *text, GError **err)
{
    g_autofree char *canonical = canonicalize_value(param, text, err);
    return canonical;
}

/* The setting's type decides whether a range is of integers. */
static bool parse_dimension(Dimension *dimension, const ParamSpec *param, const char *text, GError **err)
{
    if (dimension_is_range_text(text) && param->type != PARAM_INT && param->type != PARAM_REAL)
        return fail(err, "'%s' is not a number, so list its values as A|B", param->name);
    if (!dimension_parse(dimension, text, err))
        return false;
    for (uint32_t i = 0; i < dimension->value_count; i++)
        if (!check_value(param, dimension->values[i], err))
            return false;
    if (dimension->values)
        return true;
    char low[G_ASCII_DTOSTR_BUF_SIZE], high[G_ASCII_DTOSTR_BUF_SIZE];
    g_ascii_formatd(low, sizeof low, "%.15g", dimension->low);
    g_ascii_formatd(high, sizeof high, "%.15g", dimension->high);
    dimension->is_integer = param->type == PARAM_INT;
    return check_value(param, low, err) && check_value(param, high, err);
}

static bool differs_from_default(const Settings *settings, const ParamSpec *param)
{
    if (!settings_has_value(settings, param->name))
        return false;
    g_autofree char *default_value =
        param->default_value ? canonicalize_value(param, param->default_value, NULL) : NULL;
    return g_strcmp0(default_value, settings_get_string(settings, param->name)) != 0;
}

static bool add_dimension(SearchSpace *space, const Settings *settings, const char *text, GError **err)
{
    g_auto(GStrv) parts = g_strsplit(text, "=", 2);
    if (g_strv_length(parts) < 2)
        return fail(err, "write NAME=A|B|C, NAME=LOW..HIGH or NAME=LOW..HIGH:log");
    const ParamSpec *param = find_param(settings_get_variant(settings, "model"), g_strstrip(parts[0]), err);
    if (!param)
        return false;
    if (differs_from_default(settings, param))
        return !settings_has_value(settings, "space") ||
               fail(err, "'%s' is also given a fixed value", param->name);
    for (size_t d = 0; d < space->count; d++)
        if (space->dimensions[d].name == param->name)
            return fail(err, "'%s' is listed twice", param->name);
    Dimension *dimension = &space->dimensions[space->count++];
    dimension->name = param->name;
    return parse_dimension(dimension, param, g_strstrip(parts[1]), err);
}

SearchSpace *search_space_new(const Settings *settings, GError **err)
{
    const Model *model = settings_get_variant(settings, "model");
    MetricSpec spec;
    bool for_lists = settings_has_value(settings, "metric") &&
                     metric_spec_parse(settings_get_string(settings, "metric"), &spec, NULL) &&
                     !metric_spec_needs_predictions(&spec);
    const char *text = settings_get_string_or_default(
        settings, "space", for_lists && model->list_space ? model->list_space : model->space);
    g_auto(GStrv) items = g_strsplit(text ? text : "", ",", -1);
    g_autoptr(SearchSpace) space = g_new(SearchSpace, 1);
    *space = (SearchSpace){.dimensions = g_new0(Dimension, g_strv_length(items) + 1), .for_lists = for_lists};
    for (char **item = items; *item; item++) {
        if (!add_dimension(space, settings, *item, err)) {
            g_prefix_error(err, "setting 'space': in '%s': ", *item);
            return NULL;
        }
    }
    return g_steal_pointer(&space);
}

void search_space_free(SearchSpace *space)
{
    if (!space)
        return;
    for (size_t d = 0; d < space->count; d++)
        dimension_clear(&space->dimensions[d]);
    g_free(space->dimensions);
    g_free(space);
}

void search_space_find_point(const SearchSpace *space, const Settings *settings, double *point)
{
    for (size_t d = 0; d < space->count; d++)
        point[d] = dimension_find_coordinate(
            &space->dimensions[d], settings_get_string_or_default(settings, space->dimensions[d].name, ""));
}

Settings *search_space_build_settings(const SearchSpace *space, const Settings *fixed, const double *point,
                                      GError **err)
{
    g_autoptr(GHashTable) values = model_config_build_string_table(fixed);
    for (size_t d = 0; point && d < space->count; d++)
        g_hash_table_replace(values, g_strdup(space->dimensions[d].name),
                             dimension_format_value(&space->dimensions[d], point[d]));
    g_autoptr(Settings) settings = settings_new(model_config_params, values, NULL, NULL, err);
    return settings && space->for_lists ? model_config_resolve_list_defaults(settings)
                                        : g_steal_pointer(&settings);
}
