#include "engine/cli/project_loader.h"
#include "engine/cli/remote_arguments.h"
#include "engine/cli/terminal.h"
#include "engine/remote/data_inputs.h"
#include "engine/status/run_json.h"
#include "support/units.h"

#include <stdio.h>

enum { MAX_LISTED_MISMATCHES = 5 };

static const Option options[] = {
    {.include = sweep_options},
    {.include = remote_options},
    {.name = "ignore-software",
     .help = "take a result although a program or library differs on this machine"},
    {.name = "quiet", .letter = 'q', .help = "show only errors and notes"},
    OPTION_JSON,
    {0},
};

/* `graph` may be NULL. */
static bool pull_data(const Arguments *arguments, RemoteCache *remote, const char *file, const Graph *graph,
                      unsigned *file_count, GError **err)
{
    g_autoptr(Project) project = open_project(PROJECT_CHECK, err);
    if (!project)
        return false;
    g_autoptr(TransferProgress) progress =
        transfer_progress_start(remote, arguments_has_option(arguments, "quiet"));
    DataTransfer data = {remote, project, file, graph, transfer_progress_print_notice, progress, 0};
    g_autoptr(GError) error = NULL;
    if (!pull_data_inputs(&data, &error))
        g_free(remote_cache_record_error(remote, REMOTE_READ, error));
    *file_count = data.file_count;
    return remote_cache_check_errors(remote, REMOTE_READ, err) && project_save_state(project, err);
}

static void print_summary(RemoteCache *remote, const Run *run, unsigned data_count)
{
    const Graph *graph = run_get_graph(run);
    g_autoptr(GString) text = g_string_new(NULL);
    g_autoptr(GHashTable) seen_reasons = g_hash_table_new(g_str_hash, g_str_equal);
    for (uint32_t i = 0; i < graph->count && g_hash_table_size(seen_reasons) < MAX_LISTED_MISMATCHES; i++) {
        if (!graph->instances[i].is_selected || run_get_reason(run, i).code != REASON_OUTDATED ||
            !g_hash_table_add(seen_reasons, (gpointer)run_format_reason(run, i)))
            continue;
        g_autofree char *path = graph_format_path(graph, i);
        g_string_append_printf(text, "%s is not pulled: ", path);
        append_printable(text, run_format_reason(run, i));
        g_string_append_c(text, '\n');
    }
    unsigned pulled_count = remote_cache_get_counts(remote)->pulled;
    uint32_t cached_count = run_get_state_count(run, INSTANCE_CACHED);
    g_autofree char *size = format_size(remote_cache_get_state(remote)->received_bytes);
    g_string_append_printf(text, "Pulled %u %s", pulled_count, pulled_count == 1 ? "result" : "results");
    if (data_count)
        g_string_append_printf(text, " and %u data %s", data_count, data_count == 1 ? "file" : "files");
    fprintf(stderr, "%s (%s received); %u here already, %u still to run.\n", text->str, size,
            cached_count - MIN(pulled_count, cached_count), run_get_selected_count(run) - cached_count);
}

static int pull_results(const Arguments *arguments, RemoteCache *remote, LoadedWorkflow *loaded,
                        unsigned data_count, GError **err)
{
    g_autoptr(Project) project = open_workflow_project(loaded, PROJECT_WRITE, err);
    if (!project)
        return EXIT_TASK_FAILED;
    bool is_quiet = arguments_has_option(arguments, "quiet");
    g_autoptr(TransferProgress) progress = transfer_progress_start(remote, is_quiet);
    g_autoptr(Run) run =
        run_new(project, loaded->graph,
                &(RunOptions){.keep_going = true,
                              .remote = remote,
                              .request = loaded->request,
                              .listeners = &(RunListener){transfer_progress_on_event, progress},
                              .listener_count = 1,
                              .is_interrupted = is_interrupt_pending});
    bool is_complete = run_execute(run, err);
    g_clear_pointer(&progress, transfer_progress_stop);
    if (run_needs_another_pass(run))
        g_clear_error(err); /* the next run executes what is needed */
    else if (!is_complete)
        return EXIT_TASK_FAILED;
    if (is_interrupt_pending(NULL))
        return EXIT_INTERRUPTED;
    if (!is_quiet)
        print_summary(remote, run, data_count);
    if (!remote_cache_check_errors(remote, REMOTE_READ, err))
        return EXIT_TASK_FAILED;
    for (uint32_t i = 0; i < run_get_graph(run)->count; i++) {
        if (run_get_state(run, i) != INSTANCE_FAILED || run_is_trial(run, i))
            continue;
        g_autofree char *path = graph_format_path(run_get_graph(run), i);
        error_set(err, ERROR_TASK, "cannot pull %s: %s", path, run_format_reason(run, i));
        return EXIT_TASK_FAILED;
    }
    g_autoptr(GString) json = g_string_new(NULL);
    if (arguments_has_option(arguments, "json"))
        run_write_json(run, NULL, json, print_and_clear);
    print_and_clear(json);
    return 0;
}

static int pull_workflow(const Arguments *arguments, GError **err)
{
    g_auto(LoadedWorkflow) loaded = {0};
    g_autoptr(GError) load_error = NULL;
    bool is_loaded = loaded_workflow_read(&loaded, arguments, &load_error);
    g_autofree char *file = is_loaded ? g_strdup(loaded.workflow->file)
                                      : locate_workflow(arguments_get_operands(arguments)[0], NULL);
    g_autofree char *default_url = file ? read_remote_cache_key(file) : NULL;
    RemoteCacheOptions remote_settings = {.should_read = true,
                                          .is_pull = true,
                                          .ignores_software =
                                              arguments_has_option(arguments, "ignore-software")};
    g_autoptr(RemoteCache) remote =
        file ? open_remote_cache(arguments, default_url, remote_settings, is_loaded ? err : NULL) : NULL;
    unsigned data_count = 0;
    if (remote && !pull_data(arguments, remote, file, is_loaded ? loaded.graph : NULL, &data_count, err))
        return EXIT_TASK_FAILED;
    if (is_interrupt_pending(NULL))
        return EXIT_INTERRUPTED;
    if (data_count > 0) {
        loaded_workflow_clear(&loaded);
        loaded = (LoadedWorkflow){0};
        is_loaded = loaded_workflow_read(&loaded, arguments, err);
    } else if (!is_loaded) {
        g_propagate_error(err, g_steal_pointer(&load_error));
    }
    return remote && is_loaded ? pull_results(arguments, remote, &loaded, data_count, err) : EXIT_BAD_INPUT;
}

const Command command_pull = {
    .name = "pull",
    .usage = "FILE [TASK...]",
    .summary = "download a workflow's results and data from a remote cache",
    .details = "Publishes each result whose inputs and traced dependencies match this project, and executes "
               "nothing.\n"
               "Run it again to resume.",
    .options = options,
    .min_operands = 1,
    .max_operands = -1,
    .run = pull_workflow,
};
