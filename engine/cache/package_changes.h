/* package_changes.h: describes changed dependencies as upgrades of the packages that they belong to. Not
 * thread-safe. */
#pragma once

#include "engine/cache/dependency_validator.h"

typedef struct PackageChanges PackageChanges;

PackageChanges *package_changes_new(const Project *project);
void package_changes_free(PackageChanges *package_changes); /* accepts NULL */

/* `changes` is from dependency_validator_get_changes(), for a set of `result`, or of a remote entry that has
 * `remote_packages`. Returns, for each, a text such as "numpy 1.26.4 -> 2.1.0", or NULL. The return value is
 * NULL if all are, and is valid until the next call.
 */
const char *const *package_changes_describe(PackageChanges *package_changes, int64_t result,
                                            const char *remote_packages, GArray *changes);
