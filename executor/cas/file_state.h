/* file_state.h: the digest and stat hash of a path, which detect later modification. */
#pragma once

#include "executor/cas/digest_cache.h"

typedef struct {
    FileDigest content;
    uint64_t stat_hash; /* of the file, or of all the files in the directory */
    uint64_t size;
} FileState;

/* Follows symlinks. A missing path is not an error: its kind is CONTENT_MISSING. */
bool file_state_read(DigestCache *cache, const char *path, FileState *state, GError **err);
/* Does not recurse: a directory's digest stays zero. An unreadable path is CONTENT_OTHER. */
FileState file_state_read_shallow(DigestCache *cache, const char *path);
/* True if the cached digest of the file `path`, relative to `directory_fd`, is `content`. Reads no data. */
bool file_state_is_cached(DigestCache *cache, int directory_fd, const char *path, const FileDigest *content);
/* Returns the serialized tree of `directory`. */
GBytes *file_state_read_tree(DigestCache *cache, const char *directory, FileState *state, GError **err);

/* False also if the contents were changed and changed back. */
bool file_state_is_unmodified(const FileState *previous, const FileState *current);

/* For a file that no other process can access yet: backdates its mtime so that any later write is
 * detected. */
void file_state_backdate_mtime(int fd);
/* Caches `digest` for a backdated file without reading it, unless it has been written since. */
void file_state_cache_digest(DigestCache *cache, const char *path, const Digest *digest);
