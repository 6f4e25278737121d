#include "engine/cli/run_command.h"

#include "engine/cli/executors.h"
#include "engine/cli/output_format.h"
#include "engine/cli/progress.h"
#include "engine/cli/remote_arguments.h"
#include "engine/cli/terminal.h"
#include "engine/events/event_log_writer.h"
#include "engine/status/dry_run_status.h"
#include "engine/status/forced_instances.h"
#include "engine/status/retry.h"
#include "engine/status/run_json.h"
#include "executor/trace/paths.h"
#include "support/periodic.h"
#include "support/shell_quote.h"

#include <signal.h>

static const Option options[] = {
    {.include = sweep_options},
    {.name = "force",
     .letter = 'f',
     .value = "TASK",
     .help = "run this task even if it is cached; may be repeated"},
    {.name = "retry",
     .value = "INSTANCE",
     .help = "rerun this instance, then what depends on it; may be repeated"},
    {.name = "resume-from",
     .value = "INSTANCE",
     .help = "like --retry, but keep the instance's result if it is up to date"},
    {.name = "keep-going",
     .letter = 'k',
     .help = "after a failure, continue with the tasks that do not depend on it"},
    {.name = "frozen", .help = "use the lock files as they are: solve no environment, and pin no URL"},
    {.include = remote_options},
    {.name = "push", .help = "upload each result to the remote cache; with --force, replace the one there"},
    {.include = executor_options},
    {.name = "detach",
     .letter = 'd',
     .help = "return at once and keep running; see `xpflow attach` and `xpflow cancel`"},
    {.name = "quiet", .letter = 'q', .help = "show only failures and notes"},
    OPTION_JSON,
    {0},
};

/* Sets `is_selected` for the instances that the values of `option`, such as "--retry", match. */
static bool select_instances(const Arguments *arguments, const char *option, const Graph *graph,
                             bool *is_selected, GError **err)
{
    for (const char *const *selector = arguments_get_values(arguments, option + strlen("--")); *selector;
         selector++)
        if (!graph_select_instances(graph, *selector, is_selected, err))
            return fail_with_position(err, (Position){.file = option});
    return true;
}

/* Takes ownership of `targets`. Instances keep their indexes, since targets only select among them. */
static bool replace_targets(LoadedWorkflow *loaded, GStrv *owned_targets, GStrv targets, GError **err)
{
    g_strfreev(*owned_targets);
    *owned_targets = targets;
    loaded->request.targets = (const char *const *)targets;
    graph_free(loaded->graph);
    loaded->graph = graph_expand(loaded->workflow, loaded->request.recipes, loaded->request.targets, err);
    return loaded->graph;
}

/* Narrows the run to the instances of --retry and --resume-from and their dependants. The history records
 * these as its targets, which `*owned_targets` then owns. */
static bool apply_retry_options(const Arguments *arguments, Project *project, LoadedWorkflow *loaded,
                                GStrv *owned_targets, ForcedInstances *forced, GError **err)
{
    loaded->request.scope = loaded->request.targets;
    if (loaded->request.targets[0]) {
        g_autoptr(GStrvBuilder) targets = g_strv_builder_new();
        g_strv_builder_addv(targets, (const char **)loaded->request.targets);
        g_strv_builder_addv(targets, (const char **)arguments_get_values(arguments, "retry"));
        g_strv_builder_addv(targets, (const char **)arguments_get_values(arguments, "resume-from"));
        if (!replace_targets(loaded, owned_targets, g_strv_builder_end(targets), err))
            return false;
    }
    g_autoptr(StatusTable) table = dry_run_status_compute(project, loaded->graph, NULL, err);
    if (!table)
        return false;
    const Graph *graph = table->graph;
    g_autofree bool *is_retried = g_new0(bool, graph->count + 1);
    g_autofree bool *is_start = g_new0(bool, graph->count + 1);
    if (!select_instances(arguments, "--retry", graph, is_retried, err) ||
        !select_instances(arguments, "--resume-from", graph, is_start, err))
        return false;
    for (uint32_t i = 0; i < graph->count; i++) {
        is_start[i] |= is_retried[i];
        DisplayState state = table->entries[i].state;
        bool is_failed_trial =
            display_state_is_failure(state) && graph_get_task(graph, i)->is_trial; /* also cached */
        if (is_retried[i] && (display_state_is_success(state) || is_failed_trial || table->entries[i].result))
            forced_instances_add(forced, graph, i);
    }
    g_auto(GStrv) targets = retry_select_targets(table, is_start);
    if (!targets[0])
        return fail(err, "--retry and --resume-from match no instance of the selected recipes");
    return replace_targets(loaded, owned_targets, g_steal_pointer(&targets), err);
}

typedef struct {
    ExecutorSelection *selection;
    const EventLogWriter *event_log;
} RunSession;

static bool open_executors(void *session, const ExecutorContext *context, GPtrArray *executors, GError **err)
{
    return executor_selection_open(((RunSession *)session)->selection, context, executors, err);
}

static bool is_interrupted(void *session)
{
    return is_interrupt_pending(NULL) ||
           event_log_writer_is_stop_requested(((RunSession *)session)->event_log);
}

/* A pass that finds a side output lost is followed by one that reruns its writer. */
enum { MAX_PASSES = 4 };

enum { LOCK_POLL_INTERVAL_US = 50000, COMMIT_INTERVAL_US = 200000 };

/* The run's own thread commits on each tick, but has none while it solves an environment or hashes a large
 * input. An error stays with the connection. */
static void commit_for_waiting_run(void *user)
{
    const Project *project = user;
    if (lock_file_is_held(project->lock_fd, LOCK_INDEX_QUEUE, 1))
        db_commit(project->db, NULL);
}

/* Returns false if it is interrupted. */
static bool wait_for_other_runs(const Project *project, EventLogWriter *event_log)
{
    lock_file_release(project->lock_fd, LOCK_EXECUTION);
    for (int poll_count = 0; !lock_file_try_acquire(project->lock_fd, LOCK_EXECUTION, LOCK_EXCLUSIVE);
         poll_count++) {
        if (poll_count == 0)
            print_lock_wait_message("the other workflows");
        event_log_writer_poll_stop_file(event_log);
        if (is_interrupt_pending(NULL) || event_log_writer_is_stop_requested(event_log))
            return false;
        g_usleep(LOCK_POLL_INTERVAL_US);
    }
    return true;
}

/* What a command asks of a run, besides its options. */
typedef struct {
    SessionWriter *session; /* or NULL */
    const char *withheld;   /* see RunOptions */
    RemoteCache *remote;
} RunMode;

/* The words are those that the user typed, since their paths are relative to the user's directory. */
static char *format_arguments(const char *prefix, const char *const *arguments)
{
    GString *text = g_string_new(prefix);
    for (; *arguments; arguments++)
        shell_append_quoted(g_string_append_c(text, ' '), *arguments);
    return g_string_free(text, FALSE);
}

static int execute_pass(const Arguments *arguments, const LoadedWorkflow *loaded,
                        ExecutorSelection *selection, Project *project, ForcedInstances *forced, RunMode mode,
                        bool *needs_another_pass, GError **err)
{
    g_auto(GStrv) sweep_arguments = arguments_to_argv(arguments, sweep_options);
    g_autofree char *debug_command =
        format_arguments("xpflow debug", (const char *[]){arguments_get_operands(arguments)[0], NULL});
    g_autofree char *debug_options = format_arguments("", (const char *const *)sweep_arguments);
    g_autoptr(Progress) progress =
        progress_new(&(ProgressOptions){arguments_has_option(arguments, "quiet"), loaded->workflow,
                                        mode.session, debug_command, debug_options});
    g_autoptr(EventLogWriter) event_log = event_log_writer_new(project->slot);
    RunSession session = {selection, event_log};
    const RunListener listeners[] = {{progress_on_event, progress}, {event_log_writer_on_event, event_log}};
    g_autoptr(Run) run =
        run_new(project, loaded->graph,
                &(RunOptions){.keep_going = arguments_has_option(arguments, "keep-going"),
                              .has_frozen_locks = arguments_has_option(arguments, "frozen"),
                              .on_lock_notice = print_notice,
                              .forced = forced->flags,
                              .forced_selectors = (const char *const *)forced->selectors->pdata,
                              .request = loaded->request,
                              .withheld = mode.withheld,
                              .remote = mode.remote,
                              .listeners = listeners,
                              .listener_count = G_N_ELEMENTS(listeners),
                              .open_executors = open_executors,
                              .is_interrupted = is_interrupted,
                              .user = &session});
    bool is_complete = run_execute(run, err);
    *needs_another_pass = run_needs_another_pass(run);
    if (*needs_another_pass)
        forced_instances_remove_completed(forced, run);
    if (!is_complete && run_was_interrupted(run) && !run_get_id(run))
        g_clear_error(err);
    if (*needs_another_pass && run_has_conflict_with_other_run(run) &&
        !wait_for_other_runs(project, event_log)) {
        *needs_another_pass = false;
        g_clear_error(err);
        return EXIT_INTERRUPTED;
    }
    if (!is_complete)
        return run_was_interrupted(run) ? EXIT_INTERRUPTED : EXIT_TASK_FAILED;
    if (!mode.withheld)
        progress_print_summary(progress, run);
    if (!arguments_has_option(arguments, "quiet"))
        print_push_summary(mode.remote);
    if (arguments_has_option(arguments, "json")) {
        g_autoptr(GString) json = g_string_new(NULL);
        run_write_json(run, NULL, json, print_and_clear);
        print_and_clear(json);
    }
    return run_was_interrupted(run) ? EXIT_INTERRUPTED : run_get_failure_count(run) ? EXIT_TASK_FAILED : 0;
}

/* A request from `xpflow cancel` counts as one Ctrl-C, and a forced one as two. */
static void handle_stop_request(bool is_forced)
{
    if (!is_interrupt_pending(NULL))
        raise(SIGTERM);
    if (is_forced)
        raise(SIGTERM);
}

/* Returns true in the process that is to do the run. */
static bool detach_run(const Arguments *arguments, SessionWriter *session, GError **err)
{
    int pid = session_writer_detach(session, err);
    if (pid <= 0)
        return pid == 0;
    g_autofree char *log = session_writer_format_messages_path(session);
    g_autofree char *file =
        format_arguments("", (const char *[]){arguments_get_operands(arguments)[0], NULL});
    if (!arguments_has_option(arguments, "quiet"))
        fprintf(stderr,
                "Running as process %d. `xpflow attach%s` follows it, and `xpflow cancel%s` stops it.\n", pid,
                file, file);
    if (arguments_has_option(arguments, "json"))
        print_json_line(json_pack("{sb si ss}", "detached", true, "pid", pid, "log", log));
    return false;
}

static int run_loaded_workflow(const Arguments *arguments, LoadedWorkflow *loaded, RunMode mode, GError **err)
{
    g_auto(ExecutorSelection) selection = {0};
    if (!executor_selection_read(&selection, arguments, loaded->graph, err))
        return EXIT_BAD_INPUT;
    g_auto(ForcedInstances) forced = {0};
    if (!forced_instances_init(&forced, loaded->graph, arguments_get_values(arguments, "force"), err))
        return EXIT_BAD_INPUT;
    RemoteCacheOptions remote_settings = {.should_read = true,
                                          .should_push = arguments_has_option(arguments, "push")};
    g_autoptr(RemoteCache) remote =
        open_remote_cache(arguments, loaded->workflow->remote_cache, remote_settings, err);
    if (!(mode.remote = remote))
        return EXIT_BAD_INPUT;
    if (arguments_has_option(arguments, "detach") && !detach_run(arguments, mode.session, err))
        return 0;
    g_autoptr(Project) project = open_workflow_project(loaded, PROJECT_WRITE, err);
    if (!project)
        return EXIT_TASK_FAILED;
    /* After the lock is acquired, since a run that this one waited for changes the status. */
    g_auto(GStrv) retry_targets = NULL;
    if (arguments_has_option(arguments, "retry") || arguments_has_option(arguments, "resume-from")) {
        executor_selection_clear(&selection); /* it refers to the graph, which is replaced */
        selection = (ExecutorSelection){0};
        if (!apply_retry_options(arguments, project, loaded, &retry_targets, &forced, err) ||
            !executor_selection_read(&selection, arguments, loaded->graph, err))
            return EXIT_BAD_INPUT;
    }
    selection.lock_fd = project->lock_fd;
    raise_descriptor_limit(DESCRIPTORS_PER_SLOT * selection.capacity.cpus);
    install_task_signal_handlers();
    g_autoptr(Periodic) committer =
        periodic_start("commit", COMMIT_INTERVAL_US, commit_for_waiting_run, project);

    for (int pass = 1;; pass++) {
        bool needs_another_pass = false;
        int status =
            execute_pass(arguments, loaded, &selection, project, &forced, mode, &needs_another_pass, err);
        if (!needs_another_pass || pass == MAX_PASSES)
            return status;
        g_clear_error(err);
    }
}

int run_upstream_instances(const Arguments *arguments, LoadedWorkflow *loaded, const char *selector,
                           GError **err)
{
    return run_loaded_workflow(arguments, loaded, (RunMode){.withheld = selector}, err);
}

static int run_workflow(const Arguments *arguments, GError **err)
{
    g_auto(LoadedWorkflow) loaded = {0};
    if (!loaded_workflow_read(&loaded, arguments, err))
        return EXIT_BAD_INPUT;
    g_autofree char *file = normalize_path(get_project_root(), ".", loaded.workflow->file);
    g_autoptr(SessionWriter) session = session_writer_new(file, handle_stop_request);
    int status = run_loaded_workflow(arguments, &loaded, (RunMode){.session = session}, err);
    session_writer_record_exit(session, status, *err);
    return status;
}

const Command command_run = {
    .name = "run",
    .usage = "FILE [TASK...]",
    .summary = "run what is not up to date in a workflow",
    .details = "With TASKs, only those and what they need. TASK/k=v,k=v picks some of a task's instances.\n"
               "--retry skips dependants that also need another failed instance, or that no TASK needs.\n"
               "Results appear in results/WORKFLOW/TASK/k=v,k=v/.",
    .options = options,
    .option_hint = "a param is given as --set NAME=VALUE, and `xpflow status` is the dry run",
    .min_operands = 1,
    .max_operands = -1,
    .run = run_workflow,
};
