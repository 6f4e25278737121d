/* source_archive.h: copies of source files in the index, by digest, and the digests of files with secrets. */
#pragma once

#include "engine/cache/project.h"

/* Every reader of the index can read the copy; see source_archive_can_store_path(). */
Digest source_archive_store_bytes(Db *db, const void *data, size_t size);
bool source_archive_contains(Db *db, const Digest *digest);
GBytes *source_archive_read_bytes(Db *db, const Digest *digest); /* NULL if it is missing or corrupt */

/* True if every user who can read the index can also read the file or directory at `path`. */
bool source_archive_can_store_path(const Project *project, const char *path);
/* Makes the index unreadable to users who cannot read the file at `path`, if this user owns the index. A
 * group that can write to the index keeps its access. */
void source_archive_restrict_index(const Project *project, const char *path);
/* Moves a copy, if there is one, from the index to a blob in the store that only its owner can read. */
bool source_archive_restrict_copy(Project *project, const Digest *digest, GError **err);

/* Records that the file contains the value of a secret. `masked_text` is its masked contents, or NULL. */
void source_archive_mark_secret(Db *db, const Digest *digest, const char *masked_text);
bool source_archive_is_secret(Db *db, const Digest *digest);
char *source_archive_read_masked_text(Db *db, const Digest *digest); /* NULL if none was recorded */
