#include "executor/local/workspace.h"

#include "executor/cas/output_list.h"
#include "executor/cas/tree.h"
#include "executor/trace/paths.h"
#include "support/files.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

/* File times come from a clock that lags by up to this much. */
#define CLOCK_TICK_SECONDS 0.01

static const char *get_project_root(const Workspace *workspace)
{
    return workspace->access_log->file_context.root;
}

static char *expand_action_path(const Workspace *workspace, const char *action_path)
{
    return action_expand_work_path(action_path, workspace->path);
}

/* The symlink targets the source's parent directory, so that the input itself is not a symlink. */
static bool symlink_input(const Workspace *workspace, const ActionFile *file, GError **err)
{
    g_autofree char *staged = g_path_get_dirname(file->path);
    g_autofree char *link = expand_action_path(workspace, staged);
    g_autofree char *directory = g_path_get_dirname(file->source);
    g_autofree char *target = get_absolute_path(get_project_root(workspace), directory);
    if (symlink(target, link) == 0 || errno == EEXIST || /* for a sidecar */
        (errno == ENOENT && files_create_parent_directory(link, NULL) && symlink(target, link) == 0))
        return true;
    return fail_errno(err, "cannot create %s", link);
}

/* Records the state of the input's source, whose kind is left 0 unless it has the expected contents. */
static bool is_source_intact(const Workspace *workspace, size_t index)
{
    const ActionFile *file = &workspace->job->action->files[index];
    FileState *state = &workspace->inputs[index];
    if (file->source)
        access_log_materialize_path(workspace->access_log, file->source, ACCESS_STAT);
    g_autofree char *source =
        file->source ? get_absolute_path(get_project_root(workspace), file->source) : NULL;
    if (!source || !file_state_read(workspace->access_log->file_context.digest_cache, source, state, NULL) ||
        !file_digest_equal(&state->content, &file->content))
        state->content.kind = 0;
    return state->content.kind;
}

/* An output and its sidecars share a directory, so either all are linked or all are copied. */
static bool stage_input(const Workspace *workspace, size_t index, GHashTable *copied_directories,
                        JobResult *job_result, GError **err)
{
    const ActionFile *file = &workspace->job->action->files[index];
    FileState *state = &workspace->inputs[index];
    bool staged = file->path[0] == ACTION_WORK[0];
    g_autofree char *directory =
        staged && g_hash_table_size(copied_directories) > 0 ? g_path_get_dirname(file->path) : NULL;
    if (state->content.kind && !(directory && g_hash_table_contains(copied_directories, directory))) {
        access_log_declare_input(workspace->access_log, file->source);
        return !staged || symlink_input(workspace, file, err);
    }
    state->content.kind = 0;
    if (!staged || !file->is_stored) {
        job_result->modified_input = g_strdup(file->source ? file->source : file->path);
        return fail(err, "%s changed before the task could start", job_result->modified_input);
    }
    g_autofree char *copy = expand_action_path(workspace, file->path);
    return (files_create_parent_directory(copy, err) &&
            store_extract_content(workspace->store, &file->content, copy, err) &&
            (permissions_apply_mask(copy, file->mask) ||
             fail_errno(err, "cannot set the permissions of %s", copy))) ||
           fail_with_context(err, "for the input '%s'; the next run produces it again", file->name);
}

static bool prepare_workspace(const Workspace *workspace, JobResult *job_result, GError **err)
{
    const Action *action = workspace->job->action;
    if (!files_create_new_directory(workspace->path)) {
        g_autofree char *inputs = expand_action_path(workspace, ACTION_INPUTS);
        if (!files_remove(workspace->path, err) || !files_remove(inputs, err) ||
            !files_create_directory(workspace->path, err))
            return false;
    }
    for (size_t i = 0; action->command && i < action->outputs.count; i++) {
        g_autofree char *path = g_strconcat(workspace->path, "/", action->outputs.items[i].value, NULL);
        if (strchr(action->outputs.items[i].value, '/') && !files_create_parent_directory(path, err))
            return false;
    }
    g_autoptr(GHashTable) copied_directories = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (size_t i = 0; i < action->file_count; i++)
        if (!is_source_intact(workspace, i))
            g_hash_table_add(copied_directories, g_path_get_dirname(action->files[i].path));
    for (size_t i = 0; i < action->file_count; i++)
        if (!stage_input(workspace, i, copied_directories, job_result, err))
            return false;
    for (size_t i = 0; i < action->generated_files.count; i++) {
        g_autofree char *path = expand_action_path(workspace, action->generated_files.items[i].name);
        g_autofree char *text =
            action_expand_work_path(action->generated_files.items[i].value, workspace->relative_path);
        if (!files_write(path, text, strlen(text), err))
            return false;
    }
    return true;
}

bool workspace_open(Workspace *workspace, JobResult *job_result)
{
    workspace->relative_path = action_format_work_directory(&workspace->job->key);
    workspace->path = get_absolute_path(get_project_root(workspace), workspace->relative_path);
    workspace->inputs = g_new0(FileState, workspace->job->action->file_count);
    g_autoptr(GError) error = NULL;
    return prepare_workspace(workspace, job_result, &error) || job_result_set_error(job_result, error);
}

void workspace_check_inputs(const Workspace *workspace, JobResult *job_result)
{
    for (size_t i = 0; i < workspace->job->action->file_count; i++) {
        const char *source = workspace->job->action->files[i].source;
        const FileState *previous = &workspace->inputs[i];
        if (!previous->content.kind)
            continue;
        g_autofree char *path = get_absolute_path(get_project_root(workspace), source);
        FileState current = {0};
        if (file_state_read(workspace->access_log->file_context.digest_cache, path, &current, NULL) &&
            file_state_is_unmodified(previous, &current))
            continue;
        unsigned access_flags = access_log_get_flags_within(workspace->access_log, source);
        bool has_equal_digest = digest_equal(&previous->content.digest, &current.content.digest);
        job_result->task_modified_input |= !file_digest_equal(&previous->content, &current.content);
        if ((access_flags & ACCESS_WRITES) || ((access_flags & ACCESS_SETATTR) && has_equal_digest))
            continue;
        g_ptr_array_add(workspace->access_log->modified_inputs, (gpointer)&workspace->job->action->files[i]);
        if (!job_result->modified_input)
            job_result->modified_input = g_strdup(source);
    }
}

static bool is_empty_directory(const char *path)
{
    g_autoptr(GPtrArray) names = files_list_directory(path);
    return names && names->len == 0;
}

/* Whether the attempt created or changed `name` in the project, or anything below it. */
static bool was_written_in_project(const Workspace *workspace, const char *name, const JobResult *job_result)
{
    if (!job_result->is_untraced)
        return access_log_get_flags_within(workspace->access_log, name) & (ACCESS_REPLACE | ACCESS_MODIFY);
    g_autofree char *directory = get_absolute_path(get_project_root(workspace), name);
    g_autoptr(GPtrArray) paths = tree_walk_paths(directory, NULL, NULL);
    for (guint i = 0; paths && i < paths->len; i++) {
        g_autofree char *path = g_build_filename(directory, paths->pdata[i], NULL);
        struct stat status;
        if (stat(path, &status) == 0 &&
            (double)status.st_ctim.tv_sec + (double)status.st_ctim.tv_nsec / 1e9 >=
                job_result->start_time - CLOCK_TICK_SECONDS)
            return true;
    }
    return false;
}

static bool check_output(const Workspace *workspace, const KeyValue *output, JobResult *job_result)
{
    bool is_directory = g_str_has_suffix(output->value, "/");
    g_autofree char *name = g_strndup(output->value, strlen(output->value) - is_directory);
    g_autofree char *path = g_strconcat(workspace->path, "/", name, NULL);
    struct stat status;
    if (stat(path, &status) != 0) {
        if (lstat(path, &status) == 0)
            return true; /* a dangling symlink, which the store reports */
        g_autofree char *hint = g_strdup_printf("; the command must write to {out.%s}", output->name);
        return job_result_set_failure(
            job_result, JOB_FAILED, "the task exited with 0 but did not write its output '%s' (%s)%s",
            output->name, output->value, workspace->job->action->command ? hint : "");
    }
    if (is_directory != S_ISDIR(status.st_mode))
        return job_result_set_failure(
            job_result, JOB_FAILED, "the output '%s' (%s) is %s", output->name, output->value,
            is_directory ? "not a directory" : "a directory; end the name with / to declare a directory");
    if (is_directory && workspace->job->action->command && is_empty_directory(path) &&
        was_written_in_project(workspace, name, job_result))
        return job_result_set_failure(
            job_result, JOB_FAILED,
            "the output '%s' is empty, and the task wrote %s in the project instead; the "
            "command must write to {out.%s}",
            output->name, output->value, output->name);
    return true;
}

bool workspace_collect_outputs(const Workspace *workspace, JobResult *job_result)
{
    KeyValueList outputs = workspace->job->action->outputs;
    access_log_materialize_path(workspace->access_log, workspace->relative_path, ACCESS_UNTRACED);
    for (size_t i = 0; i < outputs.count; i++)
        if (!check_output(workspace, &outputs.items[i], job_result))
            return false;
    StoreFlags flags = STORE_OWNED | STORE_LOSSLESS | (workspace->job->should_publish ? 0 : STORE_CONSUME) |
                       (job_result_should_sync(job_result) ? STORE_DURABLE : 0);
    g_autoptr(GError) error = NULL;
    job_result->outputs = output_list_collect(workspace->store, workspace->path, outputs, flags, &error);
    return job_result->outputs || job_result_set_error(job_result, error);
}

void workspace_close(Workspace *workspace, JobResult *job_result)
{
    g_autofree char *inputs = expand_action_path(workspace, ACTION_INPUTS);
    files_remove(inputs, NULL);
    if (job_result->status == JOB_DONE && workspace->job->should_publish &&
        workspace->job->action->outputs.count) {
        job_result->output_directory = g_steal_pointer(&workspace->path);
    } else if (rmdir(workspace->path) != 0) {
        store_prepare_directory(workspace->store, workspace->path, STORE_OWNED);
        g_autofree char *retained_path = g_strconcat(workspace->job->log_prefix, ".files", NULL);
        if (job_result->status == JOB_DONE || !files_remove(retained_path, NULL) ||
            !files_rename(workspace->path, retained_path))
            files_remove(workspace->path, NULL);
    }
    g_clear_pointer(&workspace->path, g_free);
    g_clear_pointer(&workspace->relative_path, g_free);
    g_clear_pointer(&workspace->inputs, g_free);
}
