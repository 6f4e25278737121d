#include "engine/status/run_json.h"

#include "engine/scheduler/action_builder.h"
#include "engine/scheduler/reason_text.h"
#include "engine/scheduler/search_status.h"
#include "engine/workflow/graph_growth.h"
#include "support/json_writer.h"

static void write_outputs(const Run *run, uint32_t instance, GString *json, GString *path)
{
    InstanceState state = run_get_state(run, instance);
    bool has_files = state != INSTANCE_FAILED && state != INSTANCE_SKIPPED &&
                     graph_find_pending_param(run_get_graph(run), instance) == NO_INDEX &&
                     graph_get_task(run_get_graph(run), instance)->publish;
    KeyValueList outputs =
        has_files ? graph_get_config(run_get_graph(run), instance)->outputs : (KeyValueList){0};
    g_string_append(json, ",\"outputs\":{");
    for (size_t i = 0; i < outputs.count; i++) {
        append_output_directory(run_get_graph(run), instance, g_string_truncate(path, 0));
        g_string_append(g_string_append_c(path, '/'), outputs.items[i].value);
        json_append_string_member(json, outputs.items[i].name, path->str);
    }
    g_string_append_c(json, '}');
}

static void write_totals(const Run *run, GString *json)
{
    uint32_t counts[INSTANCE_STATE_COUNT];
    for (InstanceState state = 0; state < INSTANCE_STATE_COUNT; state++)
        counts[state] = run_get_state_count(run, state);
    if (!run_get_id(run)) {
        g_string_append_printf(json, "\"to_run\":%u,\"maybe\":%u,\"cached\":%u", counts[INSTANCE_WOULD_RUN],
                               counts[INSTANCE_MAY_RUN], counts[INSTANCE_CACHED]);
        return;
    }
    g_string_append_printf(
        json, "\"run\":%" G_GINT64_FORMAT ",\"ran\":%u,\"cached\":%u,\"failed\":%u,\"skipped\":%u",
        run_get_id(run), counts[INSTANCE_RAN], counts[INSTANCE_CACHED], counts[INSTANCE_FAILED],
        counts[INSTANCE_SKIPPED]);
    if (run_was_interrupted(run))
        g_string_append(json, ",\"interrupted\":true");
}

static void write_text_field(void *json, const char *name, const char *value)
{
    json_append_string_member(json, name, value);
}

void run_write_json(const Run *run, const StatusTable *table, GString *json, void (*flush)(GString *json))
{
    write_totals(run, g_string_append_c(json, '{'));
    search_status_append_json(run, json);
    g_string_append(json, ",\"tasks\":[");
    g_autoptr(GString) path = g_string_new(NULL);
    for (uint32_t i = 0, written_count = 0; i < run_get_graph(run)->count; i++) {
        if (!run_get_graph(run)->instances[i].is_selected)
            continue;
        g_string_append(json, written_count++ ? ",\n{" : "\n{");
        json_append_string_member(json, "task", graph_get_task(run_get_graph(run), i)->id);
        graph_append_params(run_get_graph(run), i, g_string_append(json, ",\"params\":"));
        json_append_string_member(json, "state", instance_state_names[run_get_state(run, i)]);
        json_append_string_member(json, "reason", run_format_reason(run, i));
        reason_visit_fields(run_get_reason(run, i), run_get_graph(run), write_text_field, json);
        if (table) {
            json_append_string_member(json, "display_state", display_state_names[table->entries[i].state]);
            json_append_string_member(json, "error", status_table_get_error(table, i));
        }
        if (run_get_id(run))
            json_append_string_member(json, "executor", run_get_executor_name(run, i));
        write_outputs(run, i, json, path);
        g_string_append_c(json, '}');
        if (flush)
            flush(json);
    }
    g_string_append(json, "]}\n");
}
