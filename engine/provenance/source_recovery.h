/* source_recovery.h: finds the contents that a file had in a past run. */
#pragma once

#include "engine/cache/source_archive.h"
#include "engine/git/git_commit.h"

/* A larger file is data, of which only the digest is recorded. */
enum { MAX_COPY_SIZE = 8 << 20 };

/* The contents, or a directory's tree, from the index, the store, `commit` (which may be NULL) or `path`
 * itself. NULL if none has them, or only as a file over MAX_COPY_SIZE. */
GBytes *recover_source(const Project *project, Commit *commit, const char *path, const FileDigest *content);
/* True if the index or the store has a copy that this user can read. */
bool has_source_copy(const Project *project, const Digest *digest);

/* Return the current contents of `path`; NULL unless they match `digest` and, for a file, have at most
 * MAX_COPY_SIZE bytes. */
GBytes *read_unchanged_file(const char *path, const Digest *digest);
GBytes *read_unchanged_tree(const Project *project, const char *path, const Digest *digest);
