#include "engine/status/run_monitor.h"

#include "engine/cache/project_opener.h"
#include "engine/history/run_queries.h"
#include "engine/provenance/recorded_workflow.h"
#include "engine/workflow/graph_growth.h"

enum { MAX_NOTICES = 50 };

static void clear_executor_stats(gpointer stats)
{
    g_free(((ExecutorStats *)stats)->name);
}

static StatusTable *create_table(const RunMonitor *monitor, const Project *project, const Digest *definition)
{
    g_autofree const char **overrides = json_array_to_strv(json_object_get(monitor->request, "sets"));
    g_autofree const char **recipes = json_array_to_strv(json_object_get(monitor->request, "recipes"));
    g_autofree const char **targets = json_array_to_strv(json_object_get(monitor->request, "targets"));
    g_autoptr(GBytes) text = store_get_bytes(project->store, definition, NULL);
    RunRequest request = {overrides, recipes, targets, NULL};
    g_autoptr(SharedGraph) shared =
        text ? shared_graph_new(project, monitor->file, text, &request,
                                load_recorded_source_files(project, monitor->run), NULL)
             : NULL;
    if (!shared || shared->graph_hash != event_log_reader_get_header(monitor->reader)->graph_hash)
        return NULL;
    g_autoptr(Graph) graph =
        shared->graph->growth ? graph_fork(shared->graph, NULL) : graph_ref(shared->graph);
    if (!graph || (graph->growth && !graph_commit_growth(graph, false, NULL)))
        return NULL;
    return status_table_retain_graph(status_table_new(graph, DISPLAY_WAITING), shared);
}

static bool load_run(RunMonitor *monitor, const char *root)
{
    g_autoptr(Project) project = project_open(root, PROJECT_READ, NULL, NULL);
    g_auto(RunRow) row = {0};
    if (!project || !history_read_run(project->db, monitor->run, &row) || !row.has_definition)
        return false;
    monitor->workflow = g_steal_pointer(&row.workflow);
    monitor->file = g_steal_pointer(&row.file);
    monitor->request = json_loads(row.request, 0, NULL);
    monitor->start_time = row.start_time;
    monitor->pid = g_strcmp0(row.host, g_get_host_name()) == 0 ? row.pid : 0;
    monitor->table = create_table(monitor, project, &row.definition);
    if (monitor->table)
        monitor->selected_count = status_table_count_state(monitor->table, DISPLAY_WAITING);
    else
        g_ptr_array_add(monitor->notices,
                        g_strdup("The states of this run cannot be shown, because the files "
                                 "that it sweeps have changed since it started."));
    return true;
}

RunMonitor *run_monitor_open(const char *root, const char *workflow)
{
    EventLogReader *reader = event_log_reader_open(workflow);
    if (!reader)
        return NULL;
    g_autoptr(RunMonitor) monitor = g_new(RunMonitor, 1);
    *monitor = (RunMonitor){.reader = reader,
                            .is_active = true,
                            .journal = g_string_new(NULL),
                            .partial_searches = g_string_new(NULL),
                            .run = event_log_reader_get_header(reader)->run,
                            .remaining_seconds = NO_INDEX,
                            .running_instances = g_array_new(FALSE, FALSE, sizeof(RunningInstance)),
                            .executors = g_array_new(FALSE, FALSE, sizeof(ExecutorStats)),
                            .notices = g_ptr_array_new_with_free_func(g_free),
                            .ended_instance = NO_INDEX};
    g_array_set_clear_func(monitor->executors, clear_executor_stats);
    return load_run(monitor, root) ? g_steal_pointer(&monitor) : NULL;
}

void run_monitor_close(RunMonitor *monitor)
{
    if (!monitor)
        return;
    event_log_reader_close(monitor->reader);
    g_free(monitor->workflow);
    g_free(monitor->file);
    json_decref(monitor->request);
    status_table_free(monitor->table);
    g_array_unref(monitor->running_instances);
    g_array_unref(monitor->executors);
    g_ptr_array_unref(monitor->notices);
    g_string_free(monitor->journal, TRUE);
    g_string_free(monitor->partial_searches, TRUE);
    g_free(monitor->cached_flags);
    g_free(monitor);
}

void run_monitor_inherit_status(RunMonitor *monitor, const StatusTable *dry_run)
{
    StatusTable *table = monitor->table;
    if (!table || !dry_run || table->shared_graph->graph_hash != dry_run->shared_graph->graph_hash)
        return;
    monitor->cached_flag_count = (table->graph->base ? table->graph->base : table->graph)->count;
    monitor->cached_flags = g_new0(AttemptFlags, monitor->cached_flag_count + 1);
    for (uint32_t i = 0; i < monitor->cached_flag_count; i++) {
        const StatusEntry *entry = &dry_run->entries[i];
        monitor->cached_flags[i] = (AttemptFlags){.is_accepted = entry->state == DISPLAY_ACCEPTED,
                                                  .wrote_errors = entry->state == DISPLAY_WARNED};
        if (table->entries[i].state == DISPLAY_UNSELECTED)
            status_table_set_state(table, i, entry->state, status_table_intern_reason(table, entry->reason));
    }
}

static AttemptFlags get_attempt_flags(const RunMonitor *monitor, uint32_t instance, InstanceState state)
{
    if (state == INSTANCE_CACHED)
        return instance < monitor->cached_flag_count ? monitor->cached_flags[instance] : (AttemptFlags){0};
    return instance == monitor->ended_instance ? monitor->ended_flags : (AttemptFlags){.is_unstarted = true};
}

static void handle_state(RunMonitor *monitor, const EventLogRecord *record, const char *data)
{
    AttemptFlags flags = get_attempt_flags(monitor, record->value, record->state);
    status_table_set_state(monitor->table, record->value, display_state_derive(record->state, flags),
                           monitor->reason);
    monitor->finished_count += instance_state_is_final(record->state);
    RunningInstance running = {.instance = record->value};
    if (record->size == sizeof running.start_time) {
        memcpy(&running.start_time, data, sizeof running.start_time);
        g_array_append_val(monitor->running_instances, running);
    }
}

static ExecutorStats *get_executor_stats(RunMonitor *monitor, const char *name)
{
    GArray *executors = monitor->executors;
    guint i = 0;
    while (i < executors->len && !g_str_equal(g_array_index(executors, ExecutorStats, i).name, name))
        i++;
    if (i == executors->len)
        g_array_append_val(executors, ((ExecutorStats){.name = g_strdup(name)}));
    return &g_array_index(executors, ExecutorStats, i);
}

static RunningInstance *find_running_instance(const RunMonitor *monitor, uint32_t instance)
{
    for (guint i = 0; i < monitor->running_instances->len; i++)
        if (g_array_index(monitor->running_instances, RunningInstance, i).instance == instance)
            return &g_array_index(monitor->running_instances, RunningInstance, i);
    return NULL;
}

static void handle_attempt_end(RunMonitor *monitor, const EventLogRecord *record, const char *executor)
{
    const RunningInstance *running = find_running_instance(monitor, record->value);
    if (running)
        g_array_remove_index(monitor->running_instances,
                             (guint)(running - (RunningInstance *)monitor->running_instances->data));
    ExecutorStats *stats = get_executor_stats(monitor, executor);
    *(record->state & END_FLAG_SUCCEEDED ? &stats->success_count : &stats->failure_count) += 1;
    monitor->ended_instance = record->value;
    monitor->ended_flags = (AttemptFlags){.wrote_errors = record->state & END_FLAG_WROTE_STDERR,
                                          .is_unstarted = record->state & END_FLAG_UNSTARTED};
    /* If the attempt was the last, the final state follows. */
    status_table_set_state(monitor->table, record->value, DISPLAY_WAITING,
                           (Reason){.code = REASON_RETRY_PENDING});
}

static void handle_assignment(RunMonitor *monitor, uint32_t instance, const char *worker)
{
    RunningInstance *running = find_running_instance(monitor, instance);
    if (running)
        running->worker = get_executor_stats(monitor, worker)->name;
}

static void handle_growth(RunMonitor *monitor, const EventLogRecord *record, const char *data)
{
    StatusTable *table = monitor->table;
    g_string_append_len(monitor->journal, data, record->size);
    if (record->value > 0)
        return;
    uint32_t waiting_count = status_table_count_state(table, DISPLAY_WAITING);
    if (!graph_replay_journal(table->graph, monitor->journal->str, monitor->journal->len))
        graph_discard_growth(table->graph, table->count);
    g_string_truncate(monitor->journal, 0);
    status_table_add_new_instances(table, DISPLAY_WAITING);
    monitor->selected_count += status_table_count_state(table, DISPLAY_WAITING) - waiting_count;
}

static void handle_searches(RunMonitor *monitor, const EventLogRecord *record, const char *data)
{
    g_string_append_len(monitor->partial_searches, data, record->size);
    if (record->value > 0)
        return;
    g_free(monitor->table->searches_json);
    monitor->table->searches_json = g_strdup(monitor->partial_searches->str);
    g_string_truncate(monitor->partial_searches, 0);
}

static void handle_record(const EventLogRecord *record, const char *data, void *user)
{
    RunMonitor *monitor = user;
    StatusTable *table = monitor->table;
    bool has_instance = table && record->value < table->graph->count;
    if (record->kind == EVENT_LOG_STATE && has_instance)
        handle_state(monitor, record, data);
    else if (record->kind == EVENT_LOG_ATTEMPT_END && has_instance)
        handle_attempt_end(monitor, record, data);
    else if (record->kind == EVENT_LOG_GROWTH && table && table->graph->growth)
        handle_growth(monitor, record, data);
    else if (record->kind == EVENT_LOG_SEARCHES && table)
        handle_searches(monitor, record, data);
    else if (record->kind == EVENT_LOG_ASSIGNMENT)
        handle_assignment(monitor, record->value, data);
    else if (record->kind == EVENT_LOG_REASON && has_instance)
        monitor->reason = status_table_intern_reason(table, event_log_decode_reason(record, data));
    else if (record->kind == EVENT_LOG_NOTICE && monitor->notices->len < MAX_NOTICES)
        g_ptr_array_add(monitor->notices, g_strdup(data));
    else if (record->kind == EVENT_LOG_ESTIMATE)
        monitor->remaining_seconds = record->value;
    else if (record->kind == EVENT_LOG_STOPPING)
        monitor->is_stopping = true;
}

void run_monitor_read_events(RunMonitor *monitor)
{
    if (!monitor->is_active)
        return;
    /* Checked before reading, so that the final records are not missed. */
    monitor->is_active = event_log_reader_is_run_active(monitor->reader);
    event_log_reader_read_records(monitor->reader, handle_record, monitor);
}

const char *run_monitor_get_worker(const RunMonitor *monitor, uint32_t instance)
{
    const RunningInstance *running = monitor ? find_running_instance(monitor, instance) : NULL;
    return running ? running->worker : NULL;
}
