/* dispatcher.h: the scheduler's ready instances, and the choice of which starts next and on which executor.
 */
#pragma once

#include "engine/scheduler/instance_table.h"

typedef struct Dispatcher Dispatcher;

typedef struct {
    uint32_t instance;
    Executor *executor;
    uint32_t thread_count;
} Assignment;

Dispatcher *dispatcher_new(InstanceTable *table);
void dispatcher_free(Dispatcher *dispatcher);

void dispatcher_enqueue(Dispatcher *dispatcher, uint32_t instance);
size_t dispatcher_get_ready_count(const Dispatcher *dispatcher);
/* Removes and returns any ready instance, or NO_INSTANCE. */
uint32_t dispatcher_pop_any(Dispatcher *dispatcher);
/* The same, for one that fits no executor. Sets `err` to the cause. */
uint32_t dispatcher_pop_unsatisfiable(Dispatcher *dispatcher, const GPtrArray *executors, GError **err);
/* Removes the most urgent instance that can start now without delaying a more urgent one. */
bool dispatcher_pop_assignment(Dispatcher *dispatcher, const GPtrArray *executors, double now,
                               Assignment *assignment);
/* Sets `demands` to a Demand for each kind of ready instance. */
void dispatcher_list_demands(const Dispatcher *dispatcher, GArray *demands);

void dispatcher_record_start(Dispatcher *dispatcher, uint32_t instance, const Executor *executor, double now);
void dispatcher_record_end(Dispatcher *dispatcher, uint32_t instance);

/* False if no executor could ever run such a job. The error is that of the last one, which is the one that
 * the user asked for if there is such a one. */
bool executors_can_fit(const GPtrArray *executors, const Resources *needs, bool is_builtin, GError **err);
