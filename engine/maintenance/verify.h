/* verify.h: checks that the index, the store and results/ are consistent, and repairs them. */
#pragma once

#include "engine/cache/project.h"

#include <jansson.h>

/* Takes `root` and not a Project, since the index may be corrupt. Acquires the lock and modifies files only
 * if `should_repair`. Returns {"ok", "blobs", "bytes", "results", "problems": [{"kind", "path", "detail",
 * "repair"}...]}, where "repair" describes the repair, or is null. */
json_t *verify_project(const char *root, bool should_repair, LockWaitCallback *on_lock_wait, GError **err);
