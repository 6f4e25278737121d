#include "executor/local/task_environment.h"

#include "executor/local/container.h"
#include "support/files.h"
#include "support/json_read.h"

#include <errno.h>
#include <unistd.h>

static bool is_file_intact(void *user, const char *path, bool is_listed)
{
    const TaskEnvironment *task_environment = user;
    return file_manifest_matches_path(task_environment->installation->manifest,
                                      task_environment->file_context.digest_cache, path, is_listed);
}

static bool prepare_container(TaskEnvironment *task_environment, const Job *job, GError **err)
{
    const Installation *installation = task_environment->installation;
    const ContainerOptions options = {.gpu_vendor = container_get_gpu_vendor(job),
                                      .descriptor_count = SUPERVISOR_GUEST_STDERR - STDERR_FILENO};
    if (!(task_environment->mounts = container_list_mounts(job, task_environment->file_context.root, err)) ||
        !(task_environment->container_command = container_build_command(
              installation, (const char *const *)task_environment->mounts, &options, err)))
        return false;
    g_autofree char *command = g_strjoinv("\n", task_environment->container_command);
    GString *signature = g_string_new(command);
    g_string_append_printf(signature, "\n%f", json_get_number_field(installation->record, "time"));
    for (char **mount = task_environment->mounts; *mount;
         mount++) { /* a mount outlives a replaced directory */
        struct stat status = {0};
        stat(*mount, &status);
        g_string_append_printf(signature, " %ju", (uintmax_t)status.st_ino);
    }
    task_environment->container_signature = g_string_free(signature, FALSE);
    task_environment_verify_files(task_environment);
    return true;
}

TaskEnvironment *task_environment_open(const Job *job, const FileContext *file_context,
                                       const EnvironmentListener *listener, GError **err)
{
    const InstallationOptions options = {
        file_context->root, job->exec_root ? job->exec_root->environment_supplier : NULL, *listener};
    Installation *installation = installation_acquire(job->action->environment, &options, err);
    if (!installation)
        return NULL;
    TaskEnvironment *task_environment = g_new(TaskEnvironment, 1);
    *task_environment = (TaskEnvironment){
        .environment = job->action->environment, .installation = installation, .file_context = *file_context};
    task_environment->scope = (EnvironmentScope){.directory = installation->directory,
                                                 .prefix = installation->prefix,
                                                 .is_intact = is_file_intact,
                                                 .user = task_environment};
    if (installation->prefix || prepare_container(task_environment, job, err))
        return task_environment;
    task_environment_close(task_environment);
    return NULL;
}

void task_environment_close(TaskEnvironment *task_environment)
{
    if (!task_environment)
        return;
    installation_release(task_environment->installation);
    g_free(task_environment->scope.altered_path);
    g_strfreev(task_environment->mounts);
    g_strfreev(task_environment->container_command);
    g_free(task_environment->container_signature);
    g_free(task_environment->image_root);
    g_strfreev(task_environment->image_variables);
    g_free(task_environment);
}

/* The supervisor was started with the variables of the image, and with some of the tool's own. */
static GStrv read_image_variables(int pid)
{
    static const char *const excluded[] = {"HOME",     "PWD", "SHLVL",          "_",          "TERM",
                                           "HOSTNAME", "PS1", "PROMPT_COMMAND", "LISTEN_FDS", NULL};
    g_autofree char *path = g_strdup_printf("/proc/%d/environ", pid);
    size_t size = 0;
    g_autofree char *text = files_read(path, &size, NULL);
    g_autoptr(GStrvBuilder) variables = g_strv_builder_new();
    for (const char *entry = text; text && entry < text + size; entry += strlen(entry) + 1) {
        g_autofree char *name = g_strndup(entry, strcspn(entry, "="));
        if (strchr(entry, '=') && !g_strv_contains(excluded, name))
            g_strv_builder_add(variables, entry);
    }
    return g_strv_builder_end(variables);
}

bool task_environment_attach_container(TaskEnvironment *task_environment, int pid)
{
    g_strfreev(task_environment->image_variables);
    g_free(task_environment->image_root);
    task_environment->image_variables = read_image_variables(pid);
    task_environment->scope.image_root = task_environment->image_root = g_strdup_printf("/proc/%d/root", pid);
    task_environment->scope.mounts = (const char *const *)task_environment->mounts;
    /* FUSE denies access to processes outside its user namespace. */
    return environment_scope_stat_path(&task_environment->scope, "/bin", &(struct stat){0}) != EACCES;
}

void task_environment_handle_start_failure(TaskEnvironment *task_environment, const GError *error)
{
    const Installation *installation = task_environment->installation;
    const char *message = installation->kind->missing_image_message;
    if (message && strstr(error->message, message) && !task_environment->scope.altered_path)
        task_environment->scope.altered_path = g_strdup(installation->image);
}

void task_environment_add_mount_hint(const TaskEnvironment *task_environment, const AccessLog *log,
                                     JobResult *job_result)
{
    if (!task_environment || !task_environment->image_root || job_result->status != JOB_FAILED)
        return;
    const char *host_path = NULL;
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, log->environment_records);
    for (const AccessRecord *record = NULL; g_hash_table_iter_next(&iterator, NULL, (gpointer *)&record);)
        if (record->initial.type == FILE_MISSING && access(record->path, F_OK) == 0 &&
            probe_path_class(log->classifier, record->path) == PATH_EXTERNAL &&
            g_strcmp0(record->path, host_path) > 0)
            host_path = record->path;
    g_autofree char *message = host_path ? job_result->message : NULL;
    if (message)
        job_result->message =
            g_strdup_printf("%s; the task looked for %s, which is not in its container: declare it under "
                            "`inputs`, or add its directory to the environment's `mounts`",
                            message, host_path);
}

bool task_environment_verify_files(TaskEnvironment *task_environment)
{
    EnvironmentScope *scope = &task_environment->scope;
    if (!scope->altered_path)
        scope->altered_path = file_manifest_find_difference(task_environment->installation->manifest,
                                                            task_environment->file_context.digest_cache);
    return !scope->altered_path;
}

/* Activation ran beside a copy of the specification, and means the directory of the original. */
static void restore_project_paths(const TaskEnvironment *task_environment, GString *value)
{
    const Installation *installation = task_environment->installation;
    const char *directory =
        key_value_list_get_value(task_environment->environment->options, OPTION_DIRECTORY);
    if (!directory)
        return;
    g_autofree char *original = g_canonicalize_filename(directory, task_environment->file_context.root);
    for (const char *match = value->str; (match = strstr(match, installation->source_directory));) {
        gssize offset = match - value->str;
        if (g_str_has_prefix(match, installation->prefix)) {
            match++;
            continue;
        }
        g_string_erase(value, offset, (gssize)strlen(installation->source_directory));
        match = g_string_insert(value, offset, original)->str + offset + strlen(original);
    }
}

static GStrv append_to_search_path(GStrv variables, const char *name, const char *entry, bool goes_first)
{
    const char *current = g_environ_getenv(variables, name);
    if (!entry || !*entry)
        return variables;
    g_autofree char *joined = !current     ? g_strdup(entry)
                              : goes_first ? g_strconcat(entry, ":", current, NULL)
                                           : g_strconcat(current, ":", entry, NULL);
    return g_environ_setenv(variables, name, joined, TRUE);
}

GStrv task_environment_list_variables(const TaskEnvironment *task_environment, const char *search_path,
                                      const char *python_path)
{
    GStrv variables = g_strdupv(task_environment->image_variables);
    if (variables && search_path)
        variables = g_environ_setenv(variables, "PATH", search_path, TRUE);
    search_path = search_path ? search_path : g_getenv("PATH");
    /* Packages in ~/.local would take precedence over the environment's. */
    variables = g_environ_setenv(variables, "PYTHONNOUSERSITE", "1", TRUE);
    const char *name = NULL;
    json_t *recorded = NULL;
    json_object_foreach(task_environment->installation->variables, name, recorded) {
        g_autoptr(GString) value = g_string_new(json_string_value(recorded));
        restore_project_paths(task_environment, value);
        g_string_replace(value, INHERITED_PATH, search_path ? search_path : "/usr/bin:/bin", 1);
        variables = g_environ_setenv(variables, name, value->str, TRUE);
    }
    if (task_environment->installation->prefix &&
        g_environ_getenv(variables, "LD_LIBRARY_PATH")) /* the caller's may be the way to a GPU driver */
        variables = append_to_search_path(variables, "LD_LIBRARY_PATH", g_getenv("LD_LIBRARY_PATH"), false);
    const char *editables =
        key_value_list_get_value(task_environment->environment->options, OPTION_PYTHON_PATH);
    g_auto(GStrv) directories = g_strsplit(editables ? editables : "", ":", -1);
    for (char **directory = directories; *directory; directory++) {
        g_autofree char *path = g_canonicalize_filename(*directory, task_environment->file_context.root);
        variables = append_to_search_path(variables, "PYTHONPATH", path, false);
    }
    return append_to_search_path(variables, "PYTHONPATH", python_path, true);
}

bool task_environment_check_result(const TaskEnvironment *task_environment, JobResult *job_result)
{
    if (!task_environment || !task_environment->scope.altered_path)
        return true;
    if (job_result->status == JOB_FAILED) {
        job_result->status = JOB_DONE;
        g_clear_pointer(&job_result->message, g_free);
    }
    return job_result_set_failure(
        job_result, JOB_FAILED, "the environment %s was altered after its build: %s differs",
        task_environment->environment->specification, task_environment->scope.altered_path);
}
