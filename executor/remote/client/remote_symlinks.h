/* remote_symlinks.h: the project's symlinks that a task created on a worker and that may resolve outside the
 * project. Their targets are never sent, or a worker could read any local file by linking to it. */
#pragma once

#include "support/error.h"

/* Call it before creating the symlink at the project path `path`. */
bool remote_symlink_record(const char *root, const char *path, const char *target, GError **err);
bool remote_symlink_is_recorded(const char *root, const char *path, const char *target);
/* True if resolving `path` follows a recorded symlink. */
bool remote_symlink_is_traversed(const char *root, const char *path);
