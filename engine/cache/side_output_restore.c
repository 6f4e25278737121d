/* side_output_restore.c: writes stored side outputs back into the project. */
#include "engine/cache/side_outputs.h"

#include "engine/cache/publish.h"
#include "executor/cas/permissions.h"
#include "support/files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

static bool create_directory(const SideOutputs *side_outputs, const char *relative_path, GError **err)
{
    g_autofree char *absolute_path = project_get_path(side_outputs->project, relative_path);
    if (g_file_test(absolute_path, G_FILE_TEST_IS_DIR))
        return true;
    g_autofree char *parent = g_path_get_dirname(relative_path);
    const SidePath *path = side_output_index_find_path(side_outputs->index, relative_path);
    mode_t mode = path ? side_path_get_last_write(path)->mode | S_IRWXU : ACCESSPERMS;
    return create_directory(side_outputs, parent, err) &&
           (mkdir(absolute_path, mode) == 0 || errno == EEXIST ||
            fail_errno(err, "cannot create the directory %s", relative_path));
}

/* What such an attempt wrote may be the only copy of the file, under a new name. */
static bool has_removed_user_file(const SideOutputs *side_outputs, const SideWriter *writer)
{
    for (guint i = 0; i < writer->writes->len; i++) {
        const SideWrite *write = writer->writes->pdata[i];
        if (write->content.kind == CONTENT_MISSING &&
            !is_created_by_task(side_output_index_find_path(side_outputs->index, write->path)))
            return true;
    }
    return false;
}

/* True if replacing `content` loses nothing. */
static bool is_recoverable(const SideOutputs *side_outputs, const SidePath *path, const FileDigest *content)
{
    const SideWrite *write = side_path_find_content(path, content);
    return content->kind == CONTENT_MISSING ||
           (write && !has_removed_user_file(side_outputs, write->writer) &&
            (content->kind == SIDE_OUTPUT_SYMLINK ||
             store_has_blob(side_outputs->project->store, &content->digest)));
}

static void append_notice(void *notices, const char *message)
{
    g_ptr_array_add(notices, g_strdup(message));
}

static bool back_up_edited_file(SideOutputs *side_outputs, const char *path, GError **err)
{
    return publish_back_up_edited_path(&(PublishTarget){.project = side_outputs->project,
                                                        .run_id = side_outputs->run_id,
                                                        .on_notice = append_notice,
                                                        .user_data = side_outputs->notices},
                                       path, err);
}

static bool back_up_obsolete_file(SideOutputs *side_outputs, const char *path, GError **err)
{
    if (!back_up_edited_file(side_outputs, path, err))
        return false;
    g_ptr_array_set_size(side_outputs->notices,
                         (gint)side_outputs->notices->len - 1); /* that notice reports an edit */
    g_ptr_array_add(
        side_outputs->notices,
        g_strdup_printf("%s is a side output of a superseded result, and is now in " PROJECT_EDITED
                        "/%" G_GINT64_FORMAT "/",
                        path, side_outputs->run_id));
    return true;
}

static bool extract_write(const SideOutputs *side_outputs, const SideWrite *write, const char *destination,
                          GError **err)
{
    struct stat status;
    if (write->content.kind == SIDE_OUTPUT_SYMLINK)
        return (write->symlink_target && symlink(write->symlink_target, destination) == 0) ||
               fail_errno(err, "cannot create the symlink %s", write->path);
    return store_extract_content(side_outputs->project->store, &write->content, destination, err) &&
           ((stat(destination, &status) == 0 && chmod(destination, status.st_mode & write->mode) == 0) ||
            fail_errno(err, "cannot set the permissions of %s", write->path));
}

static bool install_file(const Project *project, const char *source, const char *destination, GError **err)
{
    return renameat(AT_FDCWD, source, project->root_fd, destination) == 0 ||
           fail_errno(err, "cannot restore %s", destination);
}

static void record_project_change(SideOutputs *side_outputs)
{
    side_outputs->changed_project = true;
    dependency_validator_clear_cache(side_outputs->validator);
}

static bool is_on_store_file_system(const Project *project, const char *directory)
{
    struct stat status, store_status;
    return fstatat(project->root_fd, directory, &status, 0) == 0 &&
           fstatat(project->root_fd, PROJECT_STORE, &store_status, 0) == 0 &&
           status.st_dev == store_status.st_dev;
}

static bool restore_write(SideOutputs *side_outputs, const SidePath *path, const SideWrite *write,
                          const FileDigest *on_disk, GError **err)
{
    g_autofree char *parent = g_path_get_dirname(path->path);
    bool is_directory = write->content.kind == CONTENT_DIRECTORY;
    if (!create_directory(side_outputs, parent, err))
        return false;
    g_autofree char *copy_path =
        is_on_store_file_system(side_outputs->project, parent)
            ? store_create_temp_path(side_outputs->project->store)
            : g_strconcat(side_outputs->project->root, "/", path->path, ".xpflow-partial", NULL);
    g_autoptr(AttemptWrites) writes = attempt_writes_new(side_outputs->journal);
    if (!is_directory)
        attempt_writes_add_replacement(writes, path->path);
    bool is_restored =
        (is_directory || extract_write(side_outputs, write, copy_path, err)) &&
        ((is_directory ? on_disk->kind == CONTENT_MISSING : is_recoverable(side_outputs, path, on_disk)) ||
         back_up_edited_file(side_outputs, path->path, err)) &&
        (is_directory ? create_directory(side_outputs, path->path, err)
                      : install_file(side_outputs->project, copy_path, path->path, err));
    files_remove(copy_path, NULL);
    record_project_change(side_outputs);
    return is_restored;
}

static RestoreStatus restore_children(InstanceView *view, const SidePath *directory, GError **err)
{
    const GPtrArray *children = g_hash_table_lookup(view->side_outputs->index->children, directory->path);
    RestoreStatus status = RESTORE_DONE;
    for (guint i = 0; children && status == RESTORE_DONE && i < children->len; i++)
        if (view_find_expected_write(view, children->pdata[i]).write)
            status = restore_expected_state(view, children->pdata[i], err);
    return status;
}

static RestoreStatus report_unavailable(InstanceView *view, SidePath *path, const SideWrite *write,
                                        GError **err)
{
    side_output_index_add_reader(
        view->side_outputs->index, path,
        (SideReader){view->side_outputs->graph->workflow->name, view_get_task(view)->id, true});
    view->side_outputs->needs_another_pass = true;
    error_set(err, ERROR_TRANSIENT, "the version of %s that %s wrote %s", path->path, write->writer->instance,
              write->is_ambiguous ? "is unknown, because another instance wrote the file at the same time"
                                  : "is neither in the project nor in the store");
    return RESTORE_UNAVAILABLE;
}

RestoreStatus restore_expected_state(InstanceView *view, SidePath *path, GError **err)
{
    SideOutputs *side_outputs = view->side_outputs;
    ExpectedWrite expected = view_find_expected_write(view, path);
    if (!expected.write && is_overwritten_by_other_run(view, path, NULL)) {
        report_conflict_with_other_run(side_outputs, path->path, err);
        return RESTORE_UNAVAILABLE;
    }
    if (!expected.write) {
        const SideReader *reader =
            side_path_find_reader(path, side_outputs->graph->workflow->name, view_get_task(view)->id);
        if (reader && reader->is_consumer && view_is_accumulated_file_missing(view, path))
            return report_unavailable(view, path, view_find_upstream_write(view, path).write, err);
        if (!view_is_obsolete_file(view, path))
            return RESTORE_DONE;
        bool is_moved = back_up_obsolete_file(side_outputs, path->path, err);
        record_project_change(side_outputs);
        return is_moved ? RESTORE_DONE : RESTORE_FAILED;
    }
    if (expected.is_unique && expected.write->is_ambiguous)
        return report_unavailable(view, path, expected.write, err);
    FileDigest on_disk = side_output_read_content(side_outputs->project, path->path);
    if (file_digest_equal(&on_disk, &expected.write->content))
        return RESTORE_DONE;
    /* That run may be about to read or store its own version. */
    if (write_journal_find_writes(side_outputs->journal, path->path) &&
        expected.write->content.kind != CONTENT_DIRECTORY) {
        report_conflict_with_other_run(side_outputs, path->path, err);
        return RESTORE_UNAVAILABLE;
    }
    /* Unknown contents may be a running attempt's, and not an edit. */
    if (side_outputs->running_count > 0 && !is_recoverable(side_outputs, path, &on_disk))
        return RESTORE_MUST_WAIT;
    g_autoptr(GError) error = NULL;
    if (restore_write(side_outputs, path, expected.write, &on_disk, &error))
        return expected.write->content.kind == CONTENT_DIRECTORY ? restore_children(view, path, err)
                                                                 : RESTORE_DONE;
    if (error->code == ERROR_TRANSIENT)
        return report_unavailable(view, path, expected.write, err);
    g_propagate_error(err, g_steal_pointer(&error));
    return RESTORE_FAILED;
}

void restore_overwritten_outputs(InstanceView *view)
{
    SideOutputs *side_outputs = view->side_outputs;
    if (!view->own_writer || side_outputs->is_serialized[side_outputs->graph->instances[view->instance].task])
        return;
    for (guint i = 0; i < view->own_writer->writes->len; i++) {
        const SideWrite *write = view->own_writer->writes->pdata[i];
        const SidePath *path = side_output_index_find_path(side_outputs->index, write->path);
        if (path->writes->len < 2 || path->has_in_place_write || write->is_ambiguous ||
            write_journal_find_writes(side_outputs->journal, path->path) ||
            !(file_digest_is_file(&write->content) || write->content.kind == SIDE_OUTPUT_SYMLINK))
            continue;
        FileDigest on_disk = side_output_read_content(side_outputs->project, path->path);
        const SideWrite *disk_write = side_path_find_content(path, &on_disk);
        if (!disk_write || on_disk.kind == CONTENT_MISSING || file_digest_equal(&on_disk, &write->content) ||
            !is_recoverable(side_outputs, path, &on_disk))
            continue;
        uint32_t instance = side_outputs_find_instance(side_outputs, disk_write->writer);
        /* A failure matters only to a reader, whose own restore reports it. */
        if (instance == view->instance || instance == NO_INDEX)
            restore_write(side_outputs, path, write, &on_disk, NULL);
    }
}

/* An update in place keeps an edit, and a logger's viewer changes the logger's files. */
static bool is_edited_file(const InstanceView *view, const SidePath *path)
{
    if (path->has_in_place_write || is_logger_path(path->path) ||
        is_changed_by_running_attempt(view, path->path))
        return false;
    FileDigest on_disk = side_output_read_content(view->side_outputs->project, path->path);
    return file_digest_is_file(&on_disk) && !side_path_find_content(path, &on_disk);
}

/* The file is not moved, since the task may read it. */
static bool copy_edited_file(SideOutputs *side_outputs, const char *path, GError **err)
{
    const Project *project = side_outputs->project;
    g_autofree char *backup_path =
        g_strdup_printf(PROJECT_EDITED "/%" G_GINT64_FORMAT "/%s", side_outputs->run_id, path);
    g_autofree char *source = project_get_path(project, path);
    g_autofree char *destination = project_get_path(project, backup_path);
    if (access(destination, F_OK) == 0)
        return true;
    FileDigest content;
    if (!store_put_path(project->store, source, STORE_COPY, &content, err) ||
        !files_create_parent_directory(destination, err) ||
        !store_extract_content(project->store, &content, destination, err) ||
        !(permissions_apply_mask(destination, permissions_get_copy_mask(source, destination)) ||
          fail_errno(err, "cannot set the permissions of %s", backup_path)))
        return fail_with_context(err, "while backing up the edited side output %s", path);
    g_ptr_array_add(side_outputs->notices,
                    g_strdup_printf("%s changed after a task wrote it; a copy of that version is at %s", path,
                                    backup_path));
    return true;
}

bool back_up_edited_side_outputs(InstanceView *view, GError **err)
{
    SideOutputs *side_outputs = view->side_outputs;
    bool *has_backups = &side_outputs->has_edit_backups[side_outputs->graph->instances[view->instance].task];
    if (*has_backups)
        return true;
    g_autoptr(GHashTable) checked_paths = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < side_outputs->index->writers->len; i++) {
        const SideWriter *writer = side_outputs->index->writers->pdata[i];
        for (guint k = 0; view_is_own_task(view, writer) && k < writer->writes->len; k++) {
            const SideWrite *write = writer->writes->pdata[k];
            SidePath *path = side_output_index_find_path(side_outputs->index, write->path);
            if (file_digest_is_file(&write->content) && g_hash_table_add(checked_paths, path) &&
                is_edited_file(view, path) && !copy_edited_file(side_outputs, path->path, err))
                return false;
        }
    }
    *has_backups = true;
    return true;
}
