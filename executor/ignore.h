/* ignore.h: the patterns of the `ignore` key. */
#pragma once

#include <stdbool.h>

/* True if one of `patterns` (NULL-terminated, or NULL) matches `path` or one of its parent directories.
 * `path` is absolute, or relative to the project directory `root`.
 *
 * A pattern without a slash matches a file name at any depth in the project. Any other pattern starts at the
 * project directory, at / or at ~/. The component ** matches any number of directories. */
bool is_path_ignored(const char *const *patterns, const char *root, const char *path);
