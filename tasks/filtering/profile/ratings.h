/* ratings.h: the files in which a reader gives feedback. They are only ever read, never moved or changed. */
#pragma once

#include "tasks/filtering/documents/document.h"
#include "tasks/filtering/profile/history.h"

/* Returns the name prefix of the files that a reader's digest page saves. */
char *ratings_format_file_prefix(const EventLog *event_log);

/* Appends to `rows` the new feedback from the files in `directory` whose names start with `prefix`, oldest
 * file first. A missing directory is treated as empty. A row for an item that was never shown adds an error
 * to `fetch_result`. */
bool ratings_collect_rows(const char *directory, const char *prefix, const History *history, json_t *rows,
                          FetchResult *fetch_result, GError **err);

/* Returns a CSV template of the items in `digest`, for manual rating. */
char *ratings_format_template(const json_t *digest);
