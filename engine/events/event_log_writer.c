#include "engine/events/event_log_writer.h"

#include "engine/scheduler/search_status.h"
#include "engine/workflow/graph_growth.h"
#include "support/files.h"
#include "support/units.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

/* Until an attempt starts there is no progress to report, so the first write is delayed longer. */
enum { FLUSH_INTERVAL_US = 100000, IDLE_START_DELAY_US = 1000000, ESTIMATE_INTERVAL_US = 1000000 };

struct EventLogWriter {
    GString *pending;
    Reason reason;                /* the last one written */
    GHashTable *assigned_workers; /* maps a running instance to the last worker recorded for it */
    char *path, *stop_path;
    int fd;
    uint32_t journal_cursor;
    size_t search_update_count; /* when the searches were last written */
    gint64 start_time, last_flush_time, last_estimate_time;
    bool has_started_attempt, has_write_error, is_stopping;
    gint is_stop_requested;
};

static uint64_t combine_hash(uint64_t hash, uint64_t value)
{
    return (hash ^ value) * 0x100000001b3U;
}

uint64_t event_log_hash_graph(const Graph *graph)
{
    const Workflow *workflow = graph->workflow;
    graph = graph->base ? graph->base : graph;
    uint64_t hash = graph->count;
    for (uint32_t i = 0; i < workflow->task_count; i++)
        hash = combine_hash(combine_hash(hash, g_str_hash(workflow->tasks[i].id)),
                            graph->task_instances[i].count);
    for (const Param *param = workflow->params; param < workflow->params + workflow->param_count; param++)
        for (uint32_t i = 0; i < param->count; i++)
            hash = combine_hash(hash, g_str_hash(param->values[i].label));
    return hash;
}

char *event_log_build_stop_path(int64_t run)
{
    return g_strdup_printf(EVENT_LOG_FILE ".%" G_GINT64_FORMAT ".stop", run);
}

EventLogWriter *event_log_writer_new(int slot)
{
    EventLogWriter *writer = g_new(EventLogWriter, 1);
    *writer = (EventLogWriter){.pending = g_string_new(NULL),
                               .assigned_workers = g_hash_table_new(NULL, NULL),
                               .path = project_format_slot_path(EVENT_LOG_FILE, slot),
                               .fd = -1,
                               .start_time = g_get_monotonic_time()};
    return writer;
}

static void append_record(GString *buffer, EventLogRecord record, const void *data, size_t size)
{
    record.size = (uint16_t)MIN(size, UINT16_MAX);
    g_string_append_len(buffer, (const char *)&record, sizeof record);
    if (size)
        g_string_append_len(buffer, data, record.size);
}

static void append_text_record(EventLogWriter *writer, EventLogRecord record, const char *text)
{
    append_record(writer->pending, record, text, text ? strlen(text) : 0);
}

static void flush_records(EventLogWriter *writer, GString *records)
{
    writer->has_write_error =
        writer->has_write_error || !fd_write_all(writer->fd, records->str, records->len);
    g_string_truncate(records, 0);
}

void event_log_writer_free(EventLogWriter *writer)
{
    if (writer->fd >= 0) {
        flush_records(writer, writer->pending); /* for readers that have the file open */
        unlink(writer->path);
        unlink(writer->stop_path);
    }
    fd_clear(&writer->fd);
    g_string_free(writer->pending, TRUE);
    g_hash_table_unref(writer->assigned_workers);
    g_free(writer->path);
    g_free(writer->stop_path);
    g_free(writer);
}

/* Always creates a new inode, because a reader may still have the log of a killed run open. */
static void create_log_file(EventLogWriter *writer, const Run *run)
{
    writer->stop_path = event_log_build_stop_path(run_get_id(run));
    unlink(writer->stop_path);
    unlink(writer->path);
    writer->fd = open(writer->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    writer->has_write_error =
        writer->fd < 0 || fcntl(writer->fd, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK});
    g_autoptr(GString) header = g_string_new(NULL);
    append_record(header, (EventLogRecord){.kind = EVENT_LOG_HEADER, .value = EVENT_LOG_FORMAT},
                  &(EventLogHeader){run_get_id(run), event_log_hash_graph(run_get_graph(run)),
                                    project_lock_get_workflow_offset(run_get_graph(run)->workflow->name)},
                  sizeof(EventLogHeader));
    flush_records(writer, header);
}

/* Each record's `value` is the number of bytes that follow in later ones. */
static void append_chunked_records(GString *buffer, uint8_t kind, const char *data, size_t total_size)
{
    for (size_t start = 0, size = 0; start < total_size; start += size) {
        size = MIN(total_size - start, UINT16_MAX);
        append_record(
            buffer,
            (EventLogRecord){.kind = kind, .value = (uint32_t)MIN(total_size - start - size, UINT32_MAX)},
            data + start, size);
    }
}

/* The whole status is written each time, so a long search waits for 1% more results to keep the log small. */
static void record_searches(EventLogWriter *writer, const Run *run)
{
    size_t update_count = search_status_count_updates(run);
    if (update_count <= writer->search_update_count + writer->search_update_count / 100)
        return;
    writer->search_update_count = update_count;
    g_autofree char *json = search_status_format_with_history(run);
    append_chunked_records(writer->pending, EVENT_LOG_SEARCHES, json, strlen(json));
}

static void record_progress(EventLogWriter *writer, const Run *run, gint64 now)
{
    if (now - writer->last_estimate_time > ESTIMATE_INTERVAL_US) {
        double remaining_seconds = run_estimate_remaining_seconds(run);
        uint32_t seconds = remaining_seconds >= 0 && remaining_seconds < NO_INDEX - 1
                               ? (uint32_t)(remaining_seconds + 0.5)
                               : NO_INDEX;
        append_text_record(writer, (EventLogRecord){.kind = EVENT_LOG_ESTIMATE, .value = seconds}, NULL);
        record_searches(writer, run);
        writer->last_estimate_time = now;
    }
    if (run_was_interrupted(run) && !writer->is_stopping)
        append_text_record(writer, (EventLogRecord){.kind = EVENT_LOG_STOPPING}, NULL);
    writer->is_stopping = run_was_interrupted(run);
}

/* Polled on each tick, because an attempt may be reassigned to the worker that has its inputs. */
static void record_assignment(void *user_data, uint32_t instance, const char *worker)
{
    EventLogWriter *writer = user_data;
    if (g_hash_table_lookup(writer->assigned_workers, GUINT_TO_POINTER(instance)) == worker)
        return;
    g_hash_table_insert(writer->assigned_workers, GUINT_TO_POINTER(instance), (gpointer)worker);
    append_text_record(writer, (EventLogRecord){.kind = EVENT_LOG_ASSIGNMENT, .value = instance}, worker);
}

/* Written ahead of the pending records, which may be about the new instances. */
static void write_growth(EventLogWriter *writer, const Run *run)
{
    g_autoptr(GString) journal = g_string_new(NULL);
    g_autoptr(GString) records = g_string_new(NULL);
    graph_write_journal(run_get_graph(run), &writer->journal_cursor, journal);
    /* The index is no more readable than the outputs that these values came from. */
    struct stat index_status;
    if (journal->len > 0 && stat(PROJECT_INDEX, &index_status) == 0)
        fchmod(writer->fd, index_status.st_mode & 0666);
    append_chunked_records(records, EVENT_LOG_GROWTH, journal->str, journal->len);
    flush_records(writer, records);
}

void event_log_writer_poll_stop_file(EventLogWriter *writer)
{
    if (writer->stop_path && access(writer->stop_path, F_OK) == 0)
        g_atomic_int_set(&writer->is_stop_requested, true);
}

static void handle_tick(EventLogWriter *writer, const Run *run)
{
    gint64 now = g_get_monotonic_time();
    if (now - MAX(writer->last_flush_time, writer->start_time) < FLUSH_INTERVAL_US ||
        (!writer->has_started_attempt && now - writer->start_time < IDLE_START_DELAY_US))
        return;
    if (!writer->stop_path)
        create_log_file(writer, run);
    writer->last_flush_time = now;
    record_progress(writer, run, now);
    run_visit_assigned_workers(run, record_assignment, writer);
    write_growth(writer, run);
    flush_records(writer, writer->pending);
    event_log_writer_poll_stop_file(writer);
}

static void append_reason(EventLogWriter *writer, Reason reason)
{
    /* The run interns its strings, so pointers can be compared. */
    Reason last = writer->reason;
    if (reason.code == last.code && reason.upstream == last.upstream && reason.detail == last.detail &&
        reason.path == last.path)
        return;
    writer->reason = reason;
    g_autoptr(GString) strings = g_string_append_c(g_string_new(reason.path), '\0');
    g_string_append(strings, reason.detail ? reason.detail : "");
    append_record(writer->pending,
                  (EventLogRecord){EVENT_LOG_REASON, (uint8_t)reason.code, 0, reason.upstream}, strings->str,
                  strings->len);
}

static void record_state(EventLogWriter *writer, const Run *run, uint32_t instance)
{
    append_reason(writer, run_get_reason(run, instance));
    InstanceState state = run_get_state(run, instance);
    double start_time = state == INSTANCE_RUNNING ? get_unix_seconds() : 0;
    append_record(writer->pending, (EventLogRecord){EVENT_LOG_STATE, (uint8_t)state, 0, instance},
                  &start_time, state == INSTANCE_RUNNING ? sizeof start_time : 0);
    writer->has_started_attempt |= state == INSTANCE_RUNNING;
}

static void record_attempt_end(EventLogWriter *writer, uint32_t instance, const JobResult *job_result)
{
    g_hash_table_remove(writer->assigned_workers, GUINT_TO_POINTER(instance));
    uint8_t flags = (job_result->status == JOB_DONE ? END_FLAG_SUCCEEDED : 0) |
                    (job_result->wrote_stderr ? END_FLAG_WROTE_STDERR : 0) |
                    (is_unstarted_exit_code(job_result->exit_code) ? END_FLAG_UNSTARTED : 0);
    append_text_record(writer, (EventLogRecord){EVENT_LOG_ATTEMPT_END, flags, 0, instance},
                       job_result->executor ? job_result->executor : "local");
}

void event_log_writer_on_event(void *writer, const Run *run, const RunEvent *event)
{
    if (event->kind == EVENT_INSTANCE_FINISHED || event->kind == EVENT_ATTEMPT_STARTED)
        record_state(writer, run, event->instance);
    else if (event->kind == EVENT_ATTEMPT_ENDED)
        record_attempt_end(writer, event->instance, event->job_result);
    else if (event->kind == EVENT_NOTICE)
        append_text_record(writer, (EventLogRecord){.kind = EVENT_LOG_NOTICE}, event->text);
    else if (event->kind == EVENT_TICK)
        handle_tick(writer, run);
    else if (event->kind == EVENT_RUN_FINISHED && ((EventLogWriter *)writer)->fd >= 0)
        write_growth(writer, run);
}

bool event_log_writer_is_stop_requested(const EventLogWriter *writer)
{
    return g_atomic_int_get(&writer->is_stop_requested);
}
