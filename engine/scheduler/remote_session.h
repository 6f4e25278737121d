/* remote_session.h: a run's use of the remote cache, apart from its lookups (remote_lookup.h). Thread-safe.
 */
#pragma once

#include "engine/remote/push_policy.h"
#include "engine/remote/set_resolver.h"
#include "engine/scheduler/blocking_pool.h"
#include "engine/scheduler/run_context.h"

struct RemoteSession {
    RemoteCache *remote;
    const RemoteCacheOptions *options;
    RemoteCache *own_remote; /* `remote` if the run's options had none */
    SetResolver *sets;
    PushPolicy *push_policy; /* NULL unless the run pushes, like the next */
    BlockingPool *pushes;
    atomic_bool has_deferred_results;
};

/* `remote` may be NULL. */
RemoteSession *remote_session_new(RunContext *context, RemoteCache *remote);
void remote_session_free(RemoteSession *session);

/* Records `error`. The first is shown as a notice, unless the command itself fails with it. */
void report_remote_error(const RunContext *context, RemoteAccess access, const GError *error);

/* Pushes in the background. With `is_forced`, the result replaces those that the remote cache has. */
void queue_push(const RunContext *context, uint32_t instance, bool is_forced);

/* True for a remote hit whose outputs can still be downloaded when a task needs them. */
bool accept_deferred_result(const RunContext *context, const Result *result);
/* Downloads `content`, an output of `result`, unless the store has it. On failure, the next pass no longer
 * relies on `result`. */
bool fetch_result_content(const RunContext *context, const Result *result, const FileDigest *content,
                          GError **err);
