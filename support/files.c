#include "support/files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

void fd_clear(Fd *fd)
{
    int saved_errno = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved_errno;
}

bool fd_write_all(int fd, const void *data, size_t size)
{
    for (const char *next = data; size > 0;) {
        ssize_t written = TEMP_FAILURE_RETRY(write(fd, next, size));
        if (written < 0)
            return false;
        next += written;
        size -= (size_t)written;
    }
    return true;
}

char *files_read(const char *path, size_t *size, GError **err)
{
    char *text = NULL;
    if (!g_file_get_contents(path, &text, size, NULL))
        error_set_errno(err, ERROR_INPUT, "cannot read %s", path);
    return text;
}

GBytes *files_read_with_limit(const char *path, size_t max_size, GError **err)
{
    g_auto(Fd) fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); /* a pipe must not make it wait */
    struct stat status;
    bool opened = fd >= 0 && fstat(fd, &status) == 0;
    if (opened && (!S_ISREG(status.st_mode) || (size_t)status.st_size > max_size)) {
        error_set(err, ERROR_INPUT, "%s is not a file of up to %zu bytes", path, max_size);
        return NULL;
    }
    g_autofree char *data = opened ? g_malloc((size_t)status.st_size + 1) : NULL;
    ssize_t size = opened ? TEMP_FAILURE_RETRY(read(fd, data, (size_t)status.st_size)) : -1;
    if (size < 0) {
        error_set_errno(err, ERROR_INPUT, "cannot read %s", path);
        return NULL;
    }
    data[size] = '\0';
    return g_bytes_new_take(g_steal_pointer(&data), (size_t)size);
}

int files_create(const char *path, int flags)
{
    flags |= O_WRONLY | O_CREAT | O_CLOEXEC;
    int fd = open(path, flags, 0666);
    return fd < 0 && errno == ENOENT && files_create_parent_directory(path, NULL) ? open(path, flags, 0666)
                                                                                  : fd;
}

bool files_write(const char *path, const void *data, size_t size, GError **err)
{
    int fd = files_create(path, O_TRUNC);
    if (fd < 0 || !fd_write_all(fd, data, size)) {
        fd_clear(&fd);
        return fail_errno(err, "cannot write %s", path);
    }
    return close(fd) == 0 || fail_errno(err, "cannot write %s", path);
}

bool files_is_shared_directory(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && (status.st_mode & (S_ISGID | S_IRWXG)) == (S_ISGID | S_IRWXG);
}

bool files_create_new_directory(const char *path)
{
    struct stat status;
    if (mkdir(path, 0777) != 0)
        return false;
    if (stat(path, &status) != 0 || !(status.st_mode & S_ISGID) || (status.st_mode & S_IRWXG) == S_IRWXG)
        return true;
    g_autofree char *parent = g_strconcat(path, "/..", NULL);
    if (files_is_shared_directory(parent))
        chmod(path, (status.st_mode & ALLPERMS) | S_IRWXG);
    return true;
}

static bool create_directories(const char *path)
{
    if (files_create_new_directory(path))
        return true;
    if (errno == ENOENT) {
        g_autofree char *parent = g_path_get_dirname(path);
        if (g_str_equal(parent, path) || !create_directories(parent))
            return false;
        if (files_create_new_directory(path))
            return true;
    }
    int saved_errno = errno == EEXIST ? ENOTDIR : errno;
    bool exists = g_file_test(path, G_FILE_TEST_IS_DIR);
    errno = saved_errno;
    return exists;
}

bool files_create_directory(const char *path, GError **err)
{
    return create_directories(path) || fail_errno(err, "cannot create the directory %s", path);
}

bool files_create_parent_directory(const char *path, GError **err)
{
    g_autofree char *parent = g_path_get_dirname(path);
    return files_create_directory(parent, err);
}

char *files_create_empty_directory(const char *path, GError **err)
{
    g_autoptr(GPtrArray) names = files_list_directory(path);
    if (names ? names->len > 0 : errno != ENOENT) {
        error_set(err, ERROR_INPUT, "%s already exists; name a new or empty directory", path);
        return NULL;
    }
    if (!files_create_directory(path, err))
        return NULL;
    char *real_path = realpath(path, NULL);
    if (!real_path)
        error_set_errno(err, ERROR_SYSTEM, "cannot use %s", path);
    return real_path;
}

bool files_rename(const char *from, const char *to)
{
    return rename(from, to) == 0 ||
           (errno == ENOENT && files_create_parent_directory(to, NULL) && rename(from, to) == 0);
}

bool files_remove(const char *path, GError **err)
{
    if (unlink(path) == 0 || errno == ENOENT || errno == ENOTDIR)
        return true;
    if (errno != EISDIR)
        return fail_errno(err, "cannot remove %s", path);
    if (rmdir(path) == 0)
        return true;
    chmod(path, 0700); /* a read-only directory would keep its contents */
    g_autoptr(GPtrArray) names = files_list_directory(path);
    for (guint i = 0; names && i < names->len; i++) {
        g_autofree char *child = g_build_filename(path, names->pdata[i], NULL);
        if (!files_remove(child, err))
            return false;
    }
    return rmdir(path) == 0 || fail_errno(err, "cannot remove %s", path);
}

GPtrArray *files_list_directory(const char *directory)
{
    DIR *dir = opendir(directory);
    if (!dir)
        return NULL;
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    for (const struct dirent *entry; (entry = readdir(dir));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            g_ptr_array_add(names, g_strdup(entry->d_name));
    closedir(dir);
    g_ptr_array_sort(names, compare_strings);
    return names;
}

int compare_strings(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}
