#include "engine/status/dry_run_status.h"

#include "engine/events/event_log_writer.h"
#include "engine/history/attempt_queries.h"
#include "engine/history/result_queries.h"
#include "engine/history/run_queries.h"
#include "engine/scheduler/reason_text.h"
#include "engine/scheduler/search_status.h"

static void copy_states(StatusTable *table, const Run *run)
{
    table->would_run_count = run_get_state_count(run, INSTANCE_WOULD_RUN);
    table->may_run_count = run_get_state_count(run, INSTANCE_MAY_RUN);
    for (uint32_t i = 0; i < table->graph->count; i++) {
        if (!table->graph->instances[i].is_selected)
            continue;
        InstanceState state = run_get_state(run, i);
        status_table_set_state(table, i, display_state_derive(state, (AttemptFlags){0}),
                               status_table_intern_reason(table, run_get_reason(run, i)));
        table->entries[i].is_resumable = run_get_reason(run, i).code == REASON_RESUMABLE;
        table->entries[i].result = state == INSTANCE_CACHED ? run_get_result(run, i)->id : 0;
    }
}

/* Distinguishes the cached results that are from the last run, accepted, or came with error output. */
static void mark_successes(StatusTable *table, Db *db)
{
    if (!history_has_results(db))
        return;
    g_autoptr(GHashTable) states_by_result = g_hash_table_new(NULL, NULL);
    g_auto(Query) cursor =
        history_query_notable_successes(db, history_get_last_run(db, table->graph->workflow->name));
    for (SuccessRow row; history_next_success(&cursor, &row);) {
        AttemptFlags flags = {.is_accepted = row.is_accepted, .wrote_errors = row.wrote_errors};
        g_hash_table_insert(states_by_result, GSIZE_TO_POINTER(row.result),
                            GUINT_TO_POINTER(display_state_derive(INSTANCE_RAN, flags)));
    }
    for (uint32_t i = 0; i < table->graph->count; i++) {
        const StatusEntry *entry = &table->entries[i];
        gpointer state = g_hash_table_lookup(states_by_result, GSIZE_TO_POINTER(entry->result));
        if (state)
            status_table_set_state(table, i, GPOINTER_TO_UINT(state), entry->reason);
    }
}

static void count_pulled_results(StatusTable *table, Db *db)
{
    g_autoptr(GArray) ids = history_list_pulled_result_ids(db);
    g_autoptr(GHashTable) pulled = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < ids->len; i++)
        g_hash_table_add(pulled, GSIZE_TO_POINTER(g_array_index(ids, int64_t, i)));
    for (uint32_t i = 0; ids->len > 0 && i < table->graph->count; i++)
        table->pulled_counts[table->graph->instances[i].task] +=
            g_hash_table_contains(pulled, GSIZE_TO_POINTER(table->entries[i].result)) != 0;
}

static void add_entry(GHashTable *entries_by_path, const char *path, StatusEntry entry)
{
    g_hash_table_insert(entries_by_path, g_strdup(path), g_memdup2(&entry, sizeof entry));
}

static void add_failure(GHashTable *entries_by_path, StatusTable *table, const FailureRow *row)
{
    AttemptFlags flags = {.is_unstarted = is_unstarted_exit_code(row->exit_code)};
    Reason reason = {.code = REASON_ERROR, .detail = row->message ? row->message : "the last attempt failed"};
    add_entry(entries_by_path, row->path,
              (StatusEntry){.state = display_state_derive(INSTANCE_FAILED, flags),
                            .reason = status_table_intern_reason(table, reason)});
}

/* A forced attempt that fails leaves the earlier result valid. The failure is shown until the next run. */
static void mark_failed_reruns(StatusTable *table, Db *db)
{
    g_autoptr(GHashTable) failures = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    const char *reason = reason_format((Reason){.code = REASON_FORCED}, table->graph, table->strings);
    int64_t run = history_get_last_run(db, table->graph->workflow->name);
    g_auto(Query) cursor = history_query_failures_by_reason(db, run, reason);
    for (FailureRow row; history_next_failure(&cursor, &row);)
        add_failure(failures, table, &row);
    for (uint32_t i = 0; g_hash_table_size(failures) > 0 && i < table->graph->count; i++) {
        g_autofree char *path = table->entries[i].result ? graph_format_path(table->graph, i) : NULL;
        const StatusEntry *failure = path ? g_hash_table_lookup(failures, path) : NULL;
        if (failure)
            status_table_set_state(table, i, failure->state, failure->reason);
    }
}

/* Maps instance paths to a StatusEntry, for the last attempts that left no reusable result: failures, and
 * successes that are never cached. */
static GHashTable *load_uncached_outcomes(StatusTable *table, Db *db)
{
    const Workflow *workflow = table->graph->workflow;
    GHashTable *outcomes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    Digest definition = compute_digest(workflow->text, workflow->size);
    g_auto(Query) successes = history_query_uncached_successes(db, workflow->name, &definition);
    for (SuccessRow row; history_next_success(&successes, &row);) {
        AttemptFlags flags = {.wrote_errors = row.wrote_errors};
        add_entry(outcomes, row.path, (StatusEntry){.state = display_state_derive(INSTANCE_RAN, flags)});
    }
    g_auto(Query) failures = history_query_failures(db, workflow->name);
    for (FailureRow row; history_next_failure(&failures, &row);) {
        add_failure(outcomes, table, &row);
    }
    return outcomes;
}

/* An instance stays failed until it is attempted again or has a result. */
static void mark_uncached_outcomes(StatusTable *table, Db *db)
{
    if (table->would_run_count + table->may_run_count == 0)
        return;
    g_autoptr(GHashTable) outcomes = load_uncached_outcomes(table, db);
    g_autoptr(GString) path = g_string_new(NULL);
    for (uint32_t i = 0; g_hash_table_size(outcomes) > 0 && i < table->graph->count; i++) {
        const StatusEntry *entry = &table->entries[i];
        if (entry->state != DISPLAY_WOULD_RUN && entry->state != DISPLAY_MAY_RUN)
            continue;
        graph_append_path(table->graph, i, g_string_truncate(path, 0));
        const StatusEntry *outcome = g_hash_table_lookup(outcomes, path->str);
        if (outcome && display_state_is_failure(outcome->state))
            status_table_set_state(table, i, outcome->state, outcome->reason);
        else if (outcome && entry->state == DISPLAY_WOULD_RUN)
            status_table_set_state(table, i, outcome->state, entry->reason);
    }
}

StatusTable *dry_run_status_build(Project *project, const Run *dry_run, GError **err)
{
    g_autoptr(StatusTable) table = status_table_new(run_get_graph(dry_run), DISPLAY_CHECKING);
    copy_states(table, dry_run);
    table->searches_json = search_status_format_with_history(dry_run);
    mark_successes(table, project->db);
    count_pulled_results(table, project->db);
    mark_failed_reruns(table, project->db);
    mark_uncached_outcomes(table, project->db);
    return db_commit(project->db, err) ? g_steal_pointer(&table) : NULL;
}

static bool is_flag_set(void *flag)
{
    return flag && g_atomic_int_get((gint *)flag);
}

StatusTable *dry_run_status_compute(Project *project, const Graph *graph, gint *is_cancelled, GError **err)
{
    g_autoptr(Run) run =
        run_new(project, graph,
                &(RunOptions){.is_dry_run = true, .is_interrupted = is_flag_set, .user = is_cancelled});
    return run_execute(run, err) && !run_was_interrupted(run) ? dry_run_status_build(project, run, err)
                                                              : NULL;
}
