/* entries.h: a packed list of paths with their digests. It is the stored form of a directory tree, a result's
 * outputs and a dependency set. Each record is a tag, a kind, a digest, and a NUL-terminated path. */
#pragma once

#include "executor/cas/digest.h"

typedef struct {
    char tag; /* the meaning depends on the list */
    FileDigest content;
    const char *path;
} Entry;

/* The tag in lists that need none. */
enum { ENTRY_DEFAULT = '.' };
/* See output_list.h. A mask record has a mask (permissions.h) as its kind, and is not an entry. */
enum { ENTRY_SIDECAR = '+', ENTRY_MASK = 1 };

void entries_append(GByteArray *list, const Entry *entry);

typedef struct {
    const uint8_t *next;
    size_t remaining_size; /* not 0 after the last entry if the bytes are malformed */
} EntryReader;

EntryReader entry_reader_open(GBytes *list); /* accepts NULL */
/* `entry->path` points into the list. */
bool entry_reader_next(EntryReader *reader, Entry *entry);
/* The same, without skipping mask records. */
bool entry_reader_next_record(EntryReader *reader, Entry *entry);

/* True if `path` is relative and has no empty, "." or ".." component, so it cannot escape a directory. */
bool is_safe_relative_path(const char *path);
