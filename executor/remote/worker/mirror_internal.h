/* mirror_internal.h: the private definition of Mirror. mirror.c handles accesses, mirror_tree.c materializes
 * paths and directories, mirror_file.c materializes regular files, and changes.c finds what a task wrote. */
#pragma once

#include "executor/cas/file_state.h"
#include "executor/remote/protocol/file_metadata.h"
#include "executor/remote/worker/mirror.h"
#include "executor/trace/access_record.h"

typedef enum {
    CONTENTS_PRESENT,     /* also for anything but a regular file */
    CONTENTS_PLACEHOLDER, /* a sparse file with the right metadata */
    CONTENTS_UNVERIFIED,  /* an earlier task's copy, with the right size and mtime */
} ContentsState;

/* A path that the running task has accessed, as it was before that. The mirror does not replace it again. */
typedef struct {
    FileDigest content;    /* CONTENT_OTHER for a symlink; the digest is zero unless `has_digest` */
    FileMetadata metadata; /* `symlink_target` is in Mirror.strings */
    uint64_t stat_hash;    /* of a regular file, after the mirror last wrote it */
    ContentsState contents_state;
    bool has_digest;
    bool is_listed;   /* a directory with all of its entries, some of them as empty files */
    bool is_complete; /* nothing under it is left to materialize */

    unsigned access_flags;
    bool is_written_in_place; /* other than by appending */
    bool depends_on_original; /* what the task writes here may be derived from what it found */
} MirrorEntry;

struct Mirror {
    char *root;
    Store *store;
    DigestCache *digests;
    MetadataCache *metadata_cache;
    PathClassifier *classifier;
    uint64_t max_retained_bytes, retained_bytes;

    /* For one attempt. */
    CoordinatorClient coordinator;
    GHashTable *pending_inputs; /* path to the ActionFile that is not materialized yet */
    GHashTable *entries;        /* path to MirrorEntry */
    GHashTable *external_paths; /* some of the paths outside the project that the task accessed */
    GStringChunk *strings;
    struct timespec start_time;
    bool is_untraced; /* the task's accesses are not reported, so it is given everything */
    bool runs_tar;
};

/* mirror_file.c */
/* Sets the entry's `content` and `metadata` from the coordinator's response to the query `tag`. */
bool mirror_query_path(Mirror *mirror, char tag, const char *path, MirrorEntry *entry, GError **err);
/* Creates a file with the entry's metadata, without transferring its contents. */
bool mirror_create_file(Mirror *mirror, const char *path, MirrorEntry *entry, GError **err);
/* Creates a declared input's file, of which only `entry->content` and the mode are known. */
bool mirror_create_input_file(Mirror *mirror, const char *path, MirrorEntry *entry, GError **err);
/* These two do nothing for anything but a regular file that the task has not overwritten. */
bool mirror_load_digest(Mirror *mirror, const char *path, MirrorEntry *entry, GError **err);
bool mirror_load_contents(Mirror *mirror, const char *path, MirrorEntry *entry, GError **err);
bool mirror_is_file_unmodified(const Mirror *mirror, const char *path, const MirrorEntry *entry);

/* mirror_tree.c */
char *join_project_path(const char *directory, const char *child);
MirrorEntry *mirror_add_entry(Mirror *mirror, const char *path, char kind);
/* Materializes the parents of `path`, none of which may be a symlink, and then its metadata. */
MirrorEntry *mirror_materialize_path(Mirror *mirror, const char *path, GError **err);
void mirror_prefetch_input(Mirror *mirror, const ActionFile *input);
bool mirror_materialize_input(Mirror *mirror, const ActionFile *input, GError **err);
bool mirror_materialize_listing(Mirror *mirror, const char *directory, MirrorEntry *entry, GError **err);
/* The listing and the metadata of each entry, so that later accesses leave the directory unchanged. */
bool mirror_materialize_children(Mirror *mirror, const char *path, MirrorEntry *entry, GError **err);
/* Materializes the contents of `path` and of everything under it, without following symlinks. */
bool mirror_materialize_tree(Mirror *mirror, const char *path, MirrorEntry *entry, GError **err);
/* Removes what earlier tasks left in `directory`, except the names in the set `retained`, which may be NULL.
 */
bool mirror_prune_directory(const Mirror *mirror, const char *directory, GHashTable *retained, GError **err);

/* changes.c */
/* Returns the kind of what is at `path` now, without following a symlink in any component. */
char mirror_stat_path(const Mirror *mirror, const char *path, struct stat *status);
/* Returns the entries (CHANGE_*) that bring the project to the state that the task left. */
GBytes *mirror_find_changes(Mirror *mirror, GError **err);
