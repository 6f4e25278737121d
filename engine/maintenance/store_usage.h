/* store_usage.h: the sizes of the blobs, source copies, logs and checkpoints. */
#pragma once

#include "engine/cache/project.h"

/* A table from Digest to a size in bytes, which frees its keys. */
GHashTable *digest_sizes_new(void);
void digest_sizes_set(GHashTable *sizes, const Digest *digest, uint64_t size);

GHashTable *store_usage_measure_blobs(const Store *store);
GHashTable *store_usage_measure_copies(Db *db);
/* The suffixes that follow an attempt's log prefix in its file names. NULL-terminated. */
extern const char *const log_suffixes[];
/* A table from the id of each attempt that left logs or partial outputs to their size. */
GHashTable *store_usage_measure_logs(const Project *project);
typedef struct {
    char *directory;
    uint64_t size;
    double change_time; /* in seconds since 1970 */
} CheckpointUsage;

/* Returns a CheckpointUsage for each checkpoint, the most recently changed first. */
GArray *store_usage_measure_checkpoints(const Project *project);
/* Returns the size in bytes of a file or directory tree, without following symlinks. */
uint64_t store_usage_measure_path(const char *path);
