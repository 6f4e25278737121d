/* source_migration.h: format 1 copied files from private directories into an index that others can read. */
#pragma once

#include "engine/cache/project.h"

/* Restricts those copies to the owner of the index, once, and deletes none. Does nothing unless the caller is
 * that owner or root and can write to the index without waiting; a later call then tries again. */
bool migrate_source_archive(Project *project, GError **err);
