/* environment_set.h: the locked environments of a graph's instances. Each is resolved once. Thread-safe. */
#pragma once

#include "engine/cache/project.h"
#include "engine/provenance/run_recorder.h"
#include "executor/environment/environment.h"

typedef struct EnvironmentSet EnvironmentSet;

EnvironmentSet *environment_set_new(Project *project, const Workflow *workflow, LockMode mode);
void environment_set_free(EnvironmentSet *set); /* accepts NULL */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(EnvironmentSet, environment_set_free)

/* Call these two while no other thread uses the set. `recorder` gets each environment, also the earlier ones.
 */
void environment_set_attach_recorder(EnvironmentSet *set, RunRecorder *recorder);
void environment_set_replace_listener(EnvironmentSet *set, EnvironmentListener listener);
/* Locks the environments of the selected instances, so that no cache lookup has to wait for a solver. */
bool environment_set_lock_graph(EnvironmentSet *set, const Graph *graph, GError **err);
/* Sets `*environment`, to NULL if the instance has none. It lives as long as the set. */
bool environment_set_resolve(EnvironmentSet *set, const Graph *graph, uint32_t instance,
                             const Environment **environment, GError **err);

/* A task that it follows may write the specification or the image, so it is resolved only after that task. */
static inline bool task_has_late_environment(const Task *task)
{
    return task->environment.count > 0 && task->deps.count > 0;
}
