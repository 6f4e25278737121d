#include "engine/cli/output_format.h"
#include "engine/cli/project_loader.h"
#include "engine/cli/remote_arguments.h"
#include "engine/cli/terminal.h"
#include "engine/history/attempt_queries.h"
#include "engine/scheduler/search_status.h"
#include "engine/status/dry_run_status.h"
#include "engine/status/run_json.h"
#include "executor/local/supervisor_client.h"

#include <stdio.h>

enum { MAX_ROWS_PER_TASK = 10, MAX_NOTABLE_ROWS_PER_TASK = 50, MAX_PATH_WIDTH = 60 };

static const Option options[] = {
    {.include = sweep_options},
    {.include = remote_options},
    {.name = "all", .letter = 'a', .help = "list every instance, also those that are up to date"},
    OPTION_JSON,
    {0},
};

typedef struct {
    const Run *dry_run;
    const StatusTable *table;
    bool list_all;
    int state_width;
} StatusReport;

static bool needs_attention(DisplayState state)
{
    return display_state_is_failure(state) || state == DISPLAY_ACCEPTED;
}

/* Other successes are listed by what the next run would do with them. */
static const char *get_state_label(const StatusReport *report, uint32_t instance)
{
    DisplayState state = report->table->entries[instance].state;
    return needs_attention(state) ? display_state_names[state]
                                  : instance_state_names[run_get_state(report->dry_run, instance)];
}

static bool is_listed(const StatusReport *report, const StatusEntry *entry)
{
    return entry->state != DISPLAY_UNSELECTED &&
           (report->list_all || needs_attention(entry->state) || entry->reason.code != REASON_UP_TO_DATE);
}

static guint hash_reason(gconstpointer key)
{
    const Reason *reason = key;
    return g_direct_hash(reason->detail) ^ reason->code;
}

/* The table interns details. */
static gboolean are_reasons_equal(gconstpointer left, gconstpointer right)
{
    const Reason *a = left, *b = right;
    return a->code == b->code && a->detail == b->detail;
}

static void append_task_rows(const StatusReport *report, IndexList task_instances, GString *out)
{
    const StatusTable *table = report->table;
    size_t path_width = 0;
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GArray) instances = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    g_autoptr(GHashTable) seen_reasons = g_hash_table_new(hash_reason, are_reasons_equal);
    uint32_t omitted_count = 0;
    for (uint32_t position = 0; position < task_instances.count; position++) {
        uint32_t i = task_instances.items[position];
        StatusEntry *entry = &table->entries[i];
        if (!is_listed(report, entry))
            continue;
        bool is_notable =
            needs_attention(entry->state) || (run_get_state(report->dry_run, i) == INSTANCE_WOULD_RUN &&
                                              g_hash_table_add(seen_reasons, &entry->reason));
        if (!report->list_all && paths->len >= (is_notable ? MAX_NOTABLE_ROWS_PER_TASK : MAX_ROWS_PER_TASK)) {
            omitted_count++;
            continue;
        }
        g_array_append_val(instances, i);
        g_ptr_array_add(paths, graph_format_path(table->graph, i));
        path_width = MAX(path_width, MIN(strlen(paths->pdata[paths->len - 1]), MAX_PATH_WIDTH));
    }
    for (guint row = 0; row < paths->len; row++) {
        uint32_t instance = g_array_index(instances, uint32_t, row);
        g_string_append_printf(out, "%-*s %-*s  ", report->state_width, get_state_label(report, instance),
                               (int)path_width, (char *)paths->pdata[row]);
        const char *error = status_table_get_error(table, instance);
        if (error && run_get_state(report->dry_run, instance) != INSTANCE_FAILED) {
            append_printable(out, error);
            g_string_append(out, "; ");
        }
        append_printable(out, run_format_reason(report->dry_run, instance));
        g_string_append_c(out, '\n');
    }
    if (omitted_count)
        g_string_append_printf(out, "%*s and %u more of %s (--all lists them)\n", report->state_width, "",
                               omitted_count, graph_get_task(table->graph, task_instances.items[0])->label);
}

static void list_instances(const Run *dry_run, const StatusTable *table, bool list_all, GString *out)
{
    uint32_t unstarted_count = status_table_count_state(table, DISPLAY_UNSTARTED);
    uint32_t failed_count = status_table_count_state(table, DISPLAY_FAILED) + unstarted_count;
    uint32_t accepted_count = status_table_count_state(table, DISPLAY_ACCEPTED);
    DisplayState longest_state = unstarted_count  ? DISPLAY_UNSTARTED
                                 : accepted_count ? DISPLAY_ACCEPTED
                                                  : DISPLAY_CACHED;
    StatusReport report = {dry_run, table, list_all, (int)strlen(display_state_names[longest_state])};
    const Graph *graph = table->graph;
    for (uint32_t i = 0; i < graph->workflow->task_count; i++) {
        append_task_rows(&report, graph->task_instances[graph->workflow->order[i]], out);
        print_and_clear(out);
    }
    search_status_append_text(dry_run, out);
    failed_count -= run_get_state_count(dry_run, INSTANCE_FAILED);
    if (failed_count)
        g_string_append_printf(
            out, "%u failed in the last attempt; `xpflow run FILE --retry INSTANCE` reruns one.\n",
            failed_count);
    uint32_t cached_count = run_get_state_count(dry_run, INSTANCE_CACHED);
    uint32_t invalid_count = run_get_failure_count(dry_run);
    if (invalid_count)
        g_string_append_printf(out, "%u cannot run, for lack of valid values.\n", invalid_count);
    if (table->would_run_count + table->may_run_count + invalid_count == 0)
        g_string_append_printf(out, "Nothing to run: %u cached.\n", cached_count);
    else
        g_string_append_printf(out, "%u to run, %u more if those give other results, %u cached.\n",
                               table->would_run_count, table->may_run_count, cached_count);
}

static void report_untraced_tasks(const Project *project, const Run *run)
{
    int64_t count = history_count_untraced_results(project->db, run_get_graph(run)->workflow->name);
    if (count > 0)
        fprintf(stderr,
                "note: %" G_GINT64_FORMAT
                " of the results %s not traced, so the coarse rule applies: " UNTRACED_RULE_TEXT "\n",
                count, count == 1 ? "was" : "were");
    else if (run_get_state_count(run, INSTANCE_WOULD_RUN) > 0 && !supervisor_can_trace())
        fputs("note: tasks are not traced on this machine, so the coarse rule applies: " UNTRACED_RULE_TEXT
              "\n",
              stderr);
}

static void print_run_notice(void *unused G_GNUC_UNUSED, const Run *run G_GNUC_UNUSED, const RunEvent *event)
{
    if (event->kind != EVENT_NOTICE)
        return;
    fputs("note: ", stderr);
    print_notice(NULL, event->text);
}

static int print_status(const Arguments *arguments, GError **err)
{
    g_auto(LoadedWorkflow) loaded = {0};
    g_autoptr(RemoteCache) remote = loaded_workflow_read(&loaded, arguments, err)
                                        ? open_remote_cache(arguments, loaded.workflow->remote_cache,
                                                            (RemoteCacheOptions){.should_read = true}, err)
                                        : NULL;
    g_autoptr(Project) project = remote ? open_workflow_project(&loaded, PROJECT_CHECK, err) : NULL;
    RunListener listener = {print_run_notice, NULL};
    RunOptions run_options = {
        .is_dry_run = true, .remote = remote, .listeners = &listener, .listener_count = 1};
    g_autoptr(Run) run = project ? run_new(project, loaded.graph, &run_options) : NULL;
    g_autoptr(StatusTable) table =
        run && run_execute(run, err) ? dry_run_status_build(project, run, err) : NULL;
    if (!table)
        return EXIT_BAD_INPUT;
    g_autoptr(GString) out = g_string_new(NULL);
    if (arguments_has_option(arguments, "json"))
        run_write_json(run, table, out, print_and_clear);
    else
        list_instances(run, table, arguments_has_option(arguments, "all"), out);
    print_and_clear(out);
    report_untraced_tasks(project, run);
    return 0;
}

const Command command_status = {
    .name = "status",
    .usage = "FILE [TASK...]",
    .summary = "show what would run, and why",
    .details =
        "Also lists failed and accepted instances. Changes no result, and does not wait for an active run.",
    .options = options,
    .min_operands = 1,
    .max_operands = -1,
    .run = print_status,
};
