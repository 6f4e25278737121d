/* action_origins.c: records where the inputs and the late values of an action came from. */
#include "engine/scheduler/action_builder.h"

#include "support/json_writer.h"

/* Compares fields, because the consumer may have only some fields of a map. */
static bool has_same_values(const Graph *graph, uint32_t producer, uint32_t consumer)
{
    IndexList params = graph_get_task(graph, producer)->params;
    for (uint32_t slot = 0; slot < params.count; slot++) {
        const Value *own = graph_get_value(graph, producer, params.items[slot]),
                    *other = graph_get_value(graph, consumer, params.items[slot]);
        for (size_t i = 0; own != other && i < own->fields.count; i++)
            if (g_strcmp0(own->fields.items[i].value,
                          key_value_list_get_value(other->fields, own->fields.items[i].name)) != 0)
                return false;
        if (own != other && own->fields.count == 0)
            return false;
    }
    return true;
}

static void append_value_origin(const ActionContext *action_context, uint32_t instance, uint32_t param,
                                GString *json)
{
    const Graph *graph = action_context->graph;
    const LateParam *late = graph->params[param].late;
    IndexList deps = adjacency_get_neighbours(&graph->deps, instance);
    Entry entry;
    for (const uint32_t *dep = deps.items; late && late->output && dep < deps.items + deps.count; dep++) {
        if (graph->instances[*dep].task != late->task || !has_same_values(graph, *dep, instance) ||
            !result_find_output(
                action_context->results[*dep],
                key_value_list_get_value(graph_get_config(graph, *dep)->outputs, late->output), &entry))
            continue;
        g_autofree char *name =
            g_strdup_printf("{%s}", task_get_param_name(graph_get_task(graph, instance), param));
        json_open_container(json, NULL, '{');
        json_append_string_member(json, "name", name);
        json_append_string_member(json, "path", entry.path);
        json_append_string_member(json, "kind", (char[]){entry.content.kind, '\0'});
        json_append_string_member(json, "digest", digest_format_hex(&entry.content.digest).text);
        g_string_append_printf(json, ",\"result\":%" G_GINT64_FORMAT "}", action_context->results[*dep]->id);
        return;
    }
}

char *built_action_format_origins(const BuiltAction *built_action, const ActionContext *action_context)
{
    GString *json = g_string_new("[");
    for (size_t i = 0; i < built_action->action.file_count; i++) {
        json_append_comma(json);
        if (built_action->action.files[i].url) {
            json_append_string_member(g_string_append_c(json, '{'), "url", built_action->action.files[i].url);
            g_string_append_c(json, '}');
        } else if (built_action->producers[i] == NO_INDEX)
            json_append_string(json, built_action->action.files[i].source);
        else
            g_string_append_printf(json, "%" G_GINT64_FORMAT,
                                   action_context->results[built_action->producers[i]]->id);
    }
    const Task *task = graph_get_task(action_context->graph, built_action->instance);
    for (uint32_t i = 0; task->is_late && i < task->referenced_params.count; i++)
        append_value_origin(action_context, built_action->instance, task->referenced_params.items[i], json);
    for (uint32_t i = 0; i < built_action->missing.count; i++) {
        g_autofree char *path = graph_format_path(action_context->graph, built_action->missing.items[i]);
        json_open_container(json, NULL, '{');
        json_append_string_member(json, "missing", path);
        g_string_append_c(json, '}');
    }
    return g_string_free(g_string_append_c(json, ']'), FALSE);
}
