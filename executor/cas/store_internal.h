/* store_internal.h: what store.c and store_put.c share. */
#pragma once

#include "executor/cas/store.h"

/* A blob up to this size is hashed before anything is written, as the store may have it already. */
enum { SMALL_BLOB_BYTES = 64 * 1024, BLOB_MODE = 0444 };

struct Store {
    char *root;
    char *temp_directory;
    guint32 process_nonce; /* random: process ids repeat between machines and containers */
    gint temp_file_count;
    gid_t group;       /* of new blobs */
    bool inherits_acl; /* new blobs get the same default ACL as the files that tasks write */
    bool is_group_writable;
    mode_t mask; /* applies to every new blob */
};

/* Makes `destination_fd` a copy of `source_fd` that shares its blocks. False where the file system cannot. */
bool store_clone_file(int source_fd, int destination_fd, off_t size);
