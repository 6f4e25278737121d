/* profile_import.h: imports the files that initialize a profile: example documents, bookmarks, browser
 * history and exported agents. */
#pragma once

#include "tasks/filtering/documents/crawl.h"
#include "tasks/filtering/profile/history.h"

/* Appends new documents to `fetch_result`, and new exported agents to `agents`. Skips examples that `history`
 * contains. */
bool profile_import_directory(const char *directory, const History *history, const Crawler *crawler,
                              FetchResult *fetch_result, json_t *agents, GError **err);
