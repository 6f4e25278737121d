/* store_migration.h: release 0.2.0 made every blob readable by all. This restricts such a store, once. */
#pragma once

#include "engine/cache/project.h"

/* Gives each blob the readers of the published file or workflow file that it is a copy of, and leaves any
 * other to its owner. It deletes nothing, and does nothing for a user who may not change the project. */
bool migrate_store_permissions(const Project *project, GError **err);
