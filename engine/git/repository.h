/* repository.h: reads a git repository, through the git program or, where that is missing or fails, libgit2.
 * The program comes first because libgit2 misreads or rejects filters (LFS), sparse and split indexes,
 * partial clones, SHA-256 and reftable. Paths are relative to the root of the work tree. One thread at a
 * time. */
#pragma once

#include "support/error.h"

typedef struct Repository Repository;

/* The root of the innermost work tree that contains the real, absolute `directory`; NULL if none does. */
char *repository_find_root(const char *directory);

/* Does no I/O, so an unreadable repository shows only in the calls below. */
Repository *repository_new(const char *root);
void repository_free(Repository *repository); /* accepts NULL */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Repository, repository_free)
const char *repository_get_root(const Repository *repository);

typedef struct {
    char *commit;              /* NULL before the first commit */
    char *branch;              /* NULL on a detached HEAD */
    char *remote_url;          /* as configured, with any credentials; or NULL */
    GHashTable *changed_paths; /* modified, or untracked and not ignored; the value is true if deleted */
} WorkTreeStatus;

/* With a `path`, only `changed_paths` is set, and only for that tracked file. */
bool repository_read_status(Repository *repository, const char *path, WorkTreeStatus *status, GError **err);
void work_tree_status_clear(WorkTreeStatus *status);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(WorkTreeStatus, work_tree_status_clear)

typedef enum { IGNORE_NO, IGNORE_YES, IGNORE_UNKNOWN } IgnoreStatus;

/* A tracked file is never ignored. No parent of `path` may be a symlink. */
IgnoreStatus repository_get_ignore_status(Repository *repository, const char *path);
/* True if a sparse checkout leaves `path` out of the work tree. */
bool repository_is_sparse_path(Repository *repository, const char *path);

enum { TREE_MODE_EXECUTABLE = 0100755, TREE_MODE_SYMLINK = 0120000, TREE_MODE_SUBMODULE = 0160000 };

typedef struct {
    unsigned mode;
    char object_id[65];
} GitTreeEntry;

/* The GitTreeEntry of every file and submodule of a commit, by path. NULL if the commit cannot be read. */
GHashTable *repository_list_commit(Repository *repository, const char *commit);
/* NULL if the object cannot be read. */
GBytes *repository_read_blob(Repository *repository, const char *object_id);
