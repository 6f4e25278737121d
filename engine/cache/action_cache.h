/* action_cache.h: finds, inserts and invalidates results, and gives each attempt the side outputs of its
 * upstream results. It does not publish. Safe to use from any thread. */
#pragma once

#include "engine/cache/dependency_validator.h"
#include "engine/cache/results.h"
#include "engine/cache/shared_result.h"
#include "engine/cache/write_journal.h"
#include "engine/workflow/graph.h"

typedef struct ActionCache ActionCache;

typedef struct {
    Project *project;
    const Graph *graph;
    const Result *const *results; /* by instance; the caller sets each before it looks up a dependant */
    DependencyValidator *validator;
    int64_t run_id; /* with 0, as in a dry run, a lookup changes neither the index nor the project */
} ActionCacheOptions;

ActionCache *action_cache_new(const ActionCacheOptions *options);
void action_cache_free(ActionCache *cache); /* accepts NULL */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ActionCache, action_cache_free)

/* Dependency sets that matched the disk, for a caller that looks up many instances at once. Initialize it to
 * zero. */
typedef struct {
    int64_t ids[2];
} SatisfiedSets;

typedef struct {
    uint32_t instance;
    const Digest *key;
    const Result *latest; /* tried first; or NULL */
    bool is_latest_only;
    Arena *arena; /* for results other than `latest` */
    SatisfiedSets *satisfied_sets;
    /* Called for a result whose dependencies are satisfied. Returns false if its outputs are missing. */
    bool (*use_result)(const Result *result, void *user_data);
    void *user_data;
    char **changed_path;    /* optional: set along with `reason`, to the first changed file if there is one */
    unsigned *change_count; /* optional: likewise, to the number of changes */
    /* Optional: `latest` stands for this entry, and is validated without changing the project. */
    const SharedResult *remote_entry;
} CacheLookup;

/* Returns NULL on a miss. If any result has `lookup->key`, `*reason` then lists the changed dependencies of
 * the closest match. */
const Result *action_cache_lookup(ActionCache *cache, const CacheLookup *lookup, char **reason);

/* Call it before hashing the declared input `path` (a file, directory or glob). Returns true and sets
 * `*content` if `path` is a file that an upstream result wrote as a side output. */
bool action_cache_resolve_input(ActionCache *cache, uint32_t instance, const char *path, FileDigest *content);
bool action_cache_has_side_output(ActionCache *cache, const char *path);
/* True if an attempt of the task of `instance` created the normalized `path`, and no task has removed it. */
bool action_cache_is_task_output(ActionCache *cache, uint32_t instance, const char *path);

/* True if attempts of the two instances must not run at the same time, as they share a side output. */
bool action_cache_has_conflict(ActionCache *cache, uint32_t instance, uint32_t other_instance);

/* Restores every side output of the instance's upstream results, except the state of loggers. Returns false
 * if one stays outdated, as each does in a dry run. */
bool action_cache_restore_upstream(ActionCache *cache, uint32_t instance);

/* The state of the cache when an attempt started. */
typedef struct {
    int64_t first_concurrent_write_id;
    unsigned start_number;
    bool has_concurrent_attempts;
    AttemptWrites *writes; /* freed by action_cache_complete_attempt() */
} AttemptSnapshot;

typedef enum {
    ATTEMPT_MAY_START,
    ATTEMPT_MUST_WAIT,          /* until a running attempt has completed */
    ATTEMPT_NEEDS_ANOTHER_PASS, /* the error names a side output that its writer has to write again */
    ATTEMPT_CANNOT_START,
} AttemptStartStatus;

/* Restores the side outputs that the instance is known to read. After ATTEMPT_MAY_START, the caller must call
 * action_cache_complete_attempt(). */
AttemptStartStatus action_cache_start_attempt(ActionCache *cache, uint32_t instance,
                                              AttemptSnapshot *snapshot, GError **err);

typedef struct {
    uint32_t instance;
    int64_t attempt_id;
    AttemptSnapshot snapshot;
    const Action *action;
    bool is_retry; /* an earlier attempt found an outdated side output */
} CompletedAttempt;

/* Records the attempt's side outputs, and clears `outcome->disturbed` if only shared log files changed.
 * Returns NULL, or the path of a side output that was outdated when the attempt used it; the attempt must
 * then be repeated. */
char *action_cache_complete_attempt(ActionCache *cache, const CompletedAttempt *attempt,
                                    JobResult *job_result);

/* Stores `job_result`'s outputs, dependencies and duration with the other fields of `result`. Free the
 * returned result with g_free(). */
Result *action_cache_insert(ActionCache *cache, uint32_t instance, NewResult result,
                            const JobResult *job_result);
/* Registers a current `result` of `instance` that came from neither a lookup nor an insert. */
void action_cache_register_result(ActionCache *cache, uint32_t instance, const Result *result);
/* No result with `key` is used again, by any workflow. */
void action_cache_invalidate(ActionCache *cache, const Digest *key, const char *reason);

/* Moves the messages for the user to `notices`. Returns true if project files were restored since the last
 * call. */
bool action_cache_drain_changes(ActionCache *cache, GPtrArray *notices);
/* True if a result of this run lacks a side output that another task needs. Its lookup misses from now on. */
bool action_cache_needs_another_pass(ActionCache *cache);
void action_cache_request_another_pass(ActionCache *cache);
/* True if a concurrent run of another workflow wrote a file that this run writes or reads as a side output.
 */
bool action_cache_has_conflict_with_other_run(ActionCache *cache);
/* The newest result when the cache was created. */
int64_t action_cache_get_initial_result_id(const ActionCache *cache);
