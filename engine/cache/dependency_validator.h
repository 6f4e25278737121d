/* dependency_validator.h: stores dependency sets and validates them. Thread-safe. Each dependency is
 * evaluated once for all results, until dependency_validator_clear_cache(). */
#pragma once

#include "engine/cache/project.h"

typedef struct DependencyValidator DependencyValidator;

DependencyValidator *dependency_validator_new(Project *project);
void dependency_validator_free(DependencyValidator *validator);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DependencyValidator, dependency_validator_free)

/* The id of the set, which equal sets share; 0 for an empty one. */
int64_t dependency_validator_store_set(DependencyValidator *validator, GBytes *set);
GBytes *load_dependency_set(Db *db, int64_t id); /* NULL if there is none */
/* The same as it is stored (portable_paths.h), with its digest. */
GBytes *load_portable_dependency_set(Db *db, int64_t id, Digest *digest);
/* An id for `set` that only this validator knows. */
int64_t dependency_validator_add_transient_set(DependencyValidator *validator, GBytes *set);
/* load_dependency_set() for an id that may be transient. */
GBytes *dependency_validator_load_set(DependencyValidator *validator, int64_t id);

typedef struct {
    Entry recorded;
    FileDigest current;
} DependencyChange;

/* A DependencyChange for each entry of the set that is not satisfied; NULL if the set is missing. The caller
 * releases the array, whose paths are owned by `validator`. */
GArray *dependency_validator_get_changes(DependencyValidator *validator, int64_t id);
/* The same with an Entry for each dependency that is_project_dependency() accepts. Never NULL. */
GArray *dependency_validator_get_project_entries(DependencyValidator *validator, int64_t id);
bool is_project_dependency(const Entry *dependency);

/* Sets `*content` to the digest of the file or directory at `path`. */
bool dependency_validator_hash_path(DependencyValidator *validator, const char *path, FileDigest *content,
                                    GError **err);

/* Call it when files may have changed. */
void dependency_validator_clear_cache(DependencyValidator *validator);
