#include "engine/cache/publish.h"

#include "engine/cache/publish_log.h"
#include "executor/cas/file_state.h"
#include "executor/cas/output_list.h"
#include "support/files.h"
#include "support/vformat.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

G_GNUC_PRINTF(2, 3) static void emit_notice(const PublishTarget *target, const char *format, ...)
{
    FORMAT_VARARGS(message, format);
    target->on_notice(target->user_data, message);
}

static FileDigest hash_project_path(const Project *project, const char *relative_path)
{
    g_autofree char *path = project_get_path(project, relative_path);
    FileState state;
    return file_state_read(project->digest_cache, path, &state, NULL) ? state.content
                                                                      : (FileDigest){.kind = CONTENT_OTHER};
}

bool publish_is_intact(const Project *project, BaseDirectory base_directory, const char *directory,
                       const Result *result)
{
    char path[PATH_MAX];
    size_t length = strlen(directory);
    int base_fd = base_directory.fd == AT_FDCWD ? project->root_fd : base_directory.fd;
    Entry output;
    for (EntryReader reader = result_read_outputs(result); entry_reader_next(&reader, &output);) {
        if (length + strlen(output.path) + 2 > sizeof path)
            return false;
        stpcpy(stpcpy(stpcpy(path, directory), "/"), output.path);
        if (file_state_is_cached(project->digest_cache, base_fd, path + base_directory.prefix_length,
                                 &output.content))
            continue;
        FileDigest actual = hash_project_path(project, path);
        if (!file_digest_equal(&actual, &output.content))
            return false;
    }
    return true;
}

static bool find_output(const Result *result, const char *output_path, Entry *output)
{
    for (EntryReader reader = result ? result_read_outputs(result) : (EntryReader){0};
         entry_reader_next(&reader, output);)
        if (g_str_equal(output->path, output_path))
            return true;
    return false;
}

/* True if the directory `path` contains only files of the stored `tree`, at the same relative paths. */
static bool is_subset_of_tree(const Project *project, const char *path, const Digest *tree)
{
    g_autoptr(GBytes) expected = store_get_bytes(project->store, tree, NULL);
    g_autoptr(GBytes) actual = file_state_read_tree(project->digest_cache, path, &(FileState){0}, NULL);
    EntryReader expected_reader = entry_reader_open(expected);
    Entry actual_entry, expected_entry;
    for (EntryReader reader = entry_reader_open(actual); entry_reader_next(&reader, &actual_entry);) {
        do {
            if (!entry_reader_next(&expected_reader, &expected_entry))
                return false;
        } while (!g_str_equal(expected_entry.path, actual_entry.path));
        if (!digest_equal(&expected_entry.content.digest, &actual_entry.content.digest))
            return false;
    }
    return actual;
}

/* xpflow publishes no symlinks, and a digest does not distinguish them from their targets. */
static bool has_special_files(const char *path, const FileDigest *actual)
{
    g_auto(TreeAnomalies) anomalies = {0};
    g_autoptr(GPtrArray) paths =
        actual->kind == CONTENT_DIRECTORY ? tree_walk_paths(path, &anomalies, NULL) : NULL;
    return anomalies.has_special_files || g_file_test(path, G_FILE_TEST_IS_SYMLINK);
}

/* True if replacing what is at `path` loses nothing. */
static bool is_unedited(const PublishTarget *target, const char *output_path, const char *path,
                        const FileDigest *actual)
{
    if (has_special_files(path, actual))
        return false;
    Entry published;
    if (actual->kind == CONTENT_MISSING || !find_output(target->previous_result, output_path, &published))
        return actual->kind == CONTENT_MISSING || store_has_content(target->project->store, actual);
    return digest_equal(&published.content.digest, &actual->digest) ||
           (actual->kind == CONTENT_DIRECTORY && published.content.kind == CONTENT_DIRECTORY &&
            is_subset_of_tree(target->project, path, &published.content.digest));
}

/* Like rename(), but it creates missing directories, moves a read-only directory, and crosses file systems,
 * as results/ may be a symlink. */
static bool move_path(Store *store, const char *source_path, const char *destination_path, GError **err)
{
    if (files_rename(source_path, destination_path))
        return true;
    if (errno == EACCES && g_file_test(source_path, G_FILE_TEST_IS_DIR)) {
        store_prepare_directory(store, source_path, STORE_OWNED);
        if (files_rename(source_path, destination_path))
            return true;
    }
    if (errno != EXDEV)
        return fail_errno(err, "cannot move %s to %s", source_path, destination_path);
    g_autofree char *temp_path = g_strdup_printf("%s.%08x.partial", destination_path, g_random_int());
    g_autoptr(GByteArray) list = g_byte_array_new();
    Entry entry = {.tag = ENTRY_DEFAULT, .path = "entry"};
    if (store_put_entry(store, source_path, STORE_LOSSLESS, MASK_PUBLIC, &entry, list, err) &&
        store_extract_content(store, &entry.content, temp_path, err) &&
        output_list_apply_masks((EntryReader){list->data, list->len}, entry.path, temp_path, err) &&
        move_path(store, temp_path, destination_path, err))
        return files_remove(source_path, err);
    files_remove(temp_path, NULL);
    return false;
}

/* Appends "~" to `relative_path` until no such path exists. */
static char *find_unused_path(const Project *project, GString *relative_path)
{
    struct stat status;
    while (fstatat(project->root_fd, relative_path->str, &status, AT_SYMLINK_NOFOLLOW) == 0)
        g_string_append_c(relative_path, '~');
    return project_get_path(project, relative_path->str);
}

bool publish_back_up_edited_path(const PublishTarget *target, const char *relative_path, GError **err)
{
    const char *short_path =
        relative_path +
        (g_str_has_prefix(relative_path, RESULTS_DIRECTORY "/") ? strlen(RESULTS_DIRECTORY "/") : 0);
    g_autoptr(GString) backup_path = g_string_new(NULL);
    g_string_printf(backup_path, PROJECT_EDITED "/%" G_GINT64_FORMAT "/%s", target->run_id, short_path);
    g_autofree char *source_path = project_get_path(target->project, relative_path),
                    *source_directory = g_path_get_dirname(source_path);
    g_autofree char *destination_path = find_unused_path(target->project, backup_path),
                    *destination_directory = g_path_get_dirname(destination_path);
    bool is_private = access(source_path, R_OK) != 0 && errno == EACCES;
    if (!permissions_apply_mask(source_path,
                                permissions_get_copy_mask(source_directory, destination_directory)) ||
        !move_path(target->project->store, source_path, destination_path, NULL)) {
        /* Another user's directory cannot leave its parent, nor can their file be made private. */
        g_string_printf(backup_path, "%s.edited-%" G_GINT64_FORMAT, relative_path, target->run_id);
        g_autofree char *sibling = find_unused_path(target->project, backup_path);
        if (rename(source_path, sibling) != 0)
            return fail_errno(err, "cannot back up the edited path %s", relative_path);
    }
    emit_notice(target,
                is_private ? "%s is private to another user; that version is now at %s"
                           : "%s was edited; the edited version is now at %s",
                relative_path, backup_path->str);
    return true;
}

/* Removes or backs up `relative_path` for `replacement`, which may be NULL. A file is left for the rename
 * that replaces it. */
static bool clear_output(const PublishTarget *target, const char *output_path, const char *relative_path,
                         const FileDigest *actual, const FileDigest *replacement, GError **err)
{
    g_autofree char *path = project_get_path(target->project, relative_path);
    if (!is_unedited(target, output_path, path, actual))
        return publish_back_up_edited_path(target, relative_path, err);
    if (actual->kind != CONTENT_DIRECTORY)
        return (replacement && file_digest_is_file(replacement)) || files_remove(path, err);
    /* Renamed first, so that a kill leaves no partly deleted directory. */
    g_autofree char *temp_path = store_create_temp_path(target->project->store);
    return files_remove(rename(path, temp_path) == 0 ? temp_path : path, err);
}

static void cache_digests(const Project *project, const char *path, const FileDigest *content)
{
    if (content->kind != CONTENT_DIRECTORY) {
        file_state_cache_digest(project->digest_cache, path, &content->digest);
        return;
    }
    g_autoptr(GBytes) tree = store_get_bytes(project->store, &content->digest, NULL);
    Entry entry;
    for (EntryReader reader = entry_reader_open(tree); entry_reader_next(&reader, &entry);) {
        g_autofree char *entry_path = g_strconcat(path, "/", entry.path, NULL);
        if (file_digest_is_file(&entry.content))
            file_state_cache_digest(project->digest_cache, entry_path, &entry.content.digest);
    }
}

static bool publish_output(const PublishTarget *target, const Result *result, const Entry *output,
                           const char *work_directory, GError **err)
{
    Store *store = target->project->store;
    g_autofree char *relative_path = g_strconcat(target->directory, "/", output->path, NULL);
    g_autofree char *path = project_get_path(target->project, relative_path);
    FileDigest actual = hash_project_path(target->project, relative_path);
    EntryReader outputs = result_read_outputs(result);
    if (file_digest_equal(&actual, &output->content) &&
        output_list_has_equal_masks(outputs,
                                    target->previous_result ? result_read_outputs(target->previous_result)
                                                            : (EntryReader){0},
                                    output->path))
        return true;
    g_autofree char *copy_path =
        work_directory ? g_strconcat(work_directory, "/", output->path, NULL) : store_create_temp_path(store);
    if ((!work_directory && !store_extract_content(store, &output->content, copy_path, err)) ||
        !output_list_apply_masks(outputs, output->path, copy_path, err) ||
        !clear_output(target, output->path, relative_path, &actual, &output->content, err) ||
        !move_path(store, copy_path, path, err)) {
        files_remove(copy_path, NULL);
        return false;
    }
    cache_digests(target->project, path, &output->content);
    return true;
}

static bool remove_empty_directory(const Project *project, const char *relative_path)
{
    return unlinkat(project->root_fd, relative_path, AT_REMOVEDIR) == 0 || errno == ENOENT;
}

static bool unpublish_other_outputs(const PublishTarget *target, const Result *retained_result, GError **err)
{
    Entry output, retained_output;
    for (EntryReader reader = target->previous_result ? result_read_outputs(target->previous_result)
                                                      : (EntryReader){0};
         entry_reader_next(&reader, &output);) {
        if (find_output(retained_result, output.path, &retained_output))
            continue;
        g_autofree char *relative_path = g_strconcat(target->directory, "/", output.path, NULL);
        FileDigest actual = hash_project_path(target->project, relative_path);
        if (!clear_output(target, output.path, relative_path, &actual, NULL, err))
            return false;
        for (char *slash; (slash = strrchr(relative_path, '/')) > relative_path + strlen(target->directory);
             remove_empty_directory(target->project, relative_path))
            *slash = '\0';
    }
    return true;
}

/* True if `work_directory` contains only the outputs of `result`. Reports anything that was not stored. */
static bool contains_only_outputs(const PublishTarget *target, const char *work_directory,
                                  const Result *result)
{
    g_autoptr(GPtrArray) names = files_list_directory(work_directory);
    bool has_only_outputs = names;
    for (guint i = 0; names && i < names->len; i++) {
        const char *entry_name = names->pdata[i];
        bool is_output_parent = false, is_output = false;
        Entry output;
        for (EntryReader reader = result_read_outputs(result); entry_reader_next(&reader, &output);) {
            is_output |= g_str_equal(output.path, entry_name);
            is_output_parent |=
                g_str_has_prefix(output.path, entry_name) && output.path[strlen(entry_name)] == '/';
        }
        has_only_outputs &= is_output;
        if (!is_output && !is_output_parent && !g_str_equal(entry_name, "__pycache__"))
            emit_notice(target,
                        "%s/%s is not stored: it is not a declared output, a regular file or a directory",
                        target->directory, entry_name);
    }
    return has_only_outputs;
}

bool publish_result(const PublishTarget *target, const Result *result, const char *work_directory,
                    GError **err)
{
    if (result->outputs_size == 0 && !work_directory)
        return unpublish_result(target, false, err);
    if (!publish_log_append_result(target->project, target->directory, result, err))
        return false;
    g_autofree char *absolute_directory = project_get_path(target->project, target->directory);
    bool is_directory_moved = work_directory && contains_only_outputs(target, work_directory, result) &&
                              !target->previous_result && files_rename(work_directory, absolute_directory);
    bool is_published = unpublish_other_outputs(target, result, err);
    Entry output;
    for (EntryReader reader = result_read_outputs(result);
         is_published && entry_reader_next(&reader, &output);) {
        g_autofree char *path =
            is_directory_moved ? g_strconcat(absolute_directory, "/", output.path, NULL) : NULL;
        if (is_directory_moved)
            cache_digests(target->project, path, &output.content);
        else
            is_published = publish_output(target, result, &output, work_directory, err);
    }
    if (work_directory && !is_directory_moved)
        files_remove(work_directory, NULL);
    return is_published;
}

bool unpublish_result(const PublishTarget *target, bool remove_workflow_directory, GError **err)
{
    if (!unpublish_other_outputs(target, NULL, err))
        return false;
    /* Without `remove_workflow_directory`, other tasks may be publishing into that directory. */
    g_autofree char *directory = g_strdup(target->directory);
    const char *last_retained_slash =
        strchr(directory + (remove_workflow_directory ? 0 : strlen(RESULTS_DIRECTORY "/")), '/');
    for (char *slash; (remove_workflow_directory || target->previous_result) &&
                      (slash = strrchr(directory, '/')) && slash >= last_retained_slash &&
                      remove_empty_directory(target->project, directory);)
        *slash = '\0';
    return true;
}
