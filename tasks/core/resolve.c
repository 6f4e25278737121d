#include "tasks/core/resolve.h"

#include "tasks/core/invocation.h"
#include "tasks/core/registry.h"

static json_t *resolved_task_to_json(const TaskType *type, const Task *task, const GPtrArray *unused)
{
    const Settings *settings = task_get_settings(task);
    json_t *values = json_object(), *outputs = json_object(), *ignored = json_array();
    bool runs_commands = false;
    for (const char *const *name = settings_get_names(settings); *name; name++) {
        json_object_set_new(values, *name, json_string(settings_get_string(settings, *name)));
        runs_commands |= g_str_has_suffix(*name, "command");
    }
    for (const OutputSpec *output = type->outputs; output->name; output++) {
        g_autofree char *file = task_get_output_filename(task, output);
        if (file)
            json_object_set_new(outputs, output->name, json_string(file));
    }
    for (guint i = 0; i < unused->len; i++)
        json_array_append_new(ignored, json_string(unused->pdata[i]));
    return json_pack("{s:o, s:o, s:o, s:b, s:b}", "settings", values, "outputs", outputs, "unused", ignored,
                     "runs_commands", runs_commands, "volatile",
                     type->is_volatile && type->is_volatile(settings));
}

static json_t *resolve_invocation(const json_t *invocation)
{
    g_autoptr(GHashTable) inputs = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) settings = g_hash_table_new(g_str_hash, g_str_equal);
    size_t index = 0;
    const char *name = NULL;
    json_t *value = NULL;
    json_array_foreach(json_object_get(invocation, "inputs"), index, value)
        g_hash_table_insert(inputs, (gpointer)json_string_value(value), "");
    json_object_foreach(json_object_get(invocation, "settings"), name, value)
        g_hash_table_insert(settings, (gpointer)name, (gpointer)json_string_value(value));

    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) unused = g_ptr_array_new();
    const char *invalid_key = NULL;
    const TaskType *type = task_type_find(json_string_value(json_object_get(invocation, "task")), &error);
    g_autoptr(Task) task = type ? task_new(type, inputs, settings, unused, &invalid_key, &error) : NULL;
    if (!task)
        return json_pack("{s:s, s:s?}", "error", error->message, "key", invalid_key);
    return resolved_task_to_json(type, task, unused);
}

json_t *resolve_invocations(const json_t *invocations)
{
    json_t *results = json_array();
    for (size_t i = 0; i < json_array_size(invocations); i++)
        json_array_append_new(results, resolve_invocation(json_array_get(invocations, i)));
    json_t *versions = json_object();
    for (const TaskVersion *version = task_versions; version->type; version++)
        json_object_set_new(versions, version->type->name, json_string(version->digest));
    return json_pack("{s:s, s:o, s:o}", "version", tasks_source_digest, "versions", versions, "uses",
                     results);
}
