/* job_status.h: the worker's messages: its capacity, and the status and result of an attempt. */
#pragma once

#include "executor/job.h"
#include "executor/remote/protocol/protocol.h"
#include "executor/remote/protocol/snapshot.h"

/* Each GBytes is a list of entries (entries.h), or NULL. */
typedef struct {
    JobResult *job_result;
    GBytes *changes;         /* the task's changes to the project's files */
    GBytes *missing_paths;   /* paths outside the project that a failed task did not find */
    GBytes *partial_outputs; /* one entry: the directory of a failed task's partial outputs */
    char *home;              /* the worker's real $HOME; NULL if the task uses that path literally */
} RemoteResult;

void remote_result_write(GString *json, const RemoteResult *remote_result);
/* Appends to `contents` each file and directory that `remote_result` refers to. */
void remote_result_list_contents(const RemoteResult *remote_result, GArray *contents);
void remote_result_clear(RemoteResult *remote_result);

/* Appends the field "snapshot". */
void snapshot_write(GString *json, const Snapshot *snapshot);

typedef struct {
    GArray *missing; /* Digests of the blobs that the attempt waits for */
    GBytes *queries;
    uint32_t round;
    GBytes *logs[2];
    Snapshot snapshot;    /* a newer one than the poll named */
    char *snapshot_error; /* why the worker could not take one, or NULL */
    bool is_stopping;     /* the worker starts no more attempts */
    RemoteResult
        remote_result; /* its `job_result` is NULL until the attempt has finished and its logs are sent */
} JobStatus;

/* The outputs must be those of `action`. Clear `job_status` whatever this returns. */
bool job_status_read(const json_t *message, const Action *action, JobStatus *job_status, GError **err);
void job_status_clear(JobStatus *job_status);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(JobStatus, job_status_clear)

typedef struct {
    Resources total;
    uint64_t store_size; /* the store's size limit, in bytes */
    const char *host, *version, *builtins_version;
    bool is_stopping; /* as in JobStatus; not written by worker_capacity_write() */
} WorkerCapacity;

void worker_capacity_write(GString *json, const WorkerCapacity *capacity);
/* The strings are borrowed from `message`. */
bool worker_capacity_read(const json_t *message, WorkerCapacity *capacity, GError **err);
