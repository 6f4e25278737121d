#include "executor/local/interactive.h"

#include "executor/local/command_spec.h"
#include "executor/local/container.h"
#include "executor/local/workspace.h"
#include "executor/shell.h"
#include "executor/trace/paths.h"
#include "support/files.h"
#include "support/shell_quote.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* What a debugger needs beyond the environment of a run. */
static const char *const terminal_variables[] = {"TERM",    "TERMINFO",   "COLORTERM",
                                                 "DISPLAY", "XAUTHORITY", "PYTHONBREAKPOINT"};

static atomic_int child_pid;

/* The terminal sends SIGINT and SIGQUIT to the task too, and a debugger survives them. */
static void forward_signal(int signal)
{
    int saved_errno = errno;
    if (child_pid > 0 && signal != SIGINT && signal != SIGQUIT)
        kill(child_pid, signal);
    errno = saved_errno;
}

static void prepare_child(gpointer data)
{
    int variables_fd = *(int *)data;
    if (variables_fd >= 0 && dup2(variables_fd, SUPERVISOR_SOCKET) >= 0)
        fcntl(SUPERVISOR_SOCKET, F_SETFD, 0);
    signal(SIGPIPE, SIG_DFL);
    signal(SIGXFSZ, SIG_DFL);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
}

static int spawn_and_wait(CommandSpec *command_spec, const char *root, int variables_fd, GError **err)
{
    static const int handled_signals[] = {SIGINT, SIGQUIT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < G_N_ELEMENTS(handled_signals); i++)
        sigaction(handled_signals[i], &(struct sigaction){.sa_handler = forward_signal}, NULL);
    signal(SIGTSTP, SIG_DFL);
    signal(SIGCHLD, SIG_DFL);
    g_ptr_array_insert(command_spec->arguments, 0, g_strdup(command_spec->program));
    g_ptr_array_add(command_spec->arguments, NULL);
    g_ptr_array_add(command_spec->env, NULL);
    GPid pid = 0;
    if (!g_spawn_async(root, (char **)command_spec->arguments->pdata, (char **)command_spec->env->pdata,
                       G_SPAWN_CHILD_INHERITS_STDIN | G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_FILE_AND_ARGV_ZERO,
                       prepare_child, &variables_fd, &pid, err))
        return -1;
    child_pid = pid;
    int status = 0;
    TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
    child_pid = 0;
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

/* Makes `command_spec` start the container, in which the supervisor's executable then starts the command. */
static int spawn_in_container(CommandSpec *command_spec, const Job *job, const TaskEnvironment *environment,
                              GError **err)
{
    const char *root = environment->file_context.root;
    const ContainerOptions options = {container_get_gpu_vendor(job), .descriptor_count = 1,
                                      .is_interactive = true};
    g_auto(GStrv) tool_command = container_build_command(
        environment->installation, (const char *const *)environment->mounts, &options, err);
    if (!tool_command)
        return -1;
    g_auto(Fd) variables_fd = memfd_create("variables", MFD_CLOEXEC);
    for (guint i = 0; i < command_spec->env->len; i++) {
        if (!fd_write_all(variables_fd, command_spec->env->pdata[i],
                          strlen(command_spec->env->pdata[i]) + 1)) {
            error_set_errno(err, ERROR_SYSTEM, "cannot pass variables to the container");
            return -1;
        }
    }
    lseek(variables_fd, 0, SEEK_SET);
    g_auto(CommandSpec) tool = {.program = g_strdup(tool_command[0]),
                                .arguments = g_ptr_array_new_with_free_func(g_free),
                                .env = g_ptr_array_new()};
    g_auto(GStrv) variables = container_list_tool_variables();
    for (char **variable = variables; *variable; variable++)
        g_ptr_array_add(tool.env, *variable);
    const char *const *parts[] = {(const char *const *)tool_command,
                                  STRINGS(CONTAINER_SUPERVISOR, SUPERVISOR_EXEC_OPTION, root)};
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        for (const char *const *argument = parts[i]; *argument; argument++)
            g_ptr_array_add(tool.arguments, g_strdup(*argument));
    g_ptr_array_extend_and_steal(tool.arguments, g_steal_pointer(&command_spec->arguments));
    return spawn_and_wait(&tool, root, variables_fd, err);
}

static void add_default_variable(CommandSpec *command_spec, const char *name, const char *value)
{
    g_autofree char *prefix = g_strconcat(name, "=", NULL);
    for (guint i = 0; i < command_spec->env->len; i++)
        if (g_str_has_prefix(command_spec->env->pdata[i], prefix))
            return;
    if (value)
        g_ptr_array_add(command_spec->env, g_strconcat(prefix, value, NULL));
}

/* The shell reads no start-up file, which could change the environment. Its history starts with `command`. */
static char *build_shell_launcher(const Workspace *workspace, const char *command, GError **err)
{
    g_autofree char *history_path = action_expand_work_path(ACTION_INPUTS "/.history", workspace->path);
    g_autofree char *history =
        g_strconcat(strchr(command, '\n') ? "eval \"$XPFLOW_COMMAND\"" : command, "\n", NULL);
    if (!files_write(history_path, history, strlen(history), err))
        return NULL;
    GString *launcher = g_string_new("export PS1='(xpflow debug) $ ' HISTFILE=");
    shell_append_quoted(launcher, history_path);
    bool is_posix = shell_get_kind(action_get_shell(workspace->job->action)) == SHELL_KIND_POSIX;
    return g_string_free(g_string_append(launcher, is_posix ? "; exec sh" : "; exec bash --norc --noprofile"),
                         FALSE);
}

static bool copy_checkpoint(const Workspace *workspace, const char *source, const char *destination,
                            GError **err)
{
    const ActionFile *seed = source ? NULL : action_find_checkpoint_seed(workspace->job->action);
    if (seed)
        return files_create_parent_directory(destination, err) &&
               store_extract_content(workspace->store, &seed->content, destination, err);
    if (!source)
        return files_create_directory(destination, err);
    const char *argv[] = {"cp", "-a", "--reflink=auto", "--", source, destination, NULL};
    int status = 0;
    return (files_create_parent_directory(destination, err) &&
            g_spawn_sync(NULL, (char **)argv, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, NULL, NULL, &status,
                         err) &&
            g_spawn_check_wait_status(status, err)) ||
           fail_with_context(err, "while copying the checkpoint %s", source);
}

static int run_in_workspace(const Workspace *workspace, const TaskEnvironment *environment,
                            const InteractiveOptions *options, GError **err)
{
    Job job = *workspace->job;
    Action action = *job.action;
    job.action = &action;
    const char *root = workspace->access_log->file_context.root;
    g_autofree char *checkpoint =
        action.has_checkpoint ? action_expand_work_path(ACTION_INPUTS "/.checkpoint", workspace->path) : NULL;
    g_autofree char *command = g_strchomp(action_format_command(&action, workspace->relative_path));
    g_autofree char *launcher = options->opens_shell ? build_shell_launcher(workspace, command, err) : NULL;
    if ((options->opens_shell && !launcher) ||
        (checkpoint && !copy_checkpoint(workspace, options->checkpoint_files, checkpoint, err)))
        return -1;
    if (launcher) {
        action.command = launcher;
        action.shell = shell_get_kind(action_get_shell(&action)) == SHELL_KIND_POSIX ? "sh" : NULL;
    }
    g_auto(CommandSpec) command_spec = {0};
    if (!command_spec_build(&command_spec, &job,
                            &(CommandOptions){.root = root,
                                              .work_directory = workspace->relative_path,
                                              .gpus = options->gpus,
                                              .checkpoint_directory = checkpoint,
                                              .environment = environment,
                                              .force_shell = true},
                            err))
        return -1;
    for (size_t i = 0; i < G_N_ELEMENTS(terminal_variables); i++)
        add_default_variable(&command_spec, terminal_variables[i], g_getenv(terminal_variables[i]));
    add_default_variable(&command_spec, "XPFLOW_COMMAND", launcher ? command : NULL);
    options->on_start(options->user, command);
    return environment && environment->container_command
               ? spawn_in_container(&command_spec, &job, environment, err)
               : spawn_and_wait(&command_spec, root, -1, err);
}

int interactive_run_job(const ExecutorContext *context, const Job *job, const InteractiveOptions *options,
                        GError **err)
{
    const FileContext file_context = {context->root, context->digests};
    const EnvironmentListener listener = {.on_notice = context->on_notice, .user = context->user};
    g_autoptr(TaskEnvironment) environment =
        job->action->environment ? task_environment_open(job, &file_context, &listener, err) : NULL;
    if (job->action->environment && !environment)
        return -1;
    Job private_job = *job;
    g_autofree char *salt = g_uuid_string_random();
    private_job.key = compute_digest(salt, strlen(salt));
    g_autoptr(AccessLog) access_log = access_log_new(&file_context, &private_job);
    g_autoptr(JobResult) job_result = job_result_new();
    Workspace workspace = {.job = &private_job, .store = context->store, .access_log = access_log};
    int status = -1;
    if (workspace_open(&workspace, job_result))
        status = run_in_workspace(&workspace, environment, options, err);
    else
        error_set(err, ERROR_TASK, "%s", job_result->message);
    job_result->status = JOB_CANCELLED; /* so that its files are retained */
    workspace_close(&workspace, job_result);
    return status;
}
