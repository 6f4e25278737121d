/* files.h: whole-file and directory operations, with errors that name the path. */
#pragma once

#include "support/error.h"

/* For `g_auto(Fd) fd = open(...)`. Close a written file by hand, because this cannot report a full disk. */
typedef int Fd;
void fd_clear(Fd *fd);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Fd, fd_clear)

/* Writes all of `data`, or returns false with errno set. */
bool fd_write_all(int fd, const void *data, size_t size);

/* The contents, followed by a NUL. `size` may be NULL. */
char *files_read(const char *path, size_t *size, GError **err);
/* The same as bytes, with the NUL just past their end. Accepts only a regular file of up to `max_size`
 * bytes. */
GBytes *files_read_with_limit(const char *path, size_t max_size, GError **err);
/* Creates or replaces the file, and any directories above it. Not atomic. */
bool files_write(const char *path, const void *data, size_t size, GError **err);

/* Like open() for writing, but creates the file and its parent directories if needed. */
int files_create(const char *path, int flags);
/* Whether the directory is set-group-ID and group-writable. Directories that these functions make in such a
 * directory are so too, whatever the umask, so that each member of the group can replace another's files. */
bool files_is_shared_directory(const char *path);
/* mkdir() with that rule. False with errno set. */
bool files_create_new_directory(const char *path);
bool files_create_directory(const char *path, GError **err);
bool files_create_parent_directory(const char *path, GError **err);
/* Creates a directory, or accepts an empty one. Returns its real path. */
char *files_create_empty_directory(const char *path, GError **err);
/* rename(), creating the parent directories of `to` if needed. False with errno set. */
bool files_rename(const char *from, const char *to);
/* Removes a file or a whole directory, never following symlinks. A missing path is no error. */
bool files_remove(const char *path, GError **err);
/* The names in a directory, in byte order; NULL with errno set if it cannot be read. */
GPtrArray *files_list_directory(const char *directory);

/* Orders an array of strings, for g_ptr_array_sort() and qsort(). */
int compare_strings(const void *a, const void *b);
