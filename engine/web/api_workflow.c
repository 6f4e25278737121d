/* api_workflow.c: project information, and listing, reading and saving workflow files. */
#include "engine/web/path_access.h"
#include "support/files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

enum { MAX_WORKFLOW_COUNT = 200, MAX_SCANNED_ENTRIES = 20000 };

bool api_get_project(ApiRequest *request, GError **err G_GNUC_UNUSED)
{
    const WebServer *server = request->server;
    g_autofree char *name = g_path_get_basename(server->root);
    g_autofree char *files_prefix = g_strconcat("/files/", server->files_key, "/", NULL);
    request_set_reply_field(request, "version", json_from_string(XPFLOW_VERSION));
    request_set_reply_field(request, "name", json_from_string(name));
    request_set_reply_field(request, "root", json_from_string(server->root));
    request_set_reply_field(request, "file", json_from_string(server->options->file));
    json_t *overrides = json_array();
    for (const char *const *override = server->options->overrides; *override; override++)
        json_array_append_new(overrides, json_from_string(*override));
    request_set_reply_field(request, "sets", overrides);
    request_set_reply_field(request, "keep_going", json_boolean(server->options->keep_going));
    request_set_reply_field(request, "files", json_from_string(files_prefix));
    return true;
}

/* Breadth-first, so that a large data directory cannot exhaust MAX_SCANNED_ENTRIES before the top-level
 * workflows are found. */
bool api_list_workflows(ApiRequest *request, GError **err G_GNUC_UNUSED)
{
    g_autoptr(GPtrArray) directories = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(directories, g_strdup(""));
    json_t *workflows = json_array();
    for (guint i = 0, workflow_count = 0, scanned_count = 0;
         i < directories->len && scanned_count < MAX_SCANNED_ENTRIES; i++) {
        g_autoptr(GPtrArray) names = files_list_directory(i ? directories->pdata[i] : ".");
        for (guint k = 0; names && k < names->len && workflow_count < MAX_WORKFLOW_COUNT; k++) {
            const char *name = names->pdata[k];
            g_autofree char *path = g_build_filename(directories->pdata[i], name, NULL);
            struct stat status;
            if (name[0] == '.' || g_str_equal(path, RESULTS_DIRECTORY) ||
                (scanned_count++ > MAX_SCANNED_ENTRIES && !is_workflow_name(name)) ||
                lstat(path, &status) != 0)
                continue;
            if (S_ISDIR(status.st_mode)) {
                g_ptr_array_add(directories, g_steal_pointer(&path));
            } else if (is_workflow_name(name)) {
                json_array_append_new(workflows, json_from_string(path));
                workflow_count++;
            }
        }
    }
    request_set_reply_field(request, "workflows", workflows);
    return true;
}

static DigestHex compute_revision(const void *text, size_t size)
{
    Digest digest = compute_digest(text, size);
    return digest_format_hex(&digest);
}

bool api_read_workflow(ApiRequest *request, GError **err)
{
    const char *file = request_get_string(request, "file") ? request_get_string(request, "file")
                                                           : request->server->options->file;
    g_autoptr(GBytes) bytes = path_access_read_workflow(request, file, err);
    if (!bytes)
        return false;
    size_t size = 0;
    const char *text = g_bytes_get_data(bytes, &size);
    g_autofree char *real_path = path_access_resolve_workflow(request, file, NULL);
    request_set_reply_field(request, "file", json_from_string(file));
    request_set_reply_field(request, "text",
                            json_from_string(g_utf8_validate_len(text, size, NULL) ? text : NULL));
    request_set_reply_field(request, "revision", json_from_string(compute_revision(text, size).text));
    request_set_reply_field(request, "writable", json_boolean(real_path && access(real_path, W_OK) == 0));
    return true;
}

static bool has_revision(const char *path, const char *revision)
{
    size_t size = 0;
    g_autofree char *text = files_read(path, &size, NULL);
    return text && g_str_equal(compute_revision(text, size).text, revision);
}

static bool write_temporary_file(char *temporary_path, const char *real_path, const char *text, GError **err)
{
    struct stat status;
    bool exists = stat(real_path, &status) == 0;
    if (exists && (!S_ISREG(status.st_mode) || access(real_path, W_OK) != 0))
        return fail(err, "the path is not a writable regular file");
    int fd = g_mkstemp_full(temporary_path, O_WRONLY | O_CLOEXEC, 0666);
    if (fd < 0)
        return fail_errno(err, "cannot create a temporary file in the same directory");
    bool is_written = (!exists || fchmod(fd, status.st_mode) == 0) && fd_write_all(fd, text, strlen(text)) &&
                      fsync(fd) == 0;
    if (close(fd) == 0 && is_written)
        return true;
    error_set_errno(err, ERROR_SYSTEM, "cannot write the temporary file");
    unlink(temporary_path);
    return false;
}

/* Fails with EEXIST if the file does not have `revision`. A NULL `revision` requires that the file does not
 * exist. */
static bool replace_file_atomically(const char *temporary_path, const char *real_path, const char *revision)
{
    if (!revision || access(real_path, F_OK) != 0)
        return renameat2(AT_FDCWD, temporary_path, AT_FDCWD, real_path, RENAME_NOREPLACE) == 0 ||
               (errno == EINVAL && link(temporary_path, real_path) == 0);
    if (has_revision(real_path, revision)) {
        /* RENAME_EXCHANGE preserves the old file, so a write that raced with the check can be restored. */
        if (renameat2(AT_FDCWD, temporary_path, AT_FDCWD, real_path, RENAME_EXCHANGE) != 0)
            return rename(temporary_path, real_path) == 0;
        if (has_revision(temporary_path, revision))
            return true;
        rename(temporary_path, real_path);
    }
    errno = EEXIST;
    return false;
}

bool api_save_workflow(ApiRequest *request, GError **err)
{
    const char *file = NULL, *text = NULL, *revision = request_get_string(request, "revision");
    if (!request_require_string(request, "file", &file, err) ||
        !request_require_string(request, "text", &text, err))
        return false;
    g_autofree char *real_path = path_access_resolve_workflow(request, file, err);
    if (!real_path)
        return false;
    g_autofree char *temporary_path = g_strconcat(real_path, ".XXXXXX", NULL);
    if (!write_temporary_file(temporary_path, real_path, text, err))
        return fail_with_position(err, (Position){.file = file});
    int error_code = replace_file_atomically(temporary_path, real_path, revision) ? 0 : errno;
    unlink(temporary_path);
    if (error_code == EEXIST)
        return fail_request(request, MHD_HTTP_CONFLICT, err,
                            revision ? "%s has changed on disk since it was opened, so it was not saved"
                                     : "%s already exists",
                            file);
    request_set_reply_field(request, "revision", json_from_string(compute_revision(text, strlen(text)).text));
    return !error_code ||
           fail_with_code(err, ERROR_SYSTEM, "cannot save %s: %s", file, g_strerror(error_code));
}
