#include "engine/web/path_access.h"

#include "support/files.h"

#include <errno.h>
#include <fcntl.h>

/* Returns `real_path` relative to the project root, or NULL if it is outside the project. */
static const char *strip_project_root(const WebServer *server, const char *real_path)
{
    size_t length = g_str_equal(server->root, "/") ? 0 : strlen(server->root);
    return real_path && strncmp(real_path, server->root, length) == 0 && real_path[length] == '/'
               ? real_path + length + 1
               : NULL;
}

static char *resolve_possibly_missing_path(const char *path)
{
    struct stat status;
    if (lstat(path, &status) == 0)
        return realpath(path, NULL);
    g_autofree char *directory = g_path_get_dirname(path);
    g_autofree char *name = g_path_get_basename(path);
    g_autofree char *real_directory = realpath(directory, NULL);
    return real_directory ? g_build_filename(real_directory, name, NULL) : NULL;
}

char *path_access_resolve_workflow(ApiRequest *request, const char *path, GError **err)
{
    bool is_served_file = g_str_equal(path, request->server->options->file);
    g_autofree char *real_path =
        is_served_file || is_safe_relative_path(path) ? resolve_possibly_missing_path(path) : NULL;
    const char *relative_path = strip_project_root(request->server, real_path);
    if (relative_path && (is_served_file || (is_workflow_name(relative_path) && relative_path[0] != '.' &&
                                             !strstr(relative_path, "/."))))
        return g_steal_pointer(&real_path);
    request->error_status = MHD_HTTP_FORBIDDEN;
    error_set(err, ERROR_INPUT, "%s is not a .yaml or .yml file inside the project directory", path);
    return NULL;
}

char *path_access_resolve_result(ApiRequest *request, const char *path, GError **err)
{
    bool is_under_results = is_safe_relative_path(path) && g_str_has_prefix(path, RESULTS_DIRECTORY "/");
    g_autofree char *real_path = is_under_results ? realpath(path, NULL) : NULL;
    g_autofree char *results_directory = realpath(RESULTS_DIRECTORY, NULL);
    if (real_path && strip_project_root(request->server, results_directory) &&
        g_str_has_prefix(real_path, results_directory) && real_path[strlen(results_directory)] == '/')
        return g_steal_pointer(&real_path);
    bool is_missing = is_under_results && !real_path;
    request->error_status = is_missing ? MHD_HTTP_NOT_FOUND : MHD_HTTP_FORBIDDEN;
    error_set(err, ERROR_INPUT,
              is_missing ? "there is no %s" : "%s is not inside the project's results directory", path);
    return NULL;
}

int path_access_open_file(ApiRequest *request, const char *real_path, off_t *size, GError **err)
{
    g_auto(Fd) fd = open(real_path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW);
    struct stat status;
    if (fd >= 0 && fstat(fd, &status) == 0) {
        *size = status.st_size;
        if (S_ISREG(status.st_mode) && fcntl(fd, F_SETFL, 0) == 0)
            return g_steal_fd(&fd);
        errno = S_ISDIR(status.st_mode) ? EISDIR : EINVAL;
    }
    const char *relative_path = strip_project_root(request->server, real_path);
    request->error_status = MHD_HTTP_NOT_FOUND;
    error_set_errno(err, ERROR_INPUT, "cannot read %s", relative_path ? relative_path : real_path);
    return -1;
}

GBytes *path_access_read_workflow(ApiRequest *request, const char *path, GError **err)
{
    g_autofree char *real_path =
        g_str_equal(path, request->server->options->file) ? realpath(path, NULL) : NULL;
    real_path = real_path ? real_path : path_access_resolve_workflow(request, path, err);
    off_t size = 0;
    g_auto(Fd) fd = real_path ? path_access_open_file(request, real_path, &size, err) : -1;
    return fd < 0 ? NULL : files_read_with_limit(real_path, YAML_MAX_BYTES, err);
}
