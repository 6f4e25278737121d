/* job_request.h: the coordinator's messages about an attempt: the job request, and then poll requests. */
#pragma once

#include "executor/job.h"
#include "executor/remote/protocol/protocol.h"
#include "support/arena.h"

typedef struct {
    const char *project; /* the same for every run in one directory */
    const char *session; /* one run */
    uint32_t generation; /* a higher value invalidates the session's cached query responses */
} CoordinatorId;

typedef struct {
    Job job; /* `log_prefix` and `exec_root` are unset */
    Action action;
    CoordinatorId coordinator_id;
    GBytes *input_metadata;      /* responses to QUERY_DIGEST for some of the inputs; or NULL */
    const char *checkpoint_id;   /* see Checkpoint; or NULL */
    GBytes *checkpoint_manifest; /* of the files that the attempt starts from (snapshot.h); or NULL */
    json_t *json;                /* owns the strings */
    Arena arena;
} JobRequest;

/* Appends the fields of a job request. Returns false if a string in `job` is not UTF-8. */
bool job_request_write(GString *json, const Job *job, const CoordinatorId *coordinator_id, GError **err);
JobRequest *job_request_read(json_t *message, GError **err);
/* From the body of Xperimentor's POST /run. */
JobRequest *job_request_read_xperimentor(json_t *message, GError **err);
void job_request_free(JobRequest *job_request); /* accepts NULL */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JobRequest, job_request_free)

typedef struct {
    double wait_seconds;     /* long-poll timeout */
    uint64_t log_offsets[2]; /* bytes of stdout and stderr received so far */
    uint32_t round;          /* of the queries that `responses` belongs to */
    GBytes *responses;
    bool should_cancel;        /* terminate the task, but retain its result until it is fetched */
    const char *checkpoint_id; /* borrowed; NULL unless the action has a checkpoint */
    uint32_t snapshot_number;  /* of the last snapshot received */
} PollRequest;

void poll_request_write(GString *json, const PollRequest *poll_request);
bool poll_request_read(const json_t *message, PollRequest *poll_request, GError **err);
void poll_request_clear(PollRequest *poll_request);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PollRequest, poll_request_clear)
