#include "engine/status/status_table.h"

#include "engine/workflow/selector.h"

const char *const display_state_names[DISPLAY_STATE_COUNT] = {
    "left_out", "checking", "run",      "maybe",  "waiting",   "running", "cached",
    "ran",      "warned",   "accepted", "failed", "unstarted", "skipped", "unknown"};

DisplayState display_state_derive(InstanceState state, AttemptFlags last_attempt)
{
    switch (state) {
    case INSTANCE_CACHED:
    case INSTANCE_RAN:
        if (last_attempt.is_accepted)
            return DISPLAY_ACCEPTED;
        if (last_attempt.wrote_errors)
            return DISPLAY_WARNED;
        return state == INSTANCE_RAN ? DISPLAY_RAN : DISPLAY_CACHED;
    case INSTANCE_FAILED:
        return last_attempt.is_unstarted ? DISPLAY_UNSTARTED : DISPLAY_FAILED;
    case INSTANCE_RUNNING:
        return DISPLAY_RUNNING;
    case INSTANCE_SKIPPED:
        return DISPLAY_SKIPPED;
    case INSTANCE_WOULD_RUN:
        return DISPLAY_WOULD_RUN;
    case INSTANCE_MAY_RUN:
        return DISPLAY_MAY_RUN;
    default:
        return DISPLAY_WAITING;
    }
}

StatusTable *status_table_new(const Graph *graph, DisplayState state)
{
    StatusTable *table = g_new(StatusTable, 1);
    *table =
        (StatusTable){.graph = graph_ref(graph),
                      .counts = g_malloc0_n(graph->workflow->task_count, sizeof *table->counts),
                      .reason_counts = g_malloc0_n(graph->workflow->task_count, sizeof *table->reason_counts),
                      .pulled_counts = g_new0(uint32_t, graph->workflow->task_count),
                      .strings = g_string_chunk_new(4096)};
    status_table_add_new_instances(table, state);
    return table;
}

void status_table_add_new_instances(StatusTable *table, DisplayState state)
{
    const Graph *graph = table->graph;
    table->entries = g_renew(StatusEntry, table->entries, graph->count + 1);
    for (uint32_t i = table->count; i < graph->count; i++) {
        table->entries[i] =
            (StatusEntry){.state = graph->instances[i].is_selected ? state : DISPLAY_UNSELECTED};
        table->counts[graph->instances[i].task][table->entries[i].state]++;
    }
    table->count = graph->count;
}

StatusTable *status_table_retain_graph(StatusTable *table, SharedGraph *owner)
{
    table->shared_graph = shared_graph_ref(owner);
    return table;
}

void status_table_free(StatusTable *table)
{
    if (!table)
        return;
    graph_free(table->graph);
    g_clear_pointer(&table->shared_graph, shared_graph_unref);
    g_free(table->entries);
    g_free(table->counts);
    g_free(table->pulled_counts);
    g_free(table->reason_counts);
    g_string_chunk_free(table->strings);
    g_free(table->searches_json);
    g_free(table);
}

Reason status_table_intern_reason(StatusTable *table, Reason reason)
{
    reason.detail = reason.detail ? g_string_chunk_insert_const(table->strings, reason.detail) : NULL;
    reason.path = reason.path ? g_string_chunk_insert_const(table->strings, reason.path) : NULL;
    return reason;
}

void status_table_set_state(StatusTable *table, uint32_t instance, DisplayState state, Reason reason)
{
    StatusEntry *entry = &table->entries[instance];
    uint32_t *counts = table->counts[table->graph->instances[instance].task];
    counts[entry->state]--;
    counts[state]++;
    uint32_t *reason_counts = table->reason_counts[table->graph->instances[instance].task];
    reason_counts[entry->reason.code] -= entry->reason.code != REASON_NONE;
    reason_counts[reason.code] += reason.code != REASON_NONE;
    entry->state = state;
    entry->reason = reason;
}

uint32_t status_table_find_instance(const StatusTable *table, const char *path)
{
    const Graph *graph = table->graph;
    g_auto(Arena) arena = {0};
    Selector selector;
    if (!graph->growth || !selector_parse(graph->workflow, &arena, path, &selector, NULL) ||
        !graph->workflow->tasks[selector.first_task].is_late) {
        uint32_t instance = shared_graph_find_instance(table->shared_graph, path);
        return !graph->base || instance < graph->base->count ? instance : NO_INDEX;
    }
    IndexList instances = graph->task_instances[selector.first_task];
    for (uint32_t i = 0; i < instances.count; i++) {
        g_autofree char *candidate = selector_matches(&selector, graph, instances.items[i])
                                         ? graph_format_path(graph, instances.items[i])
                                         : NULL;
        if (g_strcmp0(candidate, path) == 0)
            return instances.items[i];
    }
    return NO_INDEX;
}

uint32_t status_table_count_state(const StatusTable *table, DisplayState state)
{
    uint32_t count = 0;
    for (uint32_t task = 0; task < table->graph->workflow->task_count; task++)
        count += table->counts[task][state];
    return count;
}

const char *status_table_get_error(const StatusTable *table, uint32_t instance)
{
    const StatusEntry *entry = &table->entries[instance];
    return display_state_is_failure(entry->state) ? entry->reason.detail : NULL;
}
