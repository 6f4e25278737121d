/* side_outputs.h: the side outputs of one run, as each instance must see them. Private to the action cache,
 * whose lock protects all of it. */
#pragma once

#include "engine/cache/dependency_validator.h"
#include "engine/cache/results.h"
#include "engine/cache/shared_result.h"
#include "engine/workflow/graph.h"
#include "executor/ignore.h"
#include "executor/trace/dependencies.h"
#include "executor/trace/logger_paths.h"

typedef struct {
    Project *project;
    const Graph *graph;
    const Result *const *results; /* by instance */
    DependencyValidator *validator;
    SideOutputIndex *index;
    WriteJournal *journal;            /* NULL in a dry run */
    GHashTable *conflicted_instances; /* 1 + instance to a path that it read while another run wrote it */
    int64_t run_id;
    double start_time;
    unsigned running_count;
    bool *is_writer, *has_upstream_writer; /* by task */
    bool *is_serialized;                   /* by task: its attempts share a path with other instances */
    bool *has_edit_backups;                /* by task: back_up_edited_side_outputs() has succeeded */
    GHashTable *instance_numbers;          /* instance path to 1 + instance; NULL until needed */
    GHashTable *pending_restores; /* 1 + instance to the set of SidePath that its last attempt saw outdated */
    GPtrArray *notices;
    bool changed_project, needs_another_pass, has_conflict_with_other_run;
} SideOutputs;

/* One instance, with the result or attempt that is being validated. */
typedef struct {
    SideOutputs *side_outputs;
    uint32_t instance;
    const SideWriter *own_writer; /* or NULL */
    int64_t project_dependencies;
    bool had_concurrent_attempts;
    const AttemptWrites *attempt_writes; /* of an attempt that is being completed; or NULL */
    /* These are computed when first needed. */
    GHashTable *upstream_writers;    /* SideWriter to 1 + instance */
    GHashTable *upstream_instances;  /* a set of 1 + instance */
    uint32_t last_unrecorded_writer; /* 1 + the last upstream instance whose writes may be unknown, or 0 */
    GHashTable *written_directories; /* every directory above a path that `own_writer` wrote */
    GHashTable *listed_entries;      /* directory to a table from path to kind */
    GBytes *listing;
} InstanceView;

static inline const Task *view_get_task(const InstanceView *view)
{
    return graph_get_task(view->side_outputs->graph, view->instance);
}

static inline bool is_typed_listing(char tag)
{
    return tag == DEPENDENCY_TYPED_LISTING;
}

/* instance_view.c */
void view_clear(InstanceView *view);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(InstanceView, view_clear)
GHashTable *view_get_upstream_writers(InstanceView *view);
bool view_is_upstream(InstanceView *view, const SideWriter *writer);
bool view_is_own_task(const InstanceView *view, const SideWriter *writer);
bool view_has_write_under(InstanceView *view, const char *directory);
/* The instance of this graph that `writer` was an attempt of, or NONE. */
uint32_t side_outputs_find_instance(SideOutputs *side_outputs, const SideWriter *writer);

typedef struct {
    const SideWrite *write; /* NULL if the file on disk is authoritative */
    bool is_unique;         /* no other instance of the writer's task is upstream and wrote the path */
} ExpectedWrite;

/* The write of the nearest upstream instance's current result. */
ExpectedWrite view_find_upstream_write(InstanceView *view, const SidePath *path);
/* The write whose bytes the instance must read. */
ExpectedWrite view_find_expected_write(InstanceView *view, const SidePath *path);
/* True if `write` is one step of a file that the instances of its task extend in turn. */
bool is_accumulated_write(const SidePath *path, const SideWrite *write);
/* True if upstream instances extended `path` in turn, and it has been deleted since. */
bool view_is_accumulated_file_missing(InstanceView *view, const SidePath *path);
/* True for a file that only a superseded result of an upstream task wrote. */
bool view_is_obsolete_file(InstanceView *view, const SidePath *path);
/* True if the upstream results that wrote `path` are those that were current when `own_writer` ran. */
bool view_has_same_upstream_writes(InstanceView *view, const SidePath *path);

/* shared_state.c: changes that do not invalidate a result, because its own task made them. */
/* False for the user's own file. */
bool is_created_by_task(const SidePath *path);
bool is_own_entry(const InstanceView *view, const SidePath *path);
/* True if an earlier attempt of the instance left `path`, and this one wrote nothing: it is no logger. */
bool is_resume_marker(const InstanceView *view, const SidePath *path);
bool is_changed_by_running_attempt(const InstanceView *view, const char *path);
/* For a listing whose names differ by `path`. */
bool is_shared_entry(InstanceView *view, const char *path);
/* For any other dependency that differs from the disk. */
bool is_shared_state_change(InstanceView *view, const Entry *dependency);
/* For a path that changed while the attempt ran. */
bool is_concurrent_log_write(InstanceView *view, const char *path);

/* side_output_validation.c */
/* False if `dependency` is outdated. `side_paths` receives each SidePath that is not as expected on disk, or
 * was not when the attempt read it. */
bool validate_dependency(InstanceView *view, const Entry *dependency, bool matches_disk,
                         GHashTable *side_paths);
/* NULL, or why `own_writer` must run again for the sake of a task that reads its side outputs. */
char *validate_side_outputs(InstanceView *view, int64_t result);

/* side_output_recording.c */
/* `first_concurrent_write_id` is the id that the next write had when the attempt started. Returns NULL if
 * there is nothing to record. */
const SideWriter *record_side_outputs(InstanceView *view, int64_t attempt, const JobResult *job_result,
                                      GHashTable *contents, int64_t first_concurrent_write_id);
/* Stores the files. Returns a table from path to FileDigest. It needs no lock. */
GHashTable *store_side_outputs(const Project *project, const Task *task, const Action *action,
                               const JobResult *job_result);
void record_side_read(InstanceView *view, SidePath *path);
/* Sets `is_serialized` for the tasks that use `path`, if instances would overwrite each other's version. */
void detect_contention(SideOutputs *side_outputs, const SidePath *path);

/* result_sharing.c */
/* Returns the writer of the result itself, or NULL. With an `attempt_id` of 0, all is transient. */
const SideWriter *add_shared_writers(SideOutputs *side_outputs, uint32_t instance, const SharedResult *shared,
                                     int64_t attempt_id);

/* side_output_restore.c */
typedef enum { RESTORE_DONE, RESTORE_MUST_WAIT, RESTORE_UNAVAILABLE, RESTORE_FAILED } RestoreStatus;
/* Restores `path` to the state that the instance expects. */
RestoreStatus restore_expected_state(InstanceView *view, SidePath *path, GError **err);
/* Restores the side outputs of `own_writer` that a superseded result has overwritten. */
void restore_overwritten_outputs(InstanceView *view);
/* Copies each edited side output of the task to PROJECT_EDITED, before an attempt can overwrite it. */
bool back_up_edited_side_outputs(InstanceView *view, GError **err);

/* other_runs.c: the side outputs that concurrent runs of other workflows write. */
/* Catches up with those runs, at least as far as `result_id`. */
void follow_other_runs(SideOutputs *side_outputs, int64_t result_id);
/* True if another run has replaced the file of an upstream writer, so that `content`, or for NULL the file on
 * disk, differs from what that wrote. */
bool is_overwritten_by_other_run(InstanceView *view, const SidePath *path, const FileDigest *content);
/* True for a path that programs coordinate their access to: a lock file, a journal, or the state of a logger.
 */
bool is_designed_for_sharing(const char *path);
/* Requests a pass that overlaps with no other run, and sets `err`. */
void report_conflict_with_other_run(SideOutputs *side_outputs, const char *path, GError **err);
