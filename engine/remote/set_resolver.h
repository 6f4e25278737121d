/* set_resolver.h: makes the dependency sets of remote entries available to a run's validator. Each is
 * downloaded once. Thread-safe. */
#pragma once

#include "engine/cache/dependency_validator.h"
#include "engine/cache/shared_result.h"
#include "engine/remote/remote_cache.h"

/* Which differences between two machines do not prevent a hit. */
typedef enum {
    WAIVE_NOTHING,
    WAIVE_BASE_SYSTEM, /* the C library and the shell, for a task whose `environment` pins its software */
    WAIVE_SOFTWARE,
    WAIVER_COUNT,
} Waiver;

typedef struct {
    GBytes *entries;     /* with this machine's paths, and its values where a difference is waived; or NULL */
    int64_t id;          /* transient, or 0 for an empty set */
    char *waived_change; /* describes the first waived difference; or NULL */
} ResolvedSet;

typedef struct SetResolver SetResolver;

SetResolver *set_resolver_new(RemoteCache *remote, const Project *project, DependencyValidator *validator);
void set_resolver_free(SetResolver *resolver);

/* `index` is PROJECT_SET or SYSTEM_SET. The resolver owns the returned set. */
const ResolvedSet *set_resolver_resolve(SetResolver *resolver, const SharedResult *shared, size_t index,
                                        Waiver waiver, GError **err);
