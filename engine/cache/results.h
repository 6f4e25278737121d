/* results.h: the index's record of each action's results, and of each instance's current result. */
#pragma once

#include "engine/cache/project.h"
#include "support/arena.h"

typedef struct {
    int64_t id;
    Digest key;
    int64_t project_deps, system_deps; /* ids of dependency sets; 0 for none */
    float seconds;
    bool is_reusable;
    /* Set only by results_load_latest(). */
    bool is_current;   /* it was not known to be outdated */
    bool is_published; /* its outputs were written to results/ */
    uint32_t outputs_size;
    uint8_t outputs[]; /* entries */
} Result;

static inline EntryReader result_read_outputs(const Result *result)
{
    return (EntryReader){result->outputs, result->outputs_size};
}

Result *result_copy(Arena *arena, const Result *result);

/* `file` is the name of a declared output, with or without a final slash. Both may be NULL. */
bool result_find_output(const Result *result, const char *file, Entry *output);
bool result_is_stored(const Store *store, const Result *result);

/* NULL if there is no such result. */
const Result *results_load_by_id(Db *db, int64_t id, Arena *arena);
/* The id of the latest result of the instance at `path`, or 0. */
int64_t results_get_latest_id(Db *db, const char *workflow, const char *path);
/* The reusable results with `key`, newest first. */
GPtrArray *results_find_reusable(Db *db, const Digest *key, Arena *arena);

typedef struct {
    Digest key;
    const char *action, *origins;
    GBytes *outputs;
    int64_t project_deps, system_deps, attempt_id;
    double seconds;
    const char *uncacheable_reason; /* NULL if it can be reused */
} NewResult;

/* Free the result of either with g_free(). */
Result *result_new(const NewResult *new_result, int64_t id);
Result *results_insert_row(Db *db, const NewResult *new_result);
/* The result of the instance's newest attempt during which an input changed, if that is newer than the result
 * `after_result_id`; or NULL. */
const Result *results_find_invalidated(Db *db, const char *workflow, const char *path,
                                       int64_t after_result_id, Arena *arena);
/* The id of the newest reusable result with `key` after `after_result_id` that is not from `run_id`; or 0. */
int64_t results_find_newest_of_other_run(Db *db, const Digest *key, int64_t after_result_id, int64_t run_id);
/* Marks every result with `key` as not reusable. */
void results_invalidate_key(Db *db, const Digest *key, const char *reason);

char *results_get_action(Db *db, int64_t id);
char *results_get_uncacheable_reason(Db *db, int64_t id);

/* Calls `callback` with each instance's latest result, which is in `arena`. It must not use the index. */
typedef void LatestResultCallback(const char *path, const Result *result, void *user_data);
void results_load_latest(Db *db, const char *workflow, Arena *arena, LatestResultCallback *callback,
                         void *user_data);

/* The paths from `first` up to `end`, in byte order. `end` is not included, and may be NULL for no bound. */
typedef struct {
    const char *first, *end;
} PathRange;

void results_load_latest_range(Db *db, const char *workflow, PathRange range, Arena *arena,
                               LatestResultCallback *callback, void *user_data);
bool results_has_latest(Db *db, const char *workflow, const char *path);

/* An instance, as of one run. */
typedef struct {
    const char *workflow, *path;
    int64_t run_id;
} InstanceRef;

/* Makes `result` the latest of `instance`. `previous_result` is the one that it replaces, or NULL. */
void results_set_latest(Db *db, const InstanceRef *instance, const Result *previous_result,
                        const Result *result, bool is_published);
/* Marks `instance` as having no current result. Its row is retained to explain the rerun, unless
 * `is_deleted`. */
void results_unset_latest(Db *db, const InstanceRef *instance, bool is_deleted);
