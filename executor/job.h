/* job.h: one attempt at an action, and its result. */
#pragma once

#include "executor/action.h"

typedef struct {
    uint32_t cpus, gpus;
    uint64_t memory; /* bytes */
} Resources;

/* The memory that each retry needs, in bytes. The last size applies to all further retries. */
typedef struct {
    const uint64_t *sizes;
    uint32_t count;
} RetryMemory;

#define DEFAULT_GRACE_SECONDS 30.0

/* The directory that replaces the project root on a worker. */
typedef struct {
    const char *root;
    /* Optional: called before the task accesses a normalized path. The flags are AccessFlags
     * (access_record.h). */
    void (*prepare_access)(void *user, const char *path, unsigned access_flags);
    void *user;
    const struct EnvironmentSupplier *environment_supplier; /* optional; see environment/build.h */
} ExecRoot;

/* Told of each path that a traced task is about to write, and again whenever the task accesses that path in a
 * new way. `access_flags` are the AccessFlags of all its accesses so far. */
typedef struct {
    void (*on_access)(void *user, const char *path, unsigned access_flags); /* optional */
    void *user;
} WriteObserver;

typedef struct {
    const Action *action;
    Digest key;
    Resources needs;
    uint32_t thread_count;   /* passed to the task; at least `needs.cpus` */
    double timeout_seconds;  /* 0 for no limit */
    double grace_seconds;    /* from SIGTERM to SIGKILL */
    KeyValueList passed_env; /* values of the caller's variables, whose digests are in the action */
    KeyValueList secrets;    /* environment variables whose values are masked in the logs */
    KeyValueList
        workflow_secrets; /* those of all tasks; masked in the logs, never given to the task or a worker */
    bool should_trace;    /* if false, the untraced fallback is used */
    bool should_publish;  /* the outputs are required as files, as well as in the store */
    bool runs_commands;   /* false for a built-in that reads nothing but its inputs */
    bool must_restart;    /* if true, do not reattach to a detached attempt */
    WriteObserver write_observer;
    const ExecRoot *exec_root; /* NULL for the project root */
    const char *workflow_path; /* excluded from the untraced fallback's dependencies */
    /* Output goes to PREFIX.out and PREFIX.err, created on first write. A failed attempt's files go to
     * PREFIX.files. */
    const char *log_prefix;
    const struct CheckpointOptions *checkpoint; /* see checkpoint.h; NULL for no checkpoint directory */
} Job;

/* Returns the path of the stdout or stderr log for a Job's `log_prefix`. */
static inline char *job_format_log_path(const char *log_prefix, bool is_stderr)
{
    return g_strconcat(log_prefix, is_stderr ? ".err" : ".out", NULL);
}

typedef enum {
    JOB_DONE,
    JOB_FAILED,
    JOB_CANCELLED,
    JOB_LOST, /* an executor failure, not a task failure, so the job is retried */
} JobResultStatus;

/* The tags of Outcome.side_outputs. These values are stored, so they never change. */
enum {
    SIDE_OUTPUT_CREATED = 'c',  /* the path did not exist before the attempt */
    SIDE_OUTPUT_REPLACED = 'r', /* it existed, and was truncated, renamed over or removed */
    SIDE_OUTPUT_UPDATED = 'u',  /* it existed, and was appended to or opened for writing in place */
};

typedef struct {
    JobResultStatus status;
    int exit_code; /* 128 plus the number of a fatal signal; -1 if the task never started */
    char *message; /* the cause, unless `status` is JOB_DONE */
    /* A file that another process modified after the job was built. If set, the result must not be cached. */
    char *modified_input;
    char *uncacheable_reason; /* why the result cannot be reused, or NULL */
    bool task_modified_input; /* the task itself changed one of its declared inputs */
    bool is_untraced;         /* tracing was unavailable */
    bool changed_project;     /* the task may have written to the project's files */
    bool is_machine_failure;  /* such as a full disk; another machine may succeed */
    bool was_preempted;       /* with JOB_LOST: the worker was told to stop, and did not crash */
    bool has_new_checkpoint;  /* a worker delivered a snapshot of the checkpoint during the attempt */
    bool wrote_stdout, wrote_stderr;
    GPtrArray *overwritten_paths; /* non-hidden project files that the task replaced; or NULL */

    GBytes *outputs;        /* entries (entries.h) in the order of the action's outputs, all in the store */
    char *output_directory; /* the outputs with backdated mtimes, to move or remove; or NULL */
    /* Traced dependency sets: on the project's files, and on the system, which many tasks share. */
    GBytes *project_deps, *system_deps;
    /* Entries, tagged SIDE_OUTPUT_*, for each project path that the attempt wrote without declaring it,
     * whatever its status; or NULL. Only `content.kind` is set: the type after the attempt. */
    GBytes *side_outputs;
    /* Entries DIRECTORY/NAME (NAME in the project directory) for the names in each DEPENDENCY_LISTING of
     * `project_deps`; or NULL. Only `path` is set. */
    GBytes *listed_paths;
    /* Entries for all modified inputs, the first of which is `modified_input`; or NULL. Only `path` is
     * set. */
    GBytes *modified_inputs;
    /* With `modified_input`: every read of those paths provably returned the contents that the action and the
     * dependency sets record. */
    bool read_only_old_contents;

    char *packages;        /* those that the task read, as in package_list.h; or NULL */
    char *executor, *host; /* NULL for "local" and this machine */
    int slot;
    double start_time, seconds, cpu_seconds;
    uint64_t peak_memory;
} JobResult;

JobResult *job_result_new(void);
void job_result_free(JobResult *job_result);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JobResult, job_result_free)

/* Below one second, rerunning after a power failure is cheaper than syncing every result. */
static inline bool job_result_should_sync(const JobResult *job_result)
{
    return job_result->seconds >= 1;
}

/* Sets `status` and the message, unless a failure is already recorded. Returns false. */
bool job_result_set_failure(JobResult *job_result, JobResultStatus status, const char *format, ...)
    G_GNUC_PRINTF(3, 4);
/* Records `error` as JOB_FAILED. ERROR_SYSTEM counts as a machine failure. Returns false. */
bool job_result_set_error(JobResult *job_result, const GError *error);
