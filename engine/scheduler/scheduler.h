/* scheduler.h: decides what happens next in a run. Events go in and commands come out. It does no I/O, reads
 * no clock, and belongs to one thread. Of an executor it only queries the capacity. */
#pragma once

#include "engine/scheduler/scheduler_types.h"

typedef struct Scheduler Scheduler;

Scheduler *scheduler_new(SchedulerOptions options);
void scheduler_free(Scheduler *scheduler);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Scheduler, scheduler_free)

/* The graph is append-only: both may be called at any time. Each returns the new index, counting from 0. */
uint32_t scheduler_add_job_class(Scheduler *scheduler, const JobClass *job_class);
uint32_t scheduler_add_instance(Scheduler *scheduler, const InstanceSpec *spec);

/* `now` is in seconds, from any origin. Details of reasons must outlive the scheduler. */
void scheduler_handle_event(Scheduler *scheduler, const SchedulerEvent *event, double now);
/* False if there is nothing to do until the next event. Each command must be carried out before the next
 * call, since starting an attempt changes its executor's capacity. */
bool scheduler_next_command(Scheduler *scheduler, double now, SchedulerCommand *command);

bool scheduler_is_finished(const Scheduler *scheduler);
/* True once no more attempts are started. */
bool scheduler_is_halted(const Scheduler *scheduler);
/* True if SCHEDULER_ATTEMPT_ENDED with `end` would lead to another attempt. */
bool scheduler_will_retry(const Scheduler *scheduler, uint32_t instance, AttemptEnd end);

/* Valid until the next scheduler_add_instance(). */
const InstanceStatus *scheduler_get_status(const Scheduler *scheduler, uint32_t instance);
uint32_t scheduler_get_selected_count(const Scheduler *scheduler);
uint32_t scheduler_get_state_count(const Scheduler *scheduler, InstanceState state);
/* From recorded durations; negative if too few are known. It visits every instance. */
double scheduler_estimate_remaining_seconds(const Scheduler *scheduler);
