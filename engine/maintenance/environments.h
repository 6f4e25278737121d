/* environments.h: removes and verifies the environments that are built on this machine. */
#pragma once

#include "engine/maintenance/gc.h"

/* Removes those that no task has used within `options->max_age_seconds`, unless a task is using them or a
 * result that gc retains in `project` was produced in them.
 * Returns {"dry_run", "removed": [ENVIRONMENT...], "kept": [ENVIRONMENT...]}, each with "specification",
 * "directory" and "bytes". */
json_t *remove_unused_environments(const Project *project, const GcOptions *options, GError **err);

typedef void AlteredEnvironmentCallback(void *user, const char *specification, const char *path);
/* Checks every file of the environments that the project's results were produced in. With `should_repair`,
 * one that was altered is built again when a task next needs it. */
void verify_environments(const Project *project, bool should_repair, AlteredEnvironmentCallback *callback,
                         void *user);
