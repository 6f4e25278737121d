#include "engine/workflow/builtins.h"

#include "support/install_path.h"
#include "support/subprocess.h"

#include <jansson.h>

bool input_has_multiple_files(const Input *input)
{
    return input->is_list || input->sources[0].gathered;
}

static json_t *build_resolve_request(const Task *task, const InstanceConfig *config)
{
    json_t *inputs = json_array(), *settings = json_object();
    for (const Input *input = task->inputs; input < task->inputs + task->input_count; input++)
        json_array_append_new(inputs,
                              json_pack("s+", input->name, input_has_multiple_files(input) ? ".index" : ""));
    for (size_t i = 0; i < config->settings.count; i++)
        json_object_set_new(settings, config->settings.items[i].name,
                            json_string(config->settings.items[i].value));
    return json_pack("{s:s, s:o, s:o}", "task", task->builtin, "inputs", inputs, "settings", settings);
}

static json_t *query_task_program(const json_t *requests, GError **err)
{
    g_autofree char *program = resolve_install_path("bin/xpflow-task");
    g_autofree char *request = json_dumps(requests, JSON_COMPACT);
    g_autofree char *reply =
        subprocess_capture_output((const char *const[]){program, "--resolve", NULL}, request, err);
    if (!reply)
        return NULL;
    json_t *responses = json_loads(reply, 0, NULL);
    if (json_array_size(json_object_get(responses, "uses")) == json_array_size(requests))
        return responses;
    json_decref(responses);
    error_set(err, ERROR_SYSTEM, "%s gave no answer", program);
    return NULL;
}

static KeyValueList convert_to_key_values(Arena *arena, json_t *object)
{
    KeyValue *pairs = ARENA_NEW(arena, KeyValue, json_object_size(object));
    size_t count = 0;
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach(object, name, value)
        pairs[count++] = (KeyValue){arena_strdup(arena, name), arena_strdup(arena, json_string_value(value))};
    qsort(pairs, count, sizeof *pairs, key_value_compare_names);
    return (KeyValueList){pairs, count};
}

static bool report_invalid_use(const Task *task, const json_t *response, GError **err)
{
    const char *key = json_string_value(json_object_get(response, "key"));
    Position position = node_get_value(task->node, "builtin")->position;
    for (uint32_t i = 0; key && i < task->with.count; i++)
        position = g_str_equal(task->with.items[i].name, key) ? task->with.items[i].position : position;
    for (uint32_t i = 0; key && i < task->input_count; i++)
        position =
            g_str_has_prefix(key, task->inputs[i].name) && strchr(".", key[strlen(task->inputs[i].name)])
                ? task->inputs[i].position
                : position;
    error_set_at(err, position, "%s", json_string_value(json_object_get(response, "error")));
    return fail_with_context(err, "in task '%s'", task->id);
}

/* In a sweep over models, a setting may suit only some. One that suits none is a mistake. */
static bool check_settings_are_used(const Graph *graph, GHashTable *ignored, GError **err)
{
    for (const InstanceConfig *config = graph->configs; config < graph->configs + graph->config_count;
         config++) {
        const Task *task = graph_get_task(graph, config->first_instance);
        for (const Setting *setting = task->with.items; setting < task->with.items + task->with.count;
             setting++)
            if (key_value_list_get_value(config->settings, setting->name))
                g_hash_table_remove(ignored, setting);
    }
    for (const Task *task = graph->workflow->tasks;
         task < graph->workflow->tasks + graph->workflow->task_count; task++) {
        bool swept =
            task->scope->parent; /* an override or an include may have left out what the setting is for */
        for (uint32_t i = 0; i < task->referenced_params.count; i++)
            swept |= graph->workflow->params[task->referenced_params.items[i]].overridden;
        for (const Setting *setting = task->with.items;
             !swept && setting < task->with.items + task->with.count; setting++)
            if (g_hash_table_contains(ignored, setting))
                return fail_at(err, setting->position,
                               "the setting '%s' has no effect with the other settings of task '%s'; `xpflow "
                               "task %s` shows what it belongs to",
                               setting->name, task->id, task->builtin);
    }
    return true;
}

static void record_ignored_settings(const Task *task, const json_t *response, GHashTable *ignored)
{
    size_t position = 0;
    json_t *name = NULL;
    json_array_foreach(json_object_get(response, "unused"), position, name)
        for (uint32_t i = 0; i < task->with.count; i++)
            if (g_str_equal(task->with.items[i].name, json_string_value(name)))
                g_hash_table_add(ignored, &task->with.items[i]);
}

bool builtins_resolve(Graph *graph, uint32_t first_config, bool is_strict, GError **err)
{
    g_autoptr(GPtrArray) configs = g_ptr_array_new();
    json_auto_t *requests = json_array();
    for (uint32_t i = first_config; i < graph->config_count; i++) {
        InstanceConfig *config = &graph->configs[i];
        if (graph_get_task(graph, config->first_instance)->builtin && !config->error) {
            g_ptr_array_add(configs, config);
            json_array_append_new(
                requests, build_resolve_request(graph_get_task(graph, config->first_instance), config));
        }
    }
    if (configs->len == 0)
        return true;
    json_auto_t *responses = query_task_program(requests, err);
    if (!responses)
        return false;
    if (!graph->builtins_version)
        graph->builtins_version =
            arena_strdup(&graph->arena, json_string_value(json_object_get(responses, "version")));
    g_autoptr(GHashTable) ignored = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < configs->len; i++) {
        InstanceConfig *config = configs->pdata[i];
        const json_t *response = json_array_get(json_object_get(responses, "uses"), i);
        const Task *task = graph_get_task(graph, config->first_instance);
        const json_t *version = json_object_get(json_object_get(responses, "versions"), task->builtin);
        /* A setting that waits for its value may decide which others are valid. */
        if (json_object_get(response, "error") && !(config->has_pending_settings && version)) {
            g_autoptr(GError) error = NULL;
            report_invalid_use(task, response, is_strict ? err : &error);
            if (is_strict)
                return false;
            config->error = arena_strdup(&graph->arena, error->message);
        }
        config->settings = convert_to_key_values(&graph->arena, json_object_get(response, "settings"));
        config->version = arena_strdup(&graph->arena, json_string_value(version));
        config->outputs = convert_to_key_values(&graph->arena, json_object_get(response, "outputs"));
        config->is_volatile |= json_is_true(json_object_get(response, "volatile"));
        config->runs_commands = json_is_true(json_object_get(response, "runs_commands"));
        if (!config->has_pending_settings)
            record_ignored_settings(task, response, ignored);
    }
    return !is_strict || check_settings_are_used(graph, ignored, err);
}
