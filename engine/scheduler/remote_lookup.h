/* remote_lookup.h: the remote tier of a cache lookup. It blocks on the network, and is safe from any thread.
 */
#pragma once

#include "engine/scheduler/remote_session.h"

typedef struct {
    const RunContext *context;
    const BuiltAction *built_action;
    CacheLookup local;      /* for the instance; its `use_result` publishes a result that has been imported */
    bool only_replacements; /* of a local result, by a forced push */
} RemoteLookup;

/* Imports a matching entry, and returns true once `use_result` has accepted it. On a miss, sets `*reason` and
 * `*local.changed_path` if an entry exists and does not match. */
bool remote_lookup_find_result(const RemoteLookup *lookup, char **reason);

/* True if fetch_action_inputs() has anything to download. */
bool has_remote_inputs(const RunContext *context, const BuiltAction *built_action);
/* Downloads the deferred outputs and the URLs that the action reads. Fails with ERROR_TRANSIENT if the
 * instance has to wait for another pass. */
bool fetch_action_inputs(const RunContext *context, const BuiltAction *built_action, GError **err);
