/* publish_log.h: write-ahead log of publications. Files are written to results/ before the index commits
 * their rows, so without this log a kill in between would leave untracked files. */
#pragma once

#include "engine/cache/results.h"

#define PUBLISH_LOG_NAME "publishing"
#define PUBLISH_LOG_PATH STATE_DIRECTORY "/" PUBLISH_LOG_NAME

/* Each slot has its own log. */
char *publish_log_get_path(const Project *project, int slot);

/* The file is a list of entries: one with this tag for an instance's directory, then its outputs. */
enum { TAG_DIRECTORY = 'i' };

/* Call it before publishing. Thread-safe. */
bool publish_log_append_result(const Project *project, const char *directory, const Result *result,
                               GError **err);
/* Commits the index, and then deletes the log. */
bool publish_log_close(Project *project, GError **err);
