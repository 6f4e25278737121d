/* dependency_mapping.h: a worker's dependencies, restated for this machine so that any later run can validate
 * them. Those on the project stay as they are. Those on the worker's machine are evaluated again here, at the
 * corresponding paths: software may differ between the two machines, but data may not. */
#pragma once

#include "executor/trace/dependencies.h"

/* Reference-counted. */
typedef struct {
    GBytes *dependencies;
    char *differing_software; /* the first program or library that differs, or NULL */
    char *differing_data;     /* the first other path that differs, or NULL */
} MappedDependencies;

/* Paths under `remote_home`, unless that is NULL, correspond to those under this machine's $HOME. */
MappedDependencies *mapped_dependencies_new(const FileContext *local, GBytes *remote_set,
                                            const char *remote_home);
MappedDependencies *mapped_dependencies_ref(MappedDependencies *mapped);
void mapped_dependencies_unref(MappedDependencies *mapped);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MappedDependencies, mapped_dependencies_unref)

/* Returns the first external path in the list `entries` that exists on this machine, or NULL. */
char *find_existing_external_path(const FileContext *local, GBytes *entries);
