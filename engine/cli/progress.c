#include "engine/cli/progress.h"

#include "engine/cli/live_area.h"
#include "engine/cli/log_tail.h"
#include "engine/cli/project_loader.h"
#include "engine/cli/terminal.h"
#include "engine/provenance/workflow_secrets.h"
#include "engine/scheduler/search_status.h"
#include "executor/secret_set.h"
#include "support/files.h"
#include "support/shell_quote.h"
#include "support/units.h"

#include <unistd.h>

enum {
    REDRAW_INTERVAL_US = 100000,
    ESTIMATE_INTERVAL_US = 1000000,
    RUNNING_LOG_DELAY_US = 2000000,
    RUNNING_LOG_INTERVAL_US = 30000000,
    MAX_RUNNING_ROWS = 32,
    BAR_WIDTH = 24,
    SUCCESS_TAIL_LINES = 4,
    FAILURE_TAIL_LINES = 20,
    MAX_COMMAND_LENGTH = 2000,
    MAX_REWRITTEN_PATHS = 200,
};

typedef struct {
    uint32_t instance;
    gint64 start_time, next_log_time;
    const char *log_prefix; /* of its job, which outlives this */
    char *logged_line;      /* NULL until it is logged as running */
} RunningAttempt;

struct Progress {
    ProgressOptions options;
    SecretSet *secrets;
    bool is_live, uses_color;
    bool has_reported_untraced;
    GString *pending; /* written in one call on the next tick */
    GArray *running;
    GHashTable *printed_tails; /* to suppress duplicates */
    LiveArea live_area;
    gint64 start_time, last_draw_time, last_estimate_time;
    double remaining_seconds;
    uint32_t restored_count, pulled_count;
    GHashTable *shown_failures; /* the instances whose failure was shown with an attempt */
};

static void clear_running_attempt(gpointer running)
{
    g_free(((RunningAttempt *)running)->logged_line);
}

Progress *progress_new(const ProgressOptions *options)
{
    Progress *progress = g_new(Progress, 1);
    bool is_terminal = live_area_is_supported();
    g_auto(Arena) arena = {0};
    *progress = (Progress){.options = *options,
                           .secrets = secret_set_new(read_workflow_secrets(options->workflow, &arena)),
                           .is_live = is_terminal && !options->is_quiet,
                           .uses_color = is_terminal && !g_getenv("NO_COLOR"),
                           .pending = g_string_new(NULL),
                           .running = g_array_new(FALSE, FALSE, sizeof(RunningAttempt)),
                           .printed_tails = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                           .start_time = g_get_monotonic_time(),
                           .shown_failures = g_hash_table_new(NULL, NULL)};
    g_array_set_clear_func(progress->running, clear_running_attempt);
    return progress;
}

void progress_free(Progress *progress)
{
    g_string_free(progress->pending, TRUE);
    g_array_unref(progress->running);
    secret_set_free(progress->secrets);
    g_hash_table_unref(progress->printed_tails);
    g_hash_table_unref(progress->shown_failures);
    g_free(progress);
}

#define RED "1;31"
#define GREEN "32"
#define YELLOW "33"
#define DIM "2"

static void append_colored(const Progress *progress, GString *out, const char *color, const char *text)
{
    if (progress->uses_color)
        g_string_append_printf(out, "\033[%sm", color);
    append_printable(out, text);
    if (progress->uses_color)
        g_string_append(out, "\033[0m");
}

static uint32_t count_finished_instances(const Run *run)
{
    return run_get_state_count(run, INSTANCE_RAN) + run_get_state_count(run, INSTANCE_CACHED) +
           run_get_state_count(run, INSTANCE_FAILED) + run_get_state_count(run, INSTANCE_SKIPPED);
}

static GString *start_line(Progress *progress, const Run *run, uint32_t instance, bool is_final,
                           const char *color, const char *label)
{
    g_string_append_printf(progress->pending, "[%u/%u] ", count_finished_instances(run) + is_final,
                           run_get_selected_count(run));
    append_colored(progress, progress->pending, color, label);
    graph_append_path(run_get_graph(run), instance, g_string_append_c(progress->pending, ' '));
    return progress->pending;
}

/* A task prints the staged paths of its inputs, which are rewritten here to project paths. */
static bool append_log_tail(Progress *progress, const Job *job, const char *suffix, unsigned max_lines)
{
    bool is_truncated = false;
    g_auto(GStrv) lines = log_read_tail(job->log_prefix, suffix, max_lines, &is_truncated);
    if (!lines)
        return false;
    g_autofree char *joined = g_strjoinv("\n    | ", lines);
    g_autoptr(GString) text =
        g_string_append(g_string_new(is_truncated ? "    | ...\n    | " : "    | "), joined);
    g_autofree char *work_directory = action_format_work_directory(&job->key);
    for (size_t i = 0; i < MIN(job->action->file_count, MAX_REWRITTEN_PATHS); i++) {
        const ActionFile *file = &job->action->files[i];
        g_autofree char *staged = action_expand_work_path(file->path, work_directory);
        if (file->source && file->path[0] == ACTION_WORK[0])
            g_string_replace(text, staged, file->source, 0);
    }
    /* A built-in task often prints the same message for every instance. */
    bool is_builtin_message = job->action->builtin && max_lines == SUCCESS_TAIL_LINES;
    if (!is_builtin_message || g_hash_table_add(progress->printed_tails, g_strdup(text->str)))
        append_printable(progress->pending, g_string_append_c(text, '\n')->str);
    return true;
}

static void append_failure(Progress *progress, const Run *run, const RunEvent *event)
{
    GString *out = start_line(progress, run, event->instance, true, RED, "FAILED");
    append_printable(g_string_append(out, ": "), event->job_result->message);
    g_autoptr(GString) command =
        g_string_new_len(event->text, (gssize)strnlen(event->text, MAX_COMMAND_LENGTH));
    g_string_set_size(command, strlen(g_strchomp(command->str)));
    g_string_replace(g_string_append(command, strlen(event->text) > MAX_COMMAND_LENGTH ? " ..." : ""), "\n",
                     "\n      ", 0);
    append_printable(g_string_append(out, "\n    $ "), command->str);
    g_string_append_c(out, '\n');
    bool has_log = append_log_tail(progress, event->job, ".err", FAILURE_TAIL_LINES) ||
                   append_log_tail(progress, event->job, ".out", FAILURE_TAIL_LINES);
    g_autofree char *path = graph_format_path(run_get_graph(run), event->instance);
    g_autofree char *files = g_strconcat(event->job->log_prefix, ".files", NULL);
    if (has_log) {
        shell_append_quoted(g_string_append(out, "    Full log: xpflow log "), path);
        g_string_append_c(out, '\n');
    }
    if (access(files, F_OK) == 0)
        g_string_append_printf(out, "    Partial outputs: %s/\n", files);
    g_string_append_printf(out, "    Debug: %s ", progress->options.debug_command);
    shell_append_quoted(out, path);
    g_string_append_printf(out, "%s\n", progress->options.debug_options);
    g_hash_table_add(progress->shown_failures, GUINT_TO_POINTER(event->instance));
}

static void append_success(Progress *progress, const Run *run, const RunEvent *event)
{
    const JobResult *job_result = event->job_result;
    GString *out = start_line(progress, run, event->instance, true, GREEN, "ran");
    g_autofree char *time = format_duration(job_result->seconds);
    const char *reason = run_format_reason(run, event->instance);
    bool is_first_run = run_get_reason(run, event->instance).code == REASON_NO_RESULT;
    g_autofree char *detail = g_strconcat("  ", time, job_result->executor ? " on " : "",
                                          job_result->executor ? job_result->executor : "",
                                          is_first_run ? NULL : "; ", reason, NULL);
    append_colored(progress, out, DIM, detail);

    g_string_append_c(out, '\n');
    if (job_result->wrote_stdout)
        append_log_tail(progress, event->job, ".out", SUCCESS_TAIL_LINES);
}

static void report_untraced_attempt(Progress *progress, const Run *run, const RunEvent *event)
{
    if (!event->job_result->is_untraced || !event->job->should_trace || progress->has_reported_untraced)
        return;
    progress->has_reported_untraced = true;
    append_colored(progress, progress->pending, YELLOW, "note: ");
    graph_append_path(run_get_graph(run), event->instance, progress->pending);
    g_string_append(progress->pending,
                    " was not traced, so the coarse rule applies: " UNTRACED_RULE_TEXT "\n");
}

static void on_attempt_ended(Progress *progress, const Run *run, const RunEvent *event)
{
    for (guint i = 0; i < progress->running->len; i++)
        if (g_array_index(progress->running, RunningAttempt, i).instance == event->instance)
            g_array_remove_index(progress->running, i);
    const JobResult *job_result = event->job_result;
    if (event->will_retry) {
        GString *out =
            g_string_append(start_line(progress, run, event->instance, false, YELLOW, "again"), ": ");
        append_printable(out, job_result->modified_input ? job_result->modified_input : job_result->message);
        g_string_append(out, job_result->modified_input ? " changed while the task ran\n" : "\n");
    } else if (job_result->status == JOB_FAILED || job_result->status == JOB_LOST) {
        append_failure(progress, run, event);
    } else if (job_result->status == JOB_DONE && !progress->options.is_quiet) {
        append_success(progress, run, event);
    } else if (job_result->status == JOB_CANCELLED) {
        g_autofree char *files = g_strconcat(event->job->log_prefix, ".files", NULL);
        if (access(files, F_OK) == 0)
            g_string_append_printf(start_line(progress, run, event->instance, false, YELLOW, "cancelled"),
                                   "; its partial outputs are in %s/\n", files);
    }
}

static void on_instance_finished(Progress *progress, const Run *run, uint32_t instance)
{
    InstanceState state = run_get_state(run, instance);
    progress->restored_count +=
        state == INSTANCE_CACHED && (run_get_reason(run, instance).code == REASON_RESTORED);
    progress->pulled_count += run_get_reason(run, instance).code == REASON_PULLED;
    bool is_cached_trial = run_is_trial(run, instance) && !run_get_executor_name(run, instance);
    if (state != INSTANCE_FAILED ||
        g_hash_table_contains(progress->shown_failures, GUINT_TO_POINTER(instance)) || is_cached_trial)
        return;
    append_printable(g_string_append(start_line(progress, run, instance, false, RED, "FAILED"), ": "),
                     run_format_reason(run, instance));
    g_string_append_c(progress->pending, '\n');
}

static void draw_bar(Progress *progress, const Run *run, gint64 now, GString *out)
{
    if (now - progress->last_estimate_time > ESTIMATE_INTERVAL_US) {
        progress->remaining_seconds = run_estimate_remaining_seconds(run);
        progress->last_estimate_time = now;
    }
    uint32_t done_count = count_finished_instances(run), total = MAX(run_get_selected_count(run), 1);
    g_string_append_c(out, '[');
    for (uint64_t i = 0; i < BAR_WIDTH; i++)
        g_string_append_c(out, i < (uint64_t)done_count * BAR_WIDTH / total ? '#' : '.');
    g_string_append_printf(out, "] %u/%u, %u running", done_count, total,
                           run_get_state_count(run, INSTANCE_RUNNING));
    if (run_get_failure_count(run))
        g_string_append_printf(out, ", %u failed", run_get_failure_count(run));
    g_autofree char *remaining_time =
        progress->remaining_seconds >= 1 ? format_duration(progress->remaining_seconds) : NULL;
    if (run_was_interrupted(run))
        g_string_append(out, ", stopping");
    else if (remaining_time)
        g_string_append_printf(out, ", about %s left", remaining_time);
    g_string_append_c(out, '\n');
}

static char *format_live_text(Progress *progress, const Run *run, gint64 now)
{
    g_autoptr(GString) out = g_string_new(NULL);
    draw_bar(progress, run, now, out);
    for (guint i = 0; i < MIN(progress->running->len, MAX_RUNNING_ROWS); i++) {
        const RunningAttempt *running = &g_array_index(progress->running, RunningAttempt, i);
        g_autofree char *time = format_duration((double)(now - running->start_time) / G_USEC_PER_SEC);
        g_autofree char *line = log_read_last_line(running->log_prefix);
        g_string_append_printf(out, "  %11s  ", time);
        graph_append_path(run_get_graph(run), running->instance, out);
        g_string_append_printf(out, "%s%s\n", line ? "  | " : "", line ? line : "");
    }
    return secret_set_mask_text(progress->secrets, out->str);
}

/* `live_text` may be NULL. */
static void flush_output(Progress *progress, const char *live_text)
{
    g_autofree char *messages = secret_set_mask_text(progress->secrets, progress->pending->str);
    g_string_truncate(progress->pending, 0);
    live_area_update(&progress->live_area, messages, live_text);
    if (progress->options.session)
        session_writer_append_messages(progress->options.session, messages);
}

/* Without a live area, a long attempt gets a line now and then, if it has printed something new. */
static void log_running_attempt(Progress *progress, const Run *run, RunningAttempt *running, gint64 now)
{
    running->next_log_time = now + RUNNING_LOG_INTERVAL_US;
    g_autofree char *line = log_read_last_line(running->log_prefix);
    if (g_strcmp0(running->logged_line, line ? line : "") == 0)
        return;
    g_string_append_printf(start_line(progress, run, running->instance, false, DIM, "running"), "%s%s\n",
                           line ? "  | " : "", line ? line : "");
    g_free(running->logged_line);
    running->logged_line = g_strdup(line ? line : "");
}

static void on_tick(Progress *progress, const Run *run)
{
    gint64 now = g_get_monotonic_time();
    for (guint i = 0; !progress->is_live && !progress->options.is_quiet && i < progress->running->len; i++)
        if (now >= g_array_index(progress->running, RunningAttempt, i).next_log_time)
            log_running_attempt(progress, run, &g_array_index(progress->running, RunningAttempt, i), now);
    if (!progress->is_live && progress->pending->len > 0)
        flush_output(progress, NULL);
    if (now - MAX(progress->last_draw_time, progress->start_time) <= REDRAW_INTERVAL_US)
        return;
    progress->last_draw_time = now;
    SessionWriter *session = progress->options.session;
    if (session)
        session_writer_publish(session);
    bool is_watched = session && session_writer_is_watched(session);
    g_autofree char *live_text =
        progress->is_live || is_watched ? format_live_text(progress, run, now) : NULL;
    if (progress->is_live)
        flush_output(progress, live_text);
    if (is_watched)
        session_writer_set_live_text(session, live_text);
}

static void on_attempt_started(Progress *progress, const RunEvent *event)
{
    gint64 now = g_get_monotonic_time();
    g_array_append_val(progress->running, ((RunningAttempt){event->instance, now, now + RUNNING_LOG_DELAY_US,
                                                            event->job->log_prefix, NULL}));
    if (progress->options.session)
        session_writer_publish(progress->options.session);
}

void progress_on_event(void *user, const Run *run, const RunEvent *event)
{
    Progress *progress = user;
    if (event->kind == EVENT_INSTANCE_FINISHED) {
        on_instance_finished(progress, run, event->instance);
    } else if (event->kind == EVENT_ATTEMPT_STARTED) {
        on_attempt_started(progress, event);
    } else if (event->kind == EVENT_ATTEMPT_ENDED) {
        on_attempt_ended(progress, run, event);
        report_untraced_attempt(progress, run, event);
    } else if (event->kind == EVENT_NOTICE) {
        append_colored(progress, progress->pending, YELLOW, "note: ");
        append_printable(progress->pending, event->text);
        g_string_append_c(progress->pending, '\n');
    } else if (event->kind == EVENT_TICK) {
        on_tick(progress, run);
    } else if (event->kind == EVENT_RUN_FINISHED) {
        flush_output(progress, NULL);
    }
}

void progress_print_summary(Progress *progress, const Run *run)
{
    uint32_t failed_count = run_get_failure_count(run),
             skipped_count = run_get_state_count(run, INSTANCE_SKIPPED);
    if (progress->options.is_quiet && !failed_count && !skipped_count)
        return;
    GString *out = progress->pending;
    search_status_append_text(run, out);
    g_string_append_printf(out, "Run %" G_GINT64_FORMAT " ", run_get_id(run));
    append_colored(progress, out, failed_count || skipped_count ? RED : GREEN,
                   run_was_interrupted(run) ? "interrupted"
                   : failed_count           ? "failed"
                                            : "done");
    g_autofree char *time = format_duration(get_seconds_since(progress->start_time));
    g_string_append_printf(out, " in %s: %u ran, %u cached", time, run_get_state_count(run, INSTANCE_RAN),
                           run_get_state_count(run, INSTANCE_CACHED));
    if (progress->pulled_count)
        g_string_append_printf(out, " (%u from the remote cache)", progress->pulled_count);
    if (progress->restored_count)
        g_string_append_printf(out, " (%u restored)", progress->restored_count);
    if (failed_count || skipped_count)
        g_string_append_printf(out, ", %u failed, %u skipped", failed_count, skipped_count);
    uint32_t failed_trial_count = run_get_state_count(run, INSTANCE_FAILED) - failed_count;
    if (failed_trial_count)
        g_string_append_printf(out, ", %u failed in trials", failed_trial_count);
    g_autofree char *results =
        g_strconcat(RESULTS_DIRECTORY "/", run_get_graph(run)->workflow->name, "/", NULL);
    if (access(results, F_OK) == 0)
        g_string_append_printf(out, ". Results are in %s", results);
    g_string_append_c(out, '\n');
    flush_output(progress, NULL);
}
