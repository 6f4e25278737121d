#include "tasks/convert/convert.h"

#include "tasks/convert/workflow_writer.h"

enum { MAX_EXPERIMENTS = 1000 };

/* `ids` maps each experiment's id to the prefix of its names. */
static bool assign_prefixes(json_t *experiments, json_t *ids, GError **err)
{
    json_t *experiment = NULL;
    size_t index = 0;
    json_array_foreach(experiments, index, experiment) {
        const char *id = json_string_value(json_object_get(experiment, "experiment_id"));
        g_autofree char *name = id && *id ? g_strdup(id) : g_strdup_printf("experiment%zu", index + 1);
        if (!json_is_object(experiment))
            return fail(err, "experiments[%zu] must be an object", index);
        if (json_object_get(ids, name))
            return fail(err, "experiments[%zu] repeats the experiment_id '%s'", index, name);
        g_autofree char *identifier =
            g_strcanon(g_strdup(name), G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS, '_');
        bool is_identifier = g_str_equal(identifier, name) && g_ascii_isalpha(*name);
        json_object_set_new(ids, name,
                            json_array_size(experiments) == 1 ? json_string("")
                            : is_identifier                   ? json_sprintf("%s_", name)
                                            : json_sprintf("e%zu_%s_", index + 1, identifier));
        json_object_del(experiment, "experiment_id");
    }
    return true;
}

/* The YAML list of the last tasks of the experiments that `id` depends on, or NULL. */
static char *list_dependencies(const json_t *dependencies, const json_t *ids, const char *id)
{
    g_autoptr(GString) list = g_string_new(NULL);
    for (size_t i = 0; i < json_array_size(dependencies); i++) {
        const json_t *entry = json_array_get(dependencies, i), *deps = json_object_get(entry, "deps");
        if (g_strcmp0(json_string_value(json_object_get(entry, "id")), id) != 0)
            continue;
        for (size_t k = 0; k < json_array_size(deps); k++) {
            const char *prefix =
                json_string_value(json_object_get(ids, json_string_value(json_array_get(deps, k))));
            if (prefix)
                g_string_append_printf(list, "%s%sreport", list->len ? ", " : "", prefix);
        }
    }
    return list->len ? g_strdup_printf("[%s]", list->str) : NULL;
}

static void report_undefined_experiments(const json_t *value, const json_t *ids, GPtrArray *notes)
{
    if (json_is_string(value) && !json_object_get(ids, json_string_value(value)))
        add_conversion_note(notes, "experiment_dependencies", "no experiment has the id '%s'",
                            json_string_value(value));
    for (size_t i = 0; i < json_array_size(value); i++)
        report_undefined_experiments(json_array_get(value, i), ids, notes);
    if (json_is_object(value)) {
        report_undefined_experiments(json_object_get(value, "id"), ids, notes);
        report_undefined_experiments(json_object_get(value, "deps"), ids, notes);
    }
}

static void report_top_level_keys(json_t *config, GPtrArray *notes)
{
    if (json_object_del(config, "cluster_info") == 0)
        add_conversion_note(notes, "cluster_info",
                            "not used, and its address is never contacted; see --executor");
    if (json_object_del(config, "recipesDefault") == 0)
        add_conversion_note(notes, "recipesDefault", "not used, as each experiment names its own modules");
    json_object_del(config, "experiments");
    json_object_del(config, "experiment_dependencies");
    report_unconverted_values(notes, config, "top level");
}

static bool write_experiments(WorkflowText *workflow, json_t *config, GPtrArray *notes, GError **err)
{
    json_t *experiments = json_object_get(config, "experiments"), *prefix = NULL;
    const json_t *dependencies = json_object_get(config, "experiment_dependencies");
    if (json_array_size(experiments) == 0 || json_array_size(experiments) > MAX_EXPERIMENTS)
        return fail(err, "\"experiments\" must be a list of 1 to %d experiments", MAX_EXPERIMENTS);
    json_auto_t *ids = json_object();
    if (!assign_prefixes(experiments, ids, err))
        return false;
    const char *id = NULL;
    size_t index = 0;
    json_object_foreach(ids, id, prefix) {
        g_auto(Experiment) experiment = {0};
        if (!experiment_read_config(&experiment, json_array_get(experiments, index++), id, notes, err))
            return false;
        g_autofree char *deps = list_dependencies(dependencies, ids, id);
        write_experiment(workflow, &experiment, json_string_value(prefix), deps);
    }
    report_undefined_experiments(dependencies, ids, notes);
    report_top_level_keys(config, notes);
    return true;
}

/* Escapes control characters, so that a note occupies one YAML comment and one terminal line. */
static char *escape_control_characters(const char *text)
{
    GString *escaped = g_string_new(NULL);
    for (; *text; text = g_utf8_next_char(text)) {
        gunichar character = g_utf8_get_char(text);
        if (character == ' ' || (g_unichar_isgraph(character) && !g_unichar_isspace(character)))
            g_string_append_unichar(escaped, character);
        else
            g_string_append_printf(escaped, "\\u%04x", character);
    }
    return g_string_free(escaped, FALSE);
}

json_t *convert_config(const char *text)
{
    json_error_t parse_error;
    json_auto_t *config = json_loads(text + (g_str_has_prefix(text, "\xEF\xBB\xBF") ? 3 : 0),
                                     JSON_REJECT_DUPLICATES, &parse_error);
    if (!config) {
        g_autofree char *message =
            json_error_code(&parse_error) == json_error_invalid_utf8
                ? g_strdup("this text is not UTF-8, which JSON requires; save the file as UTF-8")
                : g_utf8_make_valid(parse_error.text, -1);
        return json_pack("{s:s, s:i, s:i}", "error", message, "line", parse_error.line, "column",
                         parse_error.column);
    }
    g_auto(WorkflowText) workflow = {.params = g_string_new(NULL), .tasks = g_string_new(NULL)};
    g_autoptr(GPtrArray) notes = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GError) error = NULL;
    if (!write_experiments(&workflow, config, notes, &error))
        return json_pack("{s:s}", "error", error->message);
    g_autoptr(GString) yaml = g_string_new("# Converted from a RecSysExp configuration.\n");
    json_t *note_list = json_array();
    for (guint i = 0; i < notes->len; i++) {
        g_autofree char *note = escape_control_characters(notes->pdata[i]);
        g_string_append_printf(yaml, "# %s\n", note);
        json_array_append_new(note_list, json_string(note));
    }
    g_string_append_printf(yaml, "params:\n%s\ntasks:%s", workflow.params->str, workflow.tasks->str);
    return json_pack("{s:s, s:o}", "workflow", yaml->str, "notes", note_list);
}
