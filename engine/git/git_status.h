/* git_status.h: the state of the git work tree that contains a project. */
#pragma once

#include "engine/git/repository.h"

/* All zero outside git. */
typedef struct {
    Repository *repository;
    char *prefix;  /* the project's path in the work tree: empty, or ending in a slash */
    char *error;   /* why the repository cannot be read; then only `is_dirty` is set below */
    char *commit;  /* NULL before the first commit */
    char *branch;  /* NULL on a detached HEAD */
    char *remote;  /* without credentials */
    bool is_dirty; /* a file differs from the commit, or is new and not ignored; results do not count */
    GByteArray
        *deleted_files; /* entries for the committed files that are missing, from the work tree's root */
} GitStatus;

void read_git_status(const char *project_root, GitStatus *status);
void clear_git_status(GitStatus *status);

/* `url` without its user, password and query. */
char *strip_url_credentials(const char *url);

/* The project-relative `path`, relative to the work tree's root. NULL if it is outside, or `prefix` is NULL.
 */
char *get_work_tree_path(const char *prefix, const char *path);
/* True if a component of `path` is ".git". */
bool is_git_metadata_path(const char *path);
