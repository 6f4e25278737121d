/* git_commit.h: the files of one commit of the repository that contains a project. It never writes there. */
#pragma once

#include "executor/cas/digest.h"

typedef struct Commit Commit;

/* `prefix` is as in GitStatus. NULL if `id` is NULL, or the commit cannot be read. */
Commit *commit_open(const char *project_root, const char *id, const char *prefix);
void commit_close(Commit *commit); /* accepts NULL */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Commit, commit_close)

/* These four accept a NULL `commit`, take a project-relative `path`, and look in submodules too. */
bool commit_has_path(Commit *commit, const char *path);
/* NULL unless the contents have this digest. */
GBytes *commit_read_file(Commit *commit, const char *path, const Digest *digest);
/* True if the committed file is a Git LFS pointer to contents with this digest. */
bool commit_has_lfs_pointer(Commit *commit, const char *path, const Digest *digest);
/* Those contents, if the local LFS store has them and they have at most `max_size` bytes; or NULL. */
GBytes *commit_read_lfs_file(Commit *commit, const char *path, const Digest *digest, size_t max_size);

typedef struct {
    const char *branch, *remote; /* may be NULL */
    GPtrArray *warnings;         /* receives a message for each part that cannot be restored */
} CheckoutOptions;

/* Writes the commit and its submodules into `directory`, as a repository of its own that borrows the
 * original's objects. Paths that a sparse checkout of the original leaves out are left out here too. */
bool commit_check_out(Commit *commit, const char *directory, const CheckoutOptions *options, GError **err);
