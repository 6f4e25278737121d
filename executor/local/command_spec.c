#include "executor/local/command_spec.h"

#include "executor/local/capacity.h"
#include "executor/local/simple_command.h"
#include "executor/shell.h"
#include "executor/supervisor/protocol.h"
#include "executor/trace/dependencies.h"
#include "executor/trace/env_allowlist.h"
#include "support/files.h"
#include "support/install_path.h"

#include <unistd.h>

/* The kernel rejects a single argument over 128 KiB. */
enum { MAX_ARGUMENT_LENGTH = 120 * 1024 };

static const char *get_env_variable(const CommandSpec *command_spec, const char *name)
{
    size_t length = strlen(name);
    for (guint i = 0; i < command_spec->env->len; i++) {
        const char *variable = command_spec->env->pdata[i];
        if (strncmp(variable, name, length) == 0 && variable[length] == '=')
            return variable + length + 1;
    }
    return NULL;
}

/* The first value of `name` takes precedence. */
static void set_env_variable(CommandSpec *command_spec, const char *name, const char *value)
{
    if (value && !get_env_variable(command_spec, name))
        g_ptr_array_add(command_spec->env, g_strconcat(name, "=", value, NULL));
}

static char *get_requested_value(const Job *job, const CommandOptions *options, const char *name)
{
    const char *value = key_value_list_get_value(job->action->env, name);
    return value ? action_expand_work_path(value, options->work_directory)
                 : g_strdup(key_value_list_get_value(job->passed_env, name));
}

/* The task's own `env` and secrets take precedence, but its search paths are merged with the environment's.
 */
static void set_activated_variables(CommandSpec *command_spec, const Job *job, const CommandOptions *options)
{
    g_autofree char *search_path = get_requested_value(job, options, "PATH");
    g_autofree char *python_path = get_requested_value(job, options, "PYTHONPATH");
    g_auto(GStrv) variables = task_environment_list_variables(options->environment, search_path, python_path);
    for (char **variable = variables; *variable; variable++) {
        g_autofree char *name = g_strndup(*variable, strcspn(*variable, "="));
        if (g_str_equal(name, "PATH") || g_str_equal(name, "PYTHONPATH") ||
            (!key_value_list_get_value(job->action->env, name) &&
             !key_value_list_get_value(job->secrets, name)))
            set_env_variable(command_spec, name, *variable + strlen(name) + 1);
    }
}

static void build_environment(CommandSpec *command_spec, const Job *job, const CommandOptions *options)
{
    if (options->environment)
        set_activated_variables(command_spec, job, options);
    for (size_t i = 0; i < job->action->env.count; i++) {
        g_autofree char *value =
            action_expand_work_path(job->action->env.items[i].value, options->work_directory);
        set_env_variable(command_spec, job->action->env.items[i].name, value);
    }
    for (size_t i = 0; i < job->secrets.count; i++)
        set_env_variable(command_spec, job->secrets.items[i].name, job->secrets.items[i].value);
    for (size_t i = 0; i < job->passed_env.count; i++)
        set_env_variable(command_spec, job->passed_env.items[i].name, job->passed_env.items[i].value);
    char threads[16];
    g_snprintf(threads, sizeof threads, "%u", MAX(job->thread_count, 1));
    char memory[24];
    g_snprintf(memory, sizeof memory, "%" G_GUINT64_FORMAT, job->needs.memory >> 20);
    const KeyValue defaults[] = {
        {"PWD", options->root},
        {"XPFLOW_PROJECT", options->root},
        {"LC_CTYPE", "C.UTF-8"},
        {"PYTHONHASHSEED", "0"},
        /* Python buffers a pipe, so its prints would reach the log late, and never after a kill. */
        {"PYTHONUNBUFFERED", "1"},
        {"XPFLOW_CPUS", threads},
        {"XPFLOW_MEMORY_MB", job->needs.memory ? memory : NULL},
        {"XPFLOW_CHECKPOINT_DIR", options->checkpoint_directory},
        {"OMP_NUM_THREADS", threads},
        /* Idle threads that spin would use the cores of other tasks. */
        {"OMP_WAIT_POLICY", job->thread_count > job->needs.cpus ? "passive" : NULL},
        {"XPFLOW_GPUS", options->gpus},
        {capacity_get_gpu_variable(), options->gpus},
        /* Without tracing, Python's use of stale bytecode cannot be prevented. */
        {"PYTHONDONTWRITEBYTECODE", options->is_traced ? NULL : "1"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(defaults); i++)
        set_env_variable(command_spec, defaults[i].name, defaults[i].value);
    for (const InheritedVariable *variable = inherited_variables; variable->name; variable++)
        if (is_variable_inherited(variable, job->action->environment))
            set_env_variable(command_spec, variable->name, g_getenv(variable->name));
}

static void build_builtin_command(CommandSpec *command_spec, const Action *action, const char *work_directory)
{
    command_spec->program = resolve_install_path("bin/xpflow-task");
    g_ptr_array_add(command_spec->arguments, g_strdup("xpflow-task"));
    g_ptr_array_add(command_spec->arguments, g_strdup(action->builtin));
    for (size_t i = 0; i < action->arguments.count; i++) {
        g_autofree char *value = action_expand_work_path(action->arguments.items[i].value, work_directory);
        g_ptr_array_add(command_spec->arguments,
                        g_strconcat(action->arguments.items[i].name, "=", value, NULL));
    }
    g_ptr_array_add(command_spec->arguments, g_strdup("-o"));
    g_ptr_array_add(command_spec->arguments, g_strdup(work_directory));
}

/* The supervisor looks up a bare name in a container. */
static bool is_in_container(const CommandOptions *options)
{
    return options->environment && options->environment->container_command;
}

/* The system's own shell comes first, so that activating an environment does not replace it. */
static char *find_shell(const char *name, ShellKind kind, const char *root, const char *search_path)
{
    if (strchr(name, '/'))
        return g_strdup(name);
    g_autofree char *system_path = g_strconcat("/bin/", name, NULL);
    if (kind <= SHELL_KIND_POSIX && access(system_path, X_OK) == 0)
        return g_steal_pointer(&system_path);
    return find_executable_in_directories(root, search_path, name);
}

static char *find_program(const CommandSpec *command_spec, const SimpleCommand *command,
                          const CommandOptions *options)
{
    const char *name = command->arguments->pdata[0];
    return strchr(name, '/') || is_in_container(options)
               ? g_strdup(name)
               : find_executable_in_directories(options->root, get_env_variable(command_spec, "PATH"), name);
}

static void add_token(CommandSpec *command_spec, char tag, const char *text)
{
    g_ptr_array_add(command_spec->arguments, g_strconcat((char[]){tag, '\0'}, text, NULL));
}

static void add_tokens(CommandSpec *command_spec, char tag, const GPtrArray *texts)
{
    for (guint i = 0; i < texts->len; i++)
        add_token(command_spec, tag, texts->pdata[i]);
    add_token(command_spec, TOKEN_END, NULL);
}

/* A name that is not on PATH may be a builtin or a function, so the whole list then needs the shell. An
 * earlier pipeline may install another program of the same name, so the supervisor searches for later ones
 * again. */
static bool build_command_list(CommandSpec *command_spec, const GArray *commands,
                               const CommandOptions *options)
{
    bool is_first_pipeline = true;
    for (guint i = 0; i < commands->len; i++) {
        const SimpleCommand *command = &g_array_index(commands, SimpleCommand, i);
        g_autofree char *program = find_program(command_spec, command, options);
        if (!program)
            return false;
        add_token(command_spec, TOKEN_PROGRAM, is_first_pipeline ? program : command->arguments->pdata[0]);
        add_token(command_spec, TOKEN_SHELL_CODE, command->code);
        add_tokens(command_spec, TOKEN_ARGUMENT, command->arguments);
        add_tokens(command_spec, TOKEN_REDIRECTION, command->redirections);
        add_token(command_spec, command->connector, NULL);
        is_first_pipeline &= command->connector != TOKEN_AND;
    }
    command_spec->program = find_shell(DEFAULT_SHELL, SHELL_KIND_BASH, options->root, g_getenv("PATH"));
    return command_spec->is_list = command_spec->program;
}

static bool build_simple_command(CommandSpec *command_spec, const char *code, const CommandOptions *options)
{
    g_autoptr(GArray) commands = simple_command_parse_list(code, options->root);
    if (!commands)
        return false;
    if (commands->len > 1) {
        if (is_in_container(options) || get_env_variable(command_spec, "BASH_ENV") ||
            strlen(code) >= MAX_ARGUMENT_LENGTH || !build_command_list(command_spec, commands, options))
            g_ptr_array_set_size(command_spec->arguments, 0);
        return command_spec->is_list;
    }
    SimpleCommand *command = &g_array_index(commands, SimpleCommand, 0);
    if (!(command_spec->program = find_program(command_spec, command, options)))
        return false;
    g_ptr_array_extend_and_steal(command_spec->arguments, g_ptr_array_ref(command->arguments));
    g_ptr_array_extend_and_steal(command_spec->redirections, g_ptr_array_ref(command->redirections));
    return true;
}

static bool build_shell_command(CommandSpec *command_spec, const char *shell, const char *command,
                                const CommandOptions *options, GError **err)
{
    g_auto(GStrv) shell_arguments = NULL;
    ShellKind kind = shell_get_kind(shell);
    if (g_shell_parse_argv(shell, NULL, &shell_arguments, NULL))
        command_spec->program = is_in_container(options)
                                    ? g_strdup(shell_arguments[0])
                                    : find_shell(shell_arguments[0], kind, options->root,
                                                 options->environment ? get_env_variable(command_spec, "PATH")
                                                                      : g_getenv("PATH"));
    if (!command_spec->program)
        return fail(err, "the shell '%s' is not installed; install it, or name another with `shell: sh`",
                    shell);
    /* Python derives its prefix from argv[0]. */
    for (char **argument = shell_arguments; *argument; argument++)
        g_ptr_array_add(command_spec->arguments,
                        g_strdup(argument == shell_arguments && kind > SHELL_KIND_POSIX
                                     ? command_spec->program
                                     : *argument));
    g_autofree char *script = shell_build_script(kind, command);
    if (kind != SHELL_KIND_OTHER && strlen(script) < MAX_ARGUMENT_LENGTH) {
        g_ptr_array_add(command_spec->arguments, g_strdup("-c"));
        g_ptr_array_add(command_spec->arguments, g_steal_pointer(&script));
        return true;
    }
    char *script_path = action_expand_work_path(ACTION_INPUTS "/command.sh", options->work_directory);
    g_ptr_array_add(command_spec->arguments, script_path);
    g_autofree char *path = g_build_filename(options->root, script_path, NULL);
    return files_write(path, script, strlen(script), err);
}

bool command_spec_build(CommandSpec *command_spec, const Job *job, const CommandOptions *options,
                        GError **err)
{
    *command_spec = (CommandSpec){.arguments = g_ptr_array_new_with_free_func(g_free),
                                  .env = g_ptr_array_new_with_free_func(g_free),
                                  .redirections = g_ptr_array_new_with_free_func(g_free)};
    build_environment(command_spec, job, options);
    if (!job->action->command) {
        build_builtin_command(command_spec, job->action, options->work_directory);
        return true;
    }
    g_autofree char *command = action_expand_work_path(job->action->command, options->work_directory);
    command_spec->skips_shell = !options->force_shell &&
                                g_str_equal(action_get_shell(job->action), DEFAULT_SHELL) &&
                                !key_value_list_get_value(job->action->env, "PATH") &&
                                !key_value_list_get_value(job->passed_env, "PATH") &&
                                build_simple_command(command_spec, command, options);
    return command_spec->skips_shell ||
           build_shell_command(command_spec, action_get_shell(job->action), command, options, err);
}

void command_spec_clear(CommandSpec *command_spec)
{
    g_clear_pointer(&command_spec->program, g_free);
    g_clear_pointer(&command_spec->arguments, g_ptr_array_unref);
    g_clear_pointer(&command_spec->env, g_ptr_array_unref);
    g_clear_pointer(&command_spec->redirections, g_ptr_array_unref);
}
