/* package_kinds.h: how each package manager records what it has installed. */
#pragma once

#include "executor/packages/owner_table.h"

typedef struct {
    const char *name;
    /* Relative to a database's root. It exists only there, and changes with each installation. */
    const char *marker;
    /* Optional: a test of the root's path, which saves looking for `marker`. */
    bool (*can_be_root)(const char *directory);
    OwnerTableLoader *load;
    /* `path` is relative to the root. */
    const InstalledPackage *(*find_package)(OwnerTable *table, const char *path);
} PackageKind;

/* NULL-terminated. Of the databases that have a file, the one with the deepest root names its package. */
extern const PackageKind *const package_kinds[];
