/* pack.h: the small files of a directory travel in packs, since a request costs more than such a file. The
 * tree alone determines the packs, so they need no index, and a changed file changes at most two of them. */
#pragma once

#include "executor/cas/store.h"

#include <stdio.h>

enum { PACK_MAX_BLOB_SIZE = 256 << 10 };

/* A range of the files of a tree. Its pack holds those of up to PACK_MAX_BLOB_SIZE bytes. */
typedef struct {
    const Digest *files;
    size_t count;
    bool has_pack; /* false if it is too short to gain from one */
    Digest pack_id;
} FileGroup;

/* `files` is from read_tree_files(), and must outlive the returned array of FileGroup. */
GArray *group_tree_files(const GArray *files);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(FILE, fclose)

/* It has no name, and is on the store's file system. */
FILE *pack_create_temp_file(Store *store, GError **err);
uint64_t pack_compute_size(size_t blob_count, uint64_t total_blob_size);
/* `blobs` is an array of Digest. */
bool pack_write(FILE *file, const Store *store, const GArray *blobs, GError **err);
/* Stores each blob that `store` lacks, readable only by its owner. Fails with ERROR_TRANSIENT if the pack is
 * malformed, or holds a blob that is not in `group`. */
bool pack_extract(FILE *file, const FileGroup *group, Store *store, GError **err);
