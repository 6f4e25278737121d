/* path_access.h: restricts the files that the server accesses. Symlinks must resolve to an allowed path. */
#pragma once

#include "engine/web/api.h"

/* Both return the canonical path, or NULL after setting the request's `error_status`. */
char *path_access_resolve_workflow(ApiRequest *request, const char *path,
                                   GError **err); /* may be a new file */
char *path_access_resolve_result(ApiRequest *request, const char *path, GError **err);

/* Opens a regular file, without blocking on a FIFO. Returns -1 on failure. */
int path_access_open_file(ApiRequest *request, const char *real_path, off_t *size, GError **err);
/* Reads a workflow file in the project, or the file passed to `xpflow serve`. */
GBytes *path_access_read_workflow(ApiRequest *request, const char *path, GError **err);
