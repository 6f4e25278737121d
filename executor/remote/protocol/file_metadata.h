/* file_metadata.h: what stat() and readlink() report of a path. In a list of entries (entries.h), it is an
 * extra entry that follows the one that it describes. */
#pragma once

#include "executor/cas/entries.h"

#include <sys/stat.h>

enum { ENTRY_METADATA = 'm' };

typedef struct {
    uint32_t mode; /* permission bits only */
    uint64_t size;
    struct timespec mtime;
    /* NULL unless the path is a symlink. A leading "//" denotes the project directory. */
    const char *symlink_target;
} FileMetadata;

FileMetadata file_metadata_from_stat(const struct stat *status);
void file_metadata_append(GByteArray *list, const FileMetadata *metadata);
/* Consumes the next entry only if it is metadata. `symlink_target` points into the list. */
bool file_metadata_read(EntryReader *reader, FileMetadata *metadata);

/* Convert a symlink's target between the form above and its form in the project directory `root`. */
char *symlink_target_encode(const char *root, const char *target);
char *symlink_target_decode(const char *root, const char *encoded_target);
/* True if a symlink at the project path `symlink_path` cannot by itself lead out of the project or into its
 * state directory. */
bool symlink_target_is_in_project(const char *symlink_path, const char *encoded_target);
