/* paths.h: one normalized form for each path that a task uses: relative to the project ("." is the root, and
 * it may start with "../") or absolute, so that it remains valid when the project moves. */
#pragma once

#include "support/error.h"

/* Normalizes `path`, which is absolute or relative to the normalized directory `base`. */
char *normalize_path(const char *root, const char *base, const char *path);
/* The normalized form of `path` with all symlinks resolved, or NULL if it does not exist. */
char *resolve_symlinks(const char *root, const char *path);
/* The absolute form of the normalized `path`, for system calls. */
char *get_absolute_path(const char *root, const char *path);

/* The normalized path of the entry `entry_name` of `directory`. */
char *join_path(const char *directory, const char *entry_name);
/* The "../" form of an absolute, normalized `path` outside the project. */
char *build_relative_path(const char *root, const char *path);

bool is_project_relative_path(const char *path);
/* True if `path` is `directory` or is under it. */
bool is_path_within(const char *path, const char *directory);
/* The value in `table` for `path` or its nearest ancestor. Sets `*matched_length` to that key's length. */
void *lookup_enclosing_path(GHashTable *table, const char *path, size_t *matched_length);
