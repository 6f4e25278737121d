/* failure_cache.h: the failed attempts of trials. Like a result, a failure stands for as long as its action
 * and everything that it read stay the same. */
#pragma once

#include "engine/cache/action_cache.h"

/* `key` is the action's. The attempt's row supplies the dependencies and the message. */
void failure_cache_insert(Db *db, const Digest *key, const InstanceConfig *config, int64_t attempt);
/* Returns the message of a failure that still stands, or NULL. */
char *failure_cache_lookup(ActionCache *cache, Db *db, uint32_t instance, const Digest *key,
                           const InstanceConfig *config);
/* The attempts of the newest failure of each instance of `workflow`, as int64_t. */
GArray *failure_cache_list_current_attempts(Db *db, const char *workflow);
