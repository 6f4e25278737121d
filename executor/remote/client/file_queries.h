/* file_queries.h: responds to a worker's stat, digest and listing queries about the project's files. */
#pragma once

#include "executor/executor.h"

/* Both are lists of entries (QUERY_* in protocol.h). */
GBytes *file_queries_respond(const ExecutorContext *context, GBytes *queries);
/* Returns the kind that `path` has in a listing of its directory: CONTENT_OTHER for a symlink that a mirror
 * reproduces, and otherwise CONTENT_FILE or CONTENT_DIRECTORY. */
char file_queries_get_listed_kind(const char *root, const char *path);
/* Appends the field "input_metadata" to a job request, which saves the worker a round trip for the modes of
 * the project files among the inputs of `action`. */
void file_queries_write_input_metadata(const ExecutorContext *context, const Action *action, GString *json);
