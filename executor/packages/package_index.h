/* package_index.h: finds the installed Python, R, conda or Debian package that a file belongs to. Not
 * thread-safe. */
#pragma once

#include "executor/cas/entries.h"
#include "executor/packages/package_list.h"

typedef struct PackageIndex PackageIndex;

/* Reads nothing until the first lookup. Relative paths are resolved against `project_root`. Absolute ones are
 * looked up under `image_root`, unless that is NULL. */
PackageIndex *package_index_new(const char *project_root, const char *image_root);
void package_index_free(PackageIndex *index); /* accepts NULL */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PackageIndex, package_index_free)

const char *package_index_get_root(const PackageIndex *index);
/* Makes later lookups notice what has been installed since. It invalidates the packages returned so far. */
void package_index_refresh(PackageIndex *index);
/* `path` is free of symlinks. NULL if no package has it. */
const InstalledPackage *package_index_find(PackageIndex *index, const char *path);
/* Appends the package of each file of a dependency set to `packages`. */
void package_index_add_dependencies(PackageIndex *index, EntryReader set, GPtrArray *packages);
