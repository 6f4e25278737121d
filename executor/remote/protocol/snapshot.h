/* snapshot.h: the files of a checkpoint (executor/checkpoint) in transit.
 *
 * A manifest is a list of entries, each followed by its metadata (file_metadata.h), in which a directory
 * precedes its contents. Unlike a stored tree, it has symlinks and mtimes, by which programs find their
 * newest checkpoint. */
#pragma once

#include "executor/remote/protocol/file_metadata.h"
#include "support/error.h"

typedef struct {
    uint32_t number; /* counts from 1 in each attempt; 0 for no snapshot */
    GBytes *manifest;
    GBytes *reads; /* the attempt's read log (read_log.h) */
    char *home;    /* as in RemoteResult */
} Snapshot;

void snapshot_clear(Snapshot *snapshot);

typedef struct {
    char *path; /* relative to the listed directory */
    struct stat status;
} ListedFile;

/* Returns a ListedFile for each regular file, directory and symlink under `directory`, in manifest order. */
GArray *manifest_list_files(const char *directory);
/* `digest` is that of a regular file, and otherwise NULL. `root` is the project or its mirror. */
void manifest_append_file(GByteArray *manifest, const char *root, const char *directory,
                          const ListedFile *file, const Digest *digest);
/* Fails unless extracting `manifest` would write only inside its directory. */
bool manifest_validate(GBytes *manifest, GError **err);
/* Appends the FileDigest of each regular file. */
void manifest_list_contents(GBytes *manifest, GArray *contents);

/* Creates the regular file `path` with the contents of `entry`. */
typedef bool ManifestFileWriter(void *user, const Entry *entry, const char *path, GError **err);
/* Fills the empty `directory`. No file gets permission bits that `directory` lacks. */
bool manifest_extract_files(GBytes *manifest, const char *root, const char *directory,
                            ManifestFileWriter *write_file, void *user, GError **err);
