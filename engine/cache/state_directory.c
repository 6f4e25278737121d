#include "engine/cache/state_directory.h"

#include "executor/cas/tree.h"
#include "support/files.h"

#include <fcntl.h>
#include <unistd.h>

/* False if another user owns `path`, or if `group` cannot already read it. */
static bool share_with_group(const char *path, gid_t group, bool is_new, struct stat *status)
{
    if (lstat(path, status) != 0 || S_ISLNK(status->st_mode) || status->st_uid != geteuid() ||
        !(status->st_mode & S_IRGRP))
        return false;
    if (status->st_gid != group && ((!is_new && !(status->st_mode & S_IROTH)) || chown(path, -1, group) != 0))
        return false;
    mode_t required = S_IWGRP | (S_ISDIR(status->st_mode) ? S_ISGID : 0);
    return (status->st_mode & required) == required ||
           chmod(path, (status->st_mode & ALLPERMS) | required) == 0;
}

/* Files are replaced and never changed in place, so only directories need to be writable. */
static void share_directories(const char *path, gid_t group, bool is_new)
{
    struct stat status;
    if (lstat(path, &status) != 0 || !S_ISDIR(status.st_mode) ||
        !share_with_group(path, group, is_new, &status))
        return;
    g_autoptr(GPtrArray) names = files_list_directory(path);
    for (guint i = 0; names && i < names->len; i++) {
        g_autofree char *child = g_build_filename(path, names->pdata[i], NULL);
        share_directories(child, group, false);
    }
}

static void create_shared_directory(const char *root, const char *name)
{
    struct stat status;
    if (stat(root, &status) != 0 || (status.st_mode & (S_IRWXG | S_ISVTX)) != S_IRWXG)
        return;
    gid_t group = status.st_gid;
    g_autofree char *path = g_build_filename(root, name, NULL);
    if (!files_is_shared_directory(path) || stat(path, &status) != 0 || status.st_gid != group)
        share_directories(path, group, files_create_new_directory(path));
}

void state_directory_share_results(const char *root)
{
    create_shared_directory(root, RESULTS_DIRECTORY);
}

bool state_directory_create(const char *root, GError **err)
{
    create_shared_directory(root, STATE_DIRECTORY);
    g_autofree char *gitignore = g_build_filename(root, STATE_DIRECTORY, ".gitignore", NULL);
    return access(gitignore, F_OK) == 0 || files_write(gitignore, "*\n", 2, err);
}

void state_directory_create_file(const char *path)
{
    /* O_EXCL, as closing a descriptor of an existing index would drop SQLite's locks on it. */
    g_auto(Fd) fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    g_autofree char *directory = g_path_get_dirname(path);
    struct stat directory_status, status;
    if (files_is_shared_directory(directory) && stat(directory, &directory_status) == 0)
        share_with_group(path, directory_status.st_gid, false, &status);
}
