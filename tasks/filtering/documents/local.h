/* local.h: reads documents from local files and directories. */
#pragma once

#include "tasks/filtering/documents/document.h"

enum { MAX_LOCAL_FILE_BYTES = 64 << 20 };

/* Lists the files under `directory` recursively, in order. Skips hidden entries and symlinks to directories.
 */
GPtrArray *local_list_files(const char *directory, FetchResult *fetch_result);
/* Reads the file `path`, or the text, HTML and feed files under the directory `path`. */
void local_read_path(const char *path, FetchResult *fetch_result);
/* Like local_read_path(), for a file whose `text` is already in memory. */
void local_read_text(const char *path, const char *text, FetchResult *fetch_result);
