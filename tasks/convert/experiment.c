#include "tasks/convert/experiment.h"

#include "support/vformat.h"
#include "tasks/convert/counterparts.h"

#include <string.h>

enum { DEFAULT_TOP_N = 10 };

static const char *const sections[] = {"preprocessing", "metafeatures", "recommenders", "hybrid",
                                       "metrics",       "results",      "visualization"};

void add_conversion_note(GPtrArray *notes, const char *path, const char *format, ...)
{
    FORMAT_VARARGS(text, format);
    g_ptr_array_add(notes, g_strconcat(path, ": ", text, NULL));
}

char *join_config_path(const char *path, const char *key)
{
    return g_strconcat(path, *path ? "." : "", key, NULL);
}

static bool is_absent(json_t *value)
{
    const char *key = NULL, *text = json_string_value(value);
    size_t index = 0;
    json_t *child = NULL;
    json_object_foreach(value, key, child)
        if (!is_absent(child))
            return false;
    json_array_foreach(value, index, child)
        if (!is_absent(child))
            return false;
    return text ? !*text || g_str_equal(text, "None") : !json_is_number(value) && !json_is_boolean(value);
}

static char *format_value(const json_t *value)
{
    return json_is_string(value)
               ? g_strdup(json_string_value(value))
               : json_dumps(value, JSON_ENCODE_ANY | JSON_COMPACT | JSON_REAL_PRECISION(15));
}

static void list_unconverted_values(GString *list, json_t *config, const char *path)
{
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(config, key, value) {
        g_autofree char *inner_path =
            g_str_equal(key, "parameters") ? g_strdup(path) : join_config_path(path, key);
        g_autofree char *text = json_is_object(value) || is_absent(value) ? NULL : format_value(value);
        if (text)
            g_string_append_printf(list, "%s%s=%s", list->len ? ", " : "", inner_path, text);
        list_unconverted_values(list, value, inner_path);
    }
}

void report_unconverted_values(GPtrArray *notes, json_t *config, const char *path)
{
    g_autoptr(GString) list = g_string_new(NULL);
    list_unconverted_values(list, config, "");
    if (list->len)
        add_conversion_note(notes, path, "no counterpart for %s", list->str);
}

static void add_setting(json_t *settings, const char *assignment, const char *value)
{
    const char *equals = strchr(assignment, '=');
    if (equals)
        json_object_setn_new(settings, assignment, (size_t)(equals - assignment),
                             json_string(g_str_equal(equals, "=%") ? value : equals + 1));
}

static void convert_parameters(const Experiment *experiment, const char *module, json_t *parameters,
                               json_t *settings, const char *path)
{
    const char *key = NULL;
    json_t *value = NULL;
    void *next = NULL;
    json_object_foreach_safe(parameters, next, key, value)
    {
        convert_parameters(experiment, module, value, settings, path); /* such as plot_types */
        if (json_is_object(value) || json_is_array(value) || is_absent(value))
            continue;
        g_autofree char *text = format_value(value);
        const ParameterCounterpart *counterpart = find_parameter_counterpart(module, key, text);
        if (!counterpart)
            continue;
        if (counterpart->caveat)
            add_conversion_note(experiment->notes, path, "%s=%s: %s", key, text, counterpart->caveat);
        add_setting(settings, counterpart->setting, text);
        json_object_del(parameters, key);
    }
}

static void remove_class_names(json_t *module)
{
    json_object_del(module, "module");
    json_object_del(module, "class");
    json_object_del(module, "class_name");
}

static bool read_module(Experiment *experiment, const char *section, json_t *module, const char *parent_path,
                        GError **err)
{
    const char *name = json_string_value(json_object_get(module, "module"));
    name = name ? name : json_string_value(json_object_get(module, "class"));
    if (!name)
        return fail(err, "%s has an entry without a \"module\"", parent_path);
    name = strrchr(name, '.') ? strrchr(name, '.') + 1 : name;
    g_autofree char *path = join_config_path(parent_path, name);
    const ModuleCounterpart *counterpart = find_module_counterpart(section, name);
    if (!counterpart) {
        const char *class_name = json_string_value(json_object_get(module, "class_name"));
        add_conversion_note(experiment->notes, path, "the module (%s) has no counterpart, and is left out",
                            class_name ? class_name : name);
        return true;
    }
    if (counterpart->caveat)
        add_conversion_note(experiment->notes, path, "%s", counterpart->caveat);
    json_t *settings = json_object();
    json_array_append_new(
        experiment->stages[counterpart->stage],
        json_pack("{s:s, s:s, s:o}", "name", counterpart->name, "path", path, "with", settings));
    g_auto(GStrv) assignments = g_strsplit(counterpart->settings ? counterpart->settings : "", " ", -1);
    for (char **assignment = assignments; *assignment; assignment++)
        add_setting(settings, *assignment, "");
    convert_parameters(experiment, counterpart->module, json_object_get(module, "parameters"), settings,
                       path);
    remove_class_names(module);
    report_unconverted_values(experiment->notes, module, path);
    return true;
}

static bool extract_count(json_t *parameters, const char *key, const char *path, json_int_t *count,
                          GError **err)
{
    json_t *value = json_object_get(parameters, key);
    g_autofree char *text = is_absent(value) ? NULL : format_value(value);
    guint64 number = 0;
    if (text && !g_ascii_string_to_unsigned(text, 10, 1, G_MAXINT32, &number, NULL))
        return fail(err, "%s: %s must be a positive integer, not '%s'", path, key, text);
    *count = text ? (json_int_t)number : *count;
    json_object_del(parameters, key);
    return true;
}

static bool read_section(Experiment *experiment, json_t *config, const char *section, const char *parent_path,
                         GError **err)
{
    json_t *container = json_object_get(config, section),
           *parameters = json_object_get(container, "parameters");
    json_t *instances = json_object_get(parameters, "instances"), *module = NULL;
    g_autofree char *path = join_config_path(parent_path, section);
    if (!json_is_array(instances) && !is_absent(instances))
        return fail(err, "%s.parameters.instances must be a list", path);
    size_t index = 0;
    json_array_foreach(instances, index, module)
        if (!read_module(experiment, section, module, path, err))
            return false;
    json_object_del(parameters, "instances");
    remove_class_names(container);
    return extract_count(parameters, "number_of_recommendations", path, &experiment->top_n, err);
}

bool experiment_read_config(Experiment *experiment, json_t *config, const char *path, GPtrArray *notes,
                            GError **err)
{
    *experiment = (Experiment){.top_n = DEFAULT_TOP_N, .notes = notes};
    for (Stage stage = 0; stage < STAGE_COUNT; stage++)
        experiment->stages[stage] = json_array();
    json_t *dataset = json_object_get(config, "dataset");
    json_t *filters = json_object_get(json_object_get(dataset, "parameters"), "filters");
    g_autofree char *dataset_path = join_config_path(path, "dataset");
    if (!dataset)
        return fail(err, "%s has no \"dataset\"", path);
    if (!extract_count(filters, "qtd_ratings", dataset_path, &experiment->row_limit, err) ||
        !read_module(experiment, "dataset", dataset, dataset_path, err))
        return false;
    json_object_del(config, "dataset");
    for (size_t i = 0; i < G_N_ELEMENTS(sections); i++)
        if (!read_section(experiment, config, sections[i], path, err))
            return false;
    report_unconverted_values(notes, config, path);
    return true;
}

void experiment_clear(Experiment *experiment)
{
    for (Stage stage = 0; stage < STAGE_COUNT; stage++)
        json_decref(experiment->stages[stage]);
}
