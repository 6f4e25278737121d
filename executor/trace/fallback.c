#include "executor/trace/fallback.h"

#include "executor/trace/env_allowlist.h"
#include "executor/trace/paths.h"

/* A lone "/" is mostly an operator or a delimiter, and the temporary directories contain other programs'
 * files. */
static bool is_shared_directory(const char *path)
{
    return g_strv_contains(
        (const char *const[]){"/", "/tmp", "/var/tmp", "/dev", "/dev/shm", g_get_tmp_dir(), NULL}, path);
}

/* `argument` may be an executable on PATH, a file, a directory, or a glob, whose directory is recorded. */
static void record_argument(AccessLog *log, const Job *job, const char *argument)
{
    if (!*argument || strstr(argument, ACTION_WORK))
        return;
    g_autofree char *executable =
        strchr(argument, '/') ? NULL : find_executable_on_path(log->file_context.root, argument);
    g_autofree char *literal = g_strndup(argument, strcspn(argument, "*?[{$"));
    if (argument[strlen(literal)]) {
        char *slash = strrchr(literal, '/');
        if (!slash)
            return;
        slash[1] = '\0';
    }
    g_autofree char *path = normalize_path(log->file_context.root, ".", executable ? executable : literal);
    if (executable)
        access_log_record_path(log, &(PathArgument){.path = path}, ACCESS_READ | ACCESS_EXEC, NULL);
    else if (!g_str_equal(path, ".") && !is_shared_directory(path))
        access_log_record_tree(log, path, job->workflow_path);
}

static void record_arguments(AccessLog *log, const Job *job, const char *text, const char *delimiters)
{
    g_auto(GStrv) arguments = g_strsplit_set(text, delimiters, -1);
    for (char **argument = arguments; *argument; argument++)
        record_argument(log, job, *argument);
}

static const char *get_env_value(const Job *job, const char *name)
{
    const char *value = key_value_list_get_value(job->action->env, name);
    value = value ? value : key_value_list_get_value(job->passed_env, name);
    return value ? value : g_getenv(name);
}

static gboolean append_env_value(const GMatchInfo *match, GString *text, gpointer data)
{
    const Job *job = data;
    g_autofree char *reference = g_match_info_fetch(match, 0);
    g_autofree char *name = *reference == '~' ? g_strdup("HOME") : g_match_info_fetch(match, 1);
    const char *value = get_env_value(job, name);
    g_string_append(text, value ? value : reference);
    return FALSE;
}

/* A quoted or escaped path may contain delimiters. */
static void record_quoted_arguments(AccessLog *log, const Job *job, const char *text)
{
    g_autoptr(GRegex) argument_regex =
        g_regex_new("(?:'[^']*'|\"[^\"]*\"|\\\\.|[^\\s;|&<>()`'\"=\\\\])++", G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    for (g_regex_match(argument_regex, text, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL)) {
        g_autofree char *quoted = g_match_info_fetch(match, 0);
        g_autofree char *argument = strpbrk(quoted, "'\"\\") ? g_shell_unquote(quoted, NULL) : NULL;
        if (argument && strchr(argument, '/'))
            record_argument(log, job, argument);
    }
}

static void record_command(AccessLog *log, const Job *job, const char *command)
{
    g_autoptr(GRegex) variable_regex =
        g_regex_new("(?|\\$(\\w+)|\\$\\{(\\w+)\\}|(?<![\\w/])(~)(?=/))", G_REGEX_RAW, 0, NULL);
    g_autofree char *text =
        g_regex_replace_eval(variable_regex, command, -1, 0, 0, append_env_value, (gpointer)job, NULL);
    record_arguments(log, job, text, " \t\n;|&<>()`'\"=");
    if (strpbrk(text, ":,")) /* lists such as `-v /data:/data` */
        record_arguments(log, job, text, " \t\n;|&<>()`'\"=:,");
    record_quoted_arguments(log, job, text);
}

/* The directories in PYTHONPATH, R_LIBS and similar variables contain code that the command uses without
 * naming it. */
static void record_search_paths(AccessLog *log, const Job *job)
{
    for (const InheritedVariable *variable = inherited_variables; variable->name; variable++) {
        const char *value = get_env_value(job, variable->name);
        /* LD_LIBRARY_PATH (empty `affected_path_substring`) and JAVA_HOME name entire installations. */
        if (value && variable->affected_path_substring && *variable->affected_path_substring &&
            !g_str_has_suffix(variable->name, "HOME"))
            record_arguments(log, job, value, ":");
    }
}

void record_fallback_accesses(AccessLog *access_log, const Job *job)
{
    if (!job->runs_commands)
        return;
    access_log->is_project_only = false;
    /* The workflow file is skipped, because the action already contains the task's definition. */
    access_log_record_tree(access_log, ".", job->workflow_path);
    record_command(access_log, job, job->action->command ? job->action->command : "");
    for (size_t i = 0; i < job->action->arguments.count; i++)
        record_command(access_log, job, job->action->arguments.items[i].value);
    record_search_paths(access_log, job);
}
