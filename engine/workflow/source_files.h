/* source_files.h: the files other than its own that a workflow is read from: includes, params files, tables
 * and config inputs. A run records them, so that its workflow can be read again later. Thread-safe. */
#pragma once

#include "support/error.h"

typedef struct SourceFiles SourceFiles;

/* If `is_recorded`, only the files given to source_files_add() exist. Otherwise files are read from disk. */
SourceFiles *source_files_new(bool is_recorded);
void source_files_free(SourceFiles *files);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SourceFiles, source_files_free)

/* `name` is where a copy of the project needs the file, and `path` is where it was found. Replaces an earlier
 * file of that name. */
void source_files_add(SourceFiles *files, const char *name, const char *path, GBytes *contents);
bool source_files_contains(SourceFiles *files, const char *name, const char *path);
/* Reads and adds the file, once. The text ends in a NUL, and lives as long as `files`. */
const char *source_files_read(SourceFiles *files, const char *name, const char *path, size_t *size,
                              GError **err);

typedef bool SourceFileCallback(void *user, const char *name, const char *path, GBytes *contents);
/* Visits the files that were added since `*version`, which starts at 0 and is updated. Stops and returns
 * false if `callback` does. */
bool source_files_visit_new(SourceFiles *files, unsigned *version, SourceFileCallback *callback, void *user);
/* True if a file on disk no longer has the contents that were read. */
bool source_files_have_changed(SourceFiles *files);
