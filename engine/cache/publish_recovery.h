/* publish_recovery.h: undoes the publications that a killed run did not commit. */
#pragma once

#include "engine/cache/publish.h"

/* Unpublishes the outputs that are in the publish log but not in the index. The `directory` and
 * `previous_result` of `base_target` are unused. */
bool publish_recover_uncommitted(const PublishTarget *base_target, GError **err);
bool publish_has_abandoned_logs(const Project *project);
