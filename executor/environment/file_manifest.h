/* file_manifest.h: the files of an installation as its build left them. A lookup reads a few pages of it, so
 * a task pays only for the files that it uses. */
#pragma once

#include "executor/cas/digest_cache.h"

typedef struct FileManifest FileManifest;

/* Records everything below `directory` in the file `path`. */
bool file_manifest_write(const char *directory, const char *path, GError **err);
/* NULL if the file is missing or malformed. */
FileManifest *file_manifest_open(const char *directory, const char *path);
void file_manifest_close(FileManifest *manifest); /* accepts NULL */

/* False if the absolute `path` was added, removed or modified. The names in a directory count only with
 * `is_listed`. */
bool file_manifest_matches_path(const FileManifest *manifest, DigestCache *digest_cache, const char *path,
                                bool is_listed);
/* Checks every file. Returns the first path that differs, or NULL. */
char *file_manifest_find_difference(const FileManifest *manifest, DigestCache *digest_cache);
