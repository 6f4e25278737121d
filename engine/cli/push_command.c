#include "engine/cli/project_loader.h"
#include "engine/cli/remote_arguments.h"
#include "engine/cli/terminal.h"
#include "engine/remote/data_inputs.h"
#include "engine/scheduler/run.h"

#include <stdio.h>

static const Option options[] = {
    {.include = sweep_options},
    {.include = remote_options},
    {.name = "data", .help = "also push the declared inputs that git ignores, and downloaded URL inputs"},
    {.name = "force", .letter = 'f', .help = "replace what the remote cache has for these results"},
    {.name = "quiet", .letter = 'q', .help = "show only errors and notes"},
    OPTION_JSON,
    {0},
};

static void print_summary(const Arguments *arguments, RemoteCache *remote, const Run *run,
                          unsigned data_count)
{
    const RemoteCounts *counts = remote_cache_get_counts(remote);
    uint32_t outdated_count = run_get_selected_count(run) - run_get_state_count(run, INSTANCE_CACHED);
    if (!arguments_has_option(arguments, "quiet")) {
        print_push_summary(remote);
        if (arguments_has_option(arguments, "data"))
            fprintf(stderr, "The remote cache has this version of %u data %s.\n", data_count,
                    data_count == 1 ? "file" : "files");
        if (outdated_count)
            fprintf(stderr, "%u %s no current result to push; `xpflow status` says why.\n", outdated_count,
                    outdated_count == 1 ? "instance has" : "instances have");
    }
    if (arguments_has_option(arguments, "json"))
        print_json_line(json_pack("{si si si si si si sI}", "pushed", (int)counts->pushed, "present",
                                  (int)counts->present, "differing", (int)counts->differing, "withheld",
                                  (int)counts->withheld, "outdated", (int)outdated_count, "data_files",
                                  (int)data_count, "bytes",
                                  (json_int_t)remote_cache_get_state(remote)->sent_bytes));
}

/* A dry run finds the current results, and pushes each. */
static int push_results(const Arguments *arguments, GError **err)
{
    g_auto(LoadedWorkflow) loaded = {0};
    RemoteCacheOptions remote_settings = {.should_push = true,
                                          .forces_push = arguments_has_option(arguments, "force")};
    g_autoptr(RemoteCache) remote =
        loaded_workflow_read(&loaded, arguments, err)
            ? open_remote_cache(arguments, loaded.workflow->remote_cache, remote_settings, err)
            : NULL;
    g_autoptr(Project) project = remote ? open_workflow_project(&loaded, PROJECT_CHECK, err) : NULL;
    if (!project)
        return EXIT_BAD_INPUT;
    g_autoptr(TransferProgress) progress =
        transfer_progress_start(remote, arguments_has_option(arguments, "quiet"));
    g_autoptr(Run) run =
        run_new(project, loaded.graph,
                &(RunOptions){.is_dry_run = true,
                              .remote = remote,
                              .listeners = &(RunListener){transfer_progress_on_event, progress},
                              .listener_count = 1,
                              .is_interrupted = is_interrupt_pending});
    DataTransfer data = {
        remote,   project, loaded.workflow->file, run_get_graph(run), transfer_progress_print_notice,
        progress, 0};
    g_autoptr(GError) error = NULL;
    if (remote_cache_connect(remote, REMOTE_WRITE, &error) && !run_execute(run, err))
        return EXIT_TASK_FAILED;
    if (!error && !is_interrupt_pending(NULL) && arguments_has_option(arguments, "data"))
        push_data_inputs(&data, &error);
    if (error)
        g_free(remote_cache_record_error(remote, REMOTE_WRITE, error));
    g_clear_pointer(&progress, transfer_progress_stop);
    if (is_interrupt_pending(NULL))
        return EXIT_INTERRUPTED;
    if (!remote_cache_check_errors(remote, REMOTE_WRITE, err))
        return EXIT_TASK_FAILED;
    print_summary(arguments, remote, run, data.file_count);
    return 0;
}

const Command command_push = {
    .name = "push",
    .usage = "FILE [TASK...]",
    .summary = "upload a workflow's current results to a remote cache",
    .details =
        "Accepted results, and files with secrets or credentials, are withheld. Run it again to resume.",
    .options = options,
    .min_operands = 1,
    .max_operands = -1,
    .run = push_results,
};
