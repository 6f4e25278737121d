/* project_opener.h: locks a project, migrates older formats, and cleans up after a killed run. */
#pragma once

#include "engine/cache/project.h"

Project *project_open(const char *root, ProjectAccess mode, LockWaitCallback *on_wait, GError **err);
/* PROJECT_WRITE access that excludes only other writers of the workflow in `file`, whose interned name it
 * stores in `*workflow`. If a killed run has left publications, no other run starts until
 * publish_recover_uncommitted() or project_close(). */
Project *project_open_for_workflow(const char *root, const char *file, const char **workflow,
                                   LockWaitCallback *on_wait, GError **err);
