/* attempt_registry.h: the attempts of one run, and their conflicts with each other and with other runs. It
 * belongs to the run's thread. */
#pragma once

#include "engine/scheduler/attempt.h"

typedef struct AttemptRegistry AttemptRegistry;

AttemptRegistry *attempt_registry_new(const RunContext *context);
void attempt_registry_free(AttemptRegistry *registry);

/* Adds `attempt` and returns true if it may start now. Otherwise sets `event` for the scheduler, and `err` if
 * that is a failure or a skip. `was_deferred` is from the instance's status. */
bool attempt_registry_admit(AttemptRegistry *registry, ActiveAttempt *attempt, bool was_deferred,
                            SchedulerEvent *event, GError **err);
/* `result` is that of a successful attempt, and must outlive the registry; or NULL. Returns a warning if the
 * attempt overwrote a file of another instance of its task, or NULL. */
char *attempt_registry_remove(AttemptRegistry *registry, const ActiveAttempt *attempt, const Result *result);

/* Returns an instance that was deferred for OTHER_RUN_INSTANCE and need not wait any longer, or NO_INSTANCE.
 * With `is_halted`, none has to wait. */
uint32_t attempt_registry_pop_unblocked(AttemptRegistry *registry, bool is_halted);

/* The ActiveAttempts. Free the list, not its elements. */
GList *attempt_registry_list_running(const AttemptRegistry *registry);
/* The instances whose published files a task has modified, as uint32_t. */
const GArray *attempt_registry_get_modified_producers(const AttemptRegistry *registry);
