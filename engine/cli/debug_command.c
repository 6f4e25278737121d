#include "engine/cli/executors.h"
#include "engine/cli/output_format.h"
#include "engine/cli/run_command.h"
#include "engine/cli/terminal.h"
#include "engine/scheduler/checkpoints.h"
#include "engine/scheduler/run_withheld.h"
#include "engine/workflow/graph_growth.h"
#include "executor/checkpoint/checkpoint.h"
#include "executor/local/gpu_pool.h"
#include "executor/local/interactive.h"
#include "support/files.h"
#include "support/units.h"

#include <stdio.h>
#include <unistd.h>

enum { GPU_POLL_INTERVAL_US = 20000 };

static const Option options[] = {
    {.name = "shell", .help = "open a shell with the inputs staged, in place of the command"},
    {.name = "resume",
     .help = "start from a copy of the checkpoint even if an edited script has outdated it"},
    {.include = sweep_options},
    {.include = executor_options},
    {0},
};

typedef struct {
    const Arguments *arguments;
    const char *selector;
    LoadedWorkflow loaded;
    Project *project;
    Run *dry_run;
    int lock_fd;
} DebugSession;

static void clear_session(DebugSession *session)
{
    run_free(session->dry_run);
    project_close(session->project);
    loaded_workflow_clear(&session->loaded);
    fd_clear(&session->lock_fd);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(DebugSession, clear_session)

/* Takes no lock, so that an instance can be debugged while the rest of its sweep runs. */
static bool execute_dry_run(DebugSession *session, GError **err)
{
    g_clear_pointer(&session->dry_run, run_free);
    g_clear_pointer(&session->project, project_close);
    if (!(session->project = open_workflow_project(&session->loaded, PROJECT_CHECK, err)))
        return false;
    session->dry_run = run_new(
        session->project, session->loaded.graph,
        &(RunOptions){.is_dry_run = true, .withheld = session->selector, .on_lock_notice = print_notice});
    return run_execute(session->dry_run, err);
}

/* Returns the number of instances that `selector` matches, and sets `*instance` to the first. */
static uint32_t count_matches(const Graph *graph, const char *selector, uint32_t *instance, GError **err)
{
    g_autofree bool *is_match = g_new0(bool, graph->count + 1);
    if (!graph_select_instances(graph, selector, is_match, err))
        return 0;
    uint32_t count = 0;
    for (uint32_t i = graph->count; i-- > 0;) {
        if (is_match[i] && graph->instances[i].is_selected &&
            graph_find_pending_param(graph, i) == NO_INDEX) {
            *instance = i;
            count++;
        }
    }
    if (count == 0)
        error_set(err, ERROR_INPUT, "'%s' has no instance with these params and recipes", selector);
    return count;
}

/* Before the upstream tasks have run, instances that depend on their values are unknown. */
static bool find_instance(const DebugSession *session, bool is_final, uint32_t *instance, GError **err)
{
    const Graph *graph = run_get_graph(session->dry_run);
    uint32_t count = count_matches(graph, session->selector, instance, is_final ? err : NULL);
    if (count <= 1)
        return count == 1 || !is_final;
    g_autofree char *example = graph_format_path(graph, *instance);
    return fail(err, "'%s' has %u instances; name one, such as %s", session->selector, count, example);
}

/* Keeps gc, and the clean-up of a starting run, away from the work directory. */
static bool lock_work_directory(DebugSession *session, GError **err)
{
    int fd = session->lock_fd =
        project_acquire_shared_lock(session->project->root, print_lock_wait_message, err);
    bool is_locked =
        fd >= 0 &&
        project_lock_acquire_byte(fd, LOCK_STARTUP, LOCK_SHARED, NULL, print_lock_wait_message, err) &&
        project_lock_acquire_byte(fd, LOCK_WORK, LOCK_SHARED, NULL, print_lock_wait_message, err);
    lock_file_release(fd, LOCK_STARTUP);
    return is_locked;
}

static bool acquire_gpus(const DebugSession *session, GpuPool *pool, uint32_t count)
{
    for (int poll_count = 0; !gpu_pool_reserve_devices(pool, count); poll_count++) {
        if (poll_count == 0)
            print_notice(NULL, "Waiting for a GPU that a run of this project is using.");
        if (is_interrupt_pending(NULL))
            return false;
        gpu_pool_cancel_reservations(pool);
        g_usleep(GPU_POLL_INTERVAL_US);
    }
    gpu_pool_assign_devices(pool, session, count);
    gpu_pool_cancel_reservations(pool);
    return true;
}

static void on_task_start(void *user, const char *command)
{
    const DebugSession *session = user;
    db_commit(session->project->db, NULL); /* an open snapshot would make the index's log grow */
    g_autofree char *text =
        arguments_has_option(session->arguments, "shell")
            ? g_strdup_printf(
                  "The inputs are staged. The task's command is in the history and in $XPFLOW_COMMAND:\n%s",
                  command)
            : g_strconcat("$ ", command, NULL);
    print_notice(NULL, text);
}

static int run_attempt(DebugSession *session, ActiveAttempt *attempt, const char *gpus, GError **err)
{
    const Project *project = session->project;
    g_autofree char *path = graph_format_path(run_get_graph(session->dry_run), attempt->start.instance);
    attempt->job.log_prefix = attempt->log_prefix =
        g_strconcat(PROJECT_DEBUG_FILES "/", session->loaded.workflow->name, "/", path, NULL);
    g_autofree char *files = g_strconcat(attempt->log_prefix, ".files", NULL);
    g_auto(Checkpoint) checkpoint = {0};
    checkpoint_init(&checkpoint, project->root, &attempt->job.key);
    bool has_checkpoint = attempt->job.action->has_checkpoint && checkpoint_has_files(&checkpoint);
    bool resumes = has_checkpoint && (arguments_has_option(session->arguments, "resume") ||
                                      run_would_resume_attempt(session->dry_run, attempt));
    if (has_checkpoint)
        print_notice(NULL, resumes ? "The task starts from a copy of its checkpoint."
                                   : "The checkpoint is outdated; --resume starts from a copy of it anyway.");
    const ExecutorContext context = {project->root, project->store, project->digest_cache,
                                     .on_notice = print_notice};
    const InteractiveOptions interactive = {gpus, resumes ? checkpoint.files_directory : NULL,
                                            arguments_has_option(session->arguments, "shell"), on_task_start,
                                            session};
    double start_time = get_unix_seconds();
    int status =
        files_remove(files, err) ? interactive_run_job(&context, &attempt->job, &interactive, err) : -1;
    if (status < 0)
        return EXIT_TASK_FAILED;
    g_autofree char *task = format_checkpoint_task(run_get_graph(session->dry_run), attempt->start.instance);
    if (attempt->job.action->has_checkpoint)
        checkpoint_record_untraced_writes(project->root, task, start_time);
    fprintf(stderr, "%s exited with status %d. Nothing was cached", path, status);
    fprintf(stderr, access(files, F_OK) == 0 ? "; its outputs are in %s/\n" : ".\n", files);
    return status;
}

static int debug_instance(const Arguments *arguments, GError **err)
{
    g_auto(DebugSession) session = {arguments, arguments_get_operands(arguments)[1], .lock_fd = -1};
    g_auto(Capacity) capacity = {0};
    uint32_t instance = NO_INDEX;
    if (!loaded_workflow_read(&session.loaded, arguments, err) ||
        !read_capacity_options(&capacity, arguments, err) || !execute_dry_run(&session, err) ||
        !find_instance(&session, false, &instance, err))
        return EXIT_BAD_INPUT;
    if (!run_is_withheld_instance_ready(session.dry_run)) {
        int status = run_upstream_instances(arguments, &session.loaded, session.selector, err);
        if (status != 0 || !execute_dry_run(&session, err))
            return status;
    }
    g_autoptr(ActiveAttempt) attempt =
        find_instance(&session, true, &instance, err) && lock_work_directory(&session, err)
            ? run_build_withheld_attempt(session.dry_run, instance, err)
            : NULL;
    if (!attempt)
        return EXIT_TASK_FAILED;
    Job *job = &attempt->job;
    Resources total = {MAX(capacity.cpus, 1), g_strv_length(capacity.gpus), job->needs.memory};
    if (!resources_check_fit(&total, &job->needs, err))
        return fail_with_context(err, "on this machine; --gpus sets its devices");
    job->thread_count = MIN(job->thread_count, total.cpus);
    g_autoptr(GpuPool) pool = gpu_pool_new(capacity.gpus, session.lock_fd);
    if (!acquire_gpus(&session, pool, job->needs.gpus))
        return EXIT_INTERRUPTED;
    g_autofree char *gpus = gpu_pool_format_devices(pool, &session);
    return run_attempt(&session, attempt, gpus, err);
}

const Command command_debug = {
    .name = "debug",
    .usage = "FILE TASK[/k=v,k=v]",
    .summary = "run one instance in this terminal, for a debugger",
    .details =
        "The instance gets its inputs, its environment and this terminal's input, and has no timeout.\n"
        "Its result is not cached, and it gets only a copy of its checkpoint.\n"
        "Tasks that it needs run first if they are not up to date, as in `xpflow run`.",
    .options = options,
    .min_operands = 2,
    .max_operands = 2,
    .run = debug_instance,
};
