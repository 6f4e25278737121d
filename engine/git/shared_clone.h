/* shared_clone.h: creates a repository that reads another's objects, and through which nothing can change it.
 */
#pragma once

#include "support/error.h"

typedef struct {
    const char *source; /* the root of the original */
    const char *commit;
    const char *branch, *remote; /* may be NULL */
    GBytes *sparse_paths;        /* NUL-terminated paths to mark skip-worktree */
} SharedClone;

/* Creates `directory`/.git, with HEAD and the index at the commit. The caller writes the work tree. */
bool create_shared_clone(const char *directory, const SharedClone *clone, GError **err);

/* Call it once the work tree is complete; until then `git diff-index` reports every file as changed. */
void refresh_git_index(const char *directory);

/* The absolute path of the directory that has the objects and submodules of the repository at `root`. */
char *find_common_git_directory(const char *root);
