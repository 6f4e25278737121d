/* output_sync.h: keeps results/ equal to what a clean run would publish: nothing outdated, nothing left over.
 */
#pragma once

#include "engine/cache/publish.h"
#include "engine/workflow/graph.h"

/* The results of instances that a growing graph may still get. */
typedef struct {
    const PathRange *ranges; /* in order; these are not loaded */
    size_t range_count;
    bool (*retain)(void *user, const char *path,
                   const Result *result); /* false if the path is no late task's */
    void *user;
} LateResults;

typedef struct {
    Project *project;
    const Graph *graph;
    int64_t run; /* 0 in a dry run, which changes nothing */
    void (*on_notice)(void *user, const char *text);
    void *user;
} OutputSync;

/* Finishes the publications of a killed run. */
bool output_sync_recover(const OutputSync *sync, GError **err);
/* Sets `latest[instance]` for each instance that has a result, and unpublishes the results of instances that
 * the graph no longer has; those of late tasks go to `late` instead. That and `on_loaded` are optional.
 * The latter is called between those two steps. */
bool output_sync_load(const OutputSync *sync, Arena *arena, const Result **latest, LateResults late,
                      void (*on_loaded)(void *user), void *user, GError **err);

/* Replaces `latest`, which may be NULL, by `result`, with the files in `source_directory` or else in the
 * store. Safe from any thread. */
bool output_sync_publish(const OutputSync *sync, uint32_t instance, const Result *latest,
                         const Result *result, const char *source_directory, GError **err);
/* Restores the published files of `result`, which a task has modified. */
bool output_sync_repair(const OutputSync *sync, uint32_t instance, const Result *result, GError **err);
bool output_sync_unpublish(const OutputSync *sync, uint32_t instance, const Result *latest, GError **err);
/* For the path of an instance that the graph no longer has. */
bool output_sync_unpublish_leftover(const OutputSync *sync, const char *path, const Result *latest,
                                    GError **err);
bool output_sync_finish(const OutputSync *sync, GError **err);
