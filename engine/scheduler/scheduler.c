#include "engine/scheduler/scheduler.h"

#include "engine/scheduler/dispatcher.h"

/* Pending lookups may find a more urgent instance, so dispatch waits for them, but only this long. */
static const double LOOKUP_WAIT_SECONDS = 0.015;

/* How often an attempt is repeated for a cause other than the task's own failure. */
static const uint32_t max_repeats[ATTEMPT_END_COUNT] = {[ATTEMPT_LOST] = 5,
                                                        [ATTEMPT_STALE_INPUT] = 200,
                                                        [ATTEMPT_MODIFIED_INPUT] = 2,
                                                        [ATTEMPT_STALE_SIDE_OUTPUT] = 8};

enum { MAX_CRASHES_WITH_PROGRESS = 20 };

/* For an instance that has been attempted and is not final. */
typedef struct {
    uint32_t end_counts[ATTEMPT_END_COUNT];
    GArray *deferred; /* instances that are looked up again when the running attempt ends; or NULL */
} AttemptHistory;

typedef struct {
    SchedulerCommandKind kind;
    uint32_t instance;
} PendingCommand;

struct Scheduler {
    SchedulerOptions options;
    InstanceTable table;
    Dispatcher *dispatcher;
    const GPtrArray *executors; /* NULL until they are open */
    GHashTable *histories;      /* instance to AttemptHistory */
    GArray *commands;           /* of PendingCommand, from `first_command` on */
    guint first_command;
    GArray *demands;
    GStringChunk *messages;
    uint32_t selected_count, final_count, state_counts[INSTANCE_STATE_COUNT];
    double lookups_start_time; /* since when one has always been pending */
    bool has_new_lookups;      /* the first of those has not been issued yet */
    bool has_requested_executors, has_sent_demand;
    bool is_interrupted;
    ReasonCode halt_reason; /* REASON_NONE while attempts may start */
};

static void free_attempt_history(gpointer data)
{
    AttemptHistory *history = data;
    if (history->deferred)
        g_array_unref(history->deferred);
    g_free(history);
}

Scheduler *scheduler_new(SchedulerOptions options)
{
    Scheduler *scheduler = g_new(Scheduler, 1);
    *scheduler = (Scheduler){.options = options,
                             .histories = g_hash_table_new_full(NULL, NULL, NULL, free_attempt_history),
                             .commands = g_array_new(FALSE, FALSE, sizeof(PendingCommand)),
                             .demands = g_array_new(FALSE, FALSE, sizeof(Demand)),
                             .messages = g_string_chunk_new(256)};
    instance_table_init(&scheduler->table);
    scheduler->dispatcher = dispatcher_new(&scheduler->table);
    return scheduler;
}

void scheduler_free(Scheduler *scheduler)
{
    dispatcher_free(scheduler->dispatcher);
    instance_table_clear(&scheduler->table);
    g_hash_table_unref(scheduler->histories);
    g_array_unref(scheduler->commands);
    g_array_unref(scheduler->demands);
    g_string_chunk_free(scheduler->messages);
    g_free(scheduler);
}

static InstanceStatus *get_status(const Scheduler *scheduler, uint32_t instance)
{
    return &scheduler->table.nodes[instance].status;
}

static AttemptHistory *find_history(const Scheduler *scheduler, uint32_t instance)
{
    return g_hash_table_lookup(scheduler->histories, GUINT_TO_POINTER(instance));
}

static void set_state(Scheduler *scheduler, uint32_t instance, InstanceState state)
{
    InstanceStatus *status = get_status(scheduler, instance);
    scheduler->state_counts[status->state]--;
    scheduler->state_counts[state]++;
    status->state = (uint8_t)state;
}

static void request_lookup(Scheduler *scheduler, uint32_t instance)
{
    scheduler->has_new_lookups |= scheduler->state_counts[INSTANCE_CHECKING] == 0;
    set_state(scheduler, instance, INSTANCE_CHECKING);
    g_array_append_val(scheduler->commands, ((PendingCommand){COMMAND_LOOK_UP, instance}));
}

static void set_final_state(Scheduler *scheduler, uint32_t instance, InstanceState state, Reason reason)
{
    set_state(scheduler, instance, state);
    InstanceStatus *status = get_status(scheduler, instance);
    status->reason = reason;
    if (status->attempt_count > 0)
        g_hash_table_remove(scheduler->histories, GUINT_TO_POINTER(instance));
    scheduler->final_count++;
    g_array_append_val(scheduler->commands, ((PendingCommand){COMMAND_REPORT_FINAL_STATE, instance}));
}

/* Applies the final state of `instance` to one dependant. Returns true if that is skipped as a result. */
static bool propagate_final_state(Scheduler *scheduler, uint32_t instance, uint32_t dependant)
{
    const InstanceStatus *status = get_status(scheduler, instance);
    InstanceNode *node = &scheduler->table.nodes[dependant];
    if (node->status.state != INSTANCE_WAITING)
        return false;
    node->status.has_missing_upstream |=
        status->state == INSTANCE_FAILED || status->state == INSTANCE_SKIPPED;
    if (node->status.has_missing_upstream &&
        !instance_table_get_job_class(&scheduler->table, dependant)->tolerates_failures) {
        node->status.is_outdated = status->is_outdated && !scheduler->is_interrupted;
        set_final_state(scheduler, dependant, INSTANCE_SKIPPED,
                        status->state == INSTANCE_FAILED
                            ? (Reason){REASON_UPSTREAM_FAILED, .upstream = instance}
                            : status->reason);
        return true;
    }
    if (status->state >= INSTANCE_WOULD_RUN && !node->status.has_dirty_upstream) {
        node->status.has_dirty_upstream = true;
        node->status.reason = (Reason){REASON_UPSTREAM_DIRTY, .upstream = instance};
    }
    if (--node->pending_count == 0)
        request_lookup(scheduler, dependant);
    return false;
}

static void finish_instance(Scheduler *scheduler, uint32_t instance, InstanceState state, Reason reason)
{
    set_final_state(scheduler, instance, state, reason);
    if (state == INSTANCE_FAILED && !scheduler->options.keep_going && !scheduler->halt_reason &&
        !instance_table_get_job_class(&scheduler->table, instance)->may_fail)
        scheduler->halt_reason = REASON_OTHER_FAILURE;
    GQueue skipped = G_QUEUE_INIT;
    for (uint32_t next = instance;; next = GPOINTER_TO_UINT(g_queue_pop_tail(&skipped))) {
        FOR_EACH_DEPENDANT(edge, &scheduler->table, next)
            if (propagate_final_state(scheduler, next, edge->dependant))
                g_queue_push_tail(&skipped, GUINT_TO_POINTER(edge->dependant));
        if (skipped.length == 0)
            break;
    }
    get_status(scheduler, instance)->is_outdated &= !get_status(scheduler, instance)->keeps_previous_result;
}

uint32_t scheduler_add_job_class(Scheduler *scheduler, const JobClass *job_class)
{
    return instance_table_add_job_class(&scheduler->table, job_class);
}

uint32_t scheduler_add_instance(Scheduler *scheduler, const InstanceSpec *spec)
{
    uint32_t instance = instance_table_add_node(&scheduler->table, spec);
    if (!spec->is_selected)
        return instance;
    scheduler->selected_count++;
    scheduler->state_counts[INSTANCE_WAITING]++;
    scheduler->table.nodes[instance].pending_count += spec->dep_count;
    if (spec->dep_count == 0 && !spec->is_held)
        request_lookup(scheduler, instance);
    for (const uint32_t *dep = spec->deps; dep < spec->deps + spec->dep_count; dep++) {
        if (instance_state_is_final(get_status(scheduler, *dep)->state))
            propagate_final_state(scheduler, *dep, instance);
        else
            instance_table_add_edge(&scheduler->table, *dep, instance);
    }
    return instance;
}

static void enqueue_instance(Scheduler *scheduler, uint32_t instance)
{
    set_state(scheduler, instance, INSTANCE_READY);
    dispatcher_enqueue(scheduler->dispatcher, instance);
}

static void handle_lookup_miss(Scheduler *scheduler, const SchedulerEvent *event)
{
    InstanceStatus *status = get_status(scheduler, event->instance);
    if (scheduler->options.is_dry_run) {
        finish_instance(scheduler, event->instance, INSTANCE_WOULD_RUN, event->reason);
        return;
    }
    if (status->attempt_count == 0)
        status->reason = event->reason;
    status->is_outdated = event->is_outdated;
    status->keeps_previous_result = event->has_previous_result;
    enqueue_instance(scheduler, event->instance);
}

static void handle_attempt_start(Scheduler *scheduler, const SchedulerEvent *event, double now)
{
    if (get_status(scheduler, event->instance)->attempt_count++ == 0)
        g_hash_table_insert(scheduler->histories, GUINT_TO_POINTER(event->instance),
                            g_new0(AttemptHistory, 1));
    set_state(scheduler, event->instance, INSTANCE_RUNNING);
    dispatcher_record_start(scheduler->dispatcher, event->instance, event->executor, now);
}

static void handle_deferral(Scheduler *scheduler, const SchedulerEvent *event)
{
    get_status(scheduler, event->instance)->was_deferred |= event->is_duplicate;
    if (event->blocker == OTHER_RUN_INSTANCE)
        return;
    if (event->blocker == NO_INSTANCE) {
        request_lookup(scheduler, event->instance);
        return;
    }
    AttemptHistory *history = find_history(scheduler, event->blocker);
    if (!history->deferred)
        history->deferred = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    g_array_append_vals(history->deferred, &event->instance, 1);
}

static bool has_repeats_left(const Scheduler *scheduler, uint32_t instance, AttemptEnd end)
{
    const AttemptHistory *history = find_history(scheduler, instance);
    uint32_t limit = end == ATTEMPT_FAILED
                         ? instance_table_get_job_class(&scheduler->table, instance)->max_retries
                         : max_repeats[end];
    return (history ? history->end_counts[end] : 0) < limit;
}

bool scheduler_will_retry(const Scheduler *scheduler, uint32_t instance, AttemptEnd end)
{
    return attempt_end_is_void(end) ||
           (!scheduler->halt_reason && has_repeats_left(scheduler, instance, end));
}

/* A worker that disappears without notice may have been killed for its task's memory use. */
static void raise_memory(Scheduler *scheduler, const SchedulerEvent *event)
{
    InstanceNode *node = &scheduler->table.nodes[event->instance];
    const JobClass *job_class = instance_table_get_job_class(&scheduler->table, event->instance);
    if (!event->was_preempted && node->memory_step < job_class->retry_memory.count)
        node->memory_step++;
}

static void handle_attempt_end(Scheduler *scheduler, const SchedulerEvent *event)
{
    uint32_t instance = event->instance;
    InstanceStatus *status = get_status(scheduler, instance);
    bool will_retry = scheduler_will_retry(scheduler, instance, event->end);
    AttemptHistory *history = find_history(scheduler, instance);
    /* A task that advances its checkpoint may outlive any number of time limits, but it may also be what
     * crashes its workers. */
    if (event->has_new_checkpoint &&
        (event->was_preempted || status->attempt_count < MAX_CRASHES_WITH_PROGRESS))
        history->end_counts[ATTEMPT_LOST] = 0;
    history->end_counts[event->end]++;
    dispatcher_record_end(scheduler->dispatcher, instance);
    g_autoptr(GArray) deferred = g_steal_pointer(&history->deferred);
    for (guint i = 0; deferred && i < deferred->len; i++)
        request_lookup(scheduler, g_array_index(deferred, uint32_t, i));
    if (attempt_end_is_void(event->end)) {
        status->reason = event->reason;
        request_lookup(scheduler, instance);
    } else if (will_retry) {
        raise_memory(scheduler, event);
        enqueue_instance(scheduler, instance);
    } else if (event->end == ATTEMPT_SUCCEEDED) {
        status->is_outdated = false;
        instance_table_record_duration(&scheduler->table, instance, event->seconds);
        finish_instance(scheduler, instance, INSTANCE_RAN, status->reason);
    } else {
        finish_instance(scheduler, instance,
                        event->end == ATTEMPT_CANCELLED ? INSTANCE_SKIPPED : INSTANCE_FAILED, event->reason);
    }
}

static void handle_instance_event(Scheduler *scheduler, const SchedulerEvent *event, double now)
{
    InstanceNode *node = &scheduler->table.nodes[event->instance];
    InstanceStatus *status = &node->status;
    switch (event->kind) {
    case SCHEDULER_RELEASED:
        if (--node->pending_count == 0 && status->state == INSTANCE_WAITING)
            request_lookup(scheduler, event->instance);
        break;
    case SCHEDULER_LOOKUP_HIT:
        status->is_outdated = false;
        if (status->has_dirty_upstream)
            finish_instance(scheduler, event->instance, INSTANCE_MAY_RUN, status->reason);
        else
            finish_instance(scheduler, event->instance, INSTANCE_CACHED, event->reason);
        break;
    case SCHEDULER_LOOKUP_MISSED:
        handle_lookup_miss(scheduler, event);
        break;
    case SCHEDULER_ATTEMPT_STARTED:
        handle_attempt_start(scheduler, event, now);
        break;
    case SCHEDULER_ATTEMPT_DEFERRED:
        handle_deferral(scheduler, event);
        break;
    case SCHEDULER_ATTEMPT_ENDED:
        handle_attempt_end(scheduler, event);
        break;
    case SCHEDULER_INSTANCE_FAILED:
        status->is_outdated |= status->state == INSTANCE_CHECKING;
        finish_instance(scheduler, event->instance, INSTANCE_FAILED, event->reason);
        break;
    case SCHEDULER_VALUE_FAILED:
        status->is_outdated = event->is_outdated;
        finish_instance(scheduler, event->instance, INSTANCE_FAILED, event->reason);
        break;
    case SCHEDULER_VALUE_PENDING:
        finish_instance(scheduler, event->instance,
                        scheduler->options.is_dry_run ? INSTANCE_MAY_RUN : INSTANCE_SKIPPED, event->reason);
        break;
    default:
        status->is_outdated |= event->is_outdated;
        finish_instance(scheduler, event->instance, INSTANCE_SKIPPED, event->reason);
    }
}

void scheduler_handle_event(Scheduler *scheduler, const SchedulerEvent *event, double now)
{
    if (event->kind == SCHEDULER_EXECUTORS_OPENED) {
        scheduler->executors = event->executors;
    } else if (event->kind == SCHEDULER_ABORTED || event->kind == SCHEDULER_INTERRUPTED) {
        scheduler->halt_reason = REASON_RUN_STOPPED;
        scheduler->is_interrupted |= event->kind == SCHEDULER_INTERRUPTED;
    } else {
        handle_instance_event(scheduler, event, now);
    }
}

static bool pop_pending_command(Scheduler *scheduler, SchedulerCommand *command)
{
    if (scheduler->first_command == scheduler->commands->len) {
        g_array_set_size(scheduler->commands, scheduler->first_command = 0);
        return false;
    }
    PendingCommand pending = g_array_index(scheduler->commands, PendingCommand, scheduler->first_command++);
    *command = (SchedulerCommand){.kind = pending.kind, .instance = pending.instance};
    return true;
}

static bool assign_ready_instance(Scheduler *scheduler, double now, SchedulerCommand *command)
{
    Assignment assignment;
    if (!dispatcher_pop_assignment(scheduler->dispatcher, scheduler->executors, now, &assignment))
        return false;
    const AttemptHistory *history = find_history(scheduler, assignment.instance);
    *command = (SchedulerCommand){.kind = COMMAND_START_ATTEMPT,
                                  .instance = assignment.instance,
                                  .executor = assignment.executor,
                                  .needs = instance_table_get_needs(&scheduler->table, assignment.instance),
                                  .thread_count = assignment.thread_count,
                                  .had_stale_side_output =
                                      history && history->end_counts[ATTEMPT_STALE_SIDE_OUTPUT]};
    for (AttemptEnd end = ATTEMPT_STALE_INPUT; end < ATTEMPT_END_COUNT; end++)
        command->may_repeat[end] = has_repeats_left(scheduler, assignment.instance, end);
    return true;
}

/* Finishes one ready instance that can never start. Returns false if there is none. */
static bool finish_unstartable_instance(Scheduler *scheduler)
{
    g_autoptr(GError) error = NULL;
    uint32_t instance = scheduler->halt_reason ? dispatcher_pop_any(scheduler->dispatcher)
                                               : dispatcher_pop_unsatisfiable(scheduler->dispatcher,
                                                                              scheduler->executors, &error);
    if (instance == NO_INSTANCE)
        return false;
    if (error)
        finish_instance(scheduler, instance, INSTANCE_FAILED,
                        (Reason){REASON_ERROR,
                                 .detail = g_string_chunk_insert_const(scheduler->messages, error->message)});
    else
        finish_instance(scheduler, instance, INSTANCE_SKIPPED, (Reason){.code = scheduler->halt_reason});
    return true;
}

/* The last command before the next event. */
static bool send_demand(Scheduler *scheduler, SchedulerCommand *command)
{
    scheduler->has_sent_demand = scheduler->executors && !scheduler->has_sent_demand;
    dispatcher_list_demands(scheduler->dispatcher, scheduler->demands);
    *command = (SchedulerCommand){.kind = COMMAND_SET_DEMAND,
                                  .demands = (const Demand *)scheduler->demands->data,
                                  .demand_count = scheduler->demands->len};
    return scheduler->has_sent_demand;
}

bool scheduler_next_command(Scheduler *scheduler, double now, SchedulerCommand *command)
{
    if (scheduler->has_new_lookups)
        scheduler->lookups_start_time = now;
    scheduler->has_new_lookups = false;
    if (pop_pending_command(scheduler, command))
        return true;
    if (!scheduler->halt_reason) {
        if (scheduler->state_counts[INSTANCE_CHECKING] > 0 &&
            now - scheduler->lookups_start_time < LOOKUP_WAIT_SECONDS)
            return false;
        if (!scheduler->executors) {
            bool should_open =
                !scheduler->has_requested_executors && dispatcher_get_ready_count(scheduler->dispatcher) > 0;
            scheduler->has_requested_executors |= should_open;
            *command = (SchedulerCommand){.kind = COMMAND_OPEN_EXECUTORS};
            return should_open;
        }
        if (assign_ready_instance(scheduler, now, command))
            return true;
    }
    if (finish_unstartable_instance(scheduler))
        return pop_pending_command(scheduler, command);
    return send_demand(scheduler, command);
}

bool scheduler_is_finished(const Scheduler *scheduler)
{
    return scheduler->final_count == scheduler->selected_count;
}

bool scheduler_is_halted(const Scheduler *scheduler)
{
    return scheduler->halt_reason != REASON_NONE;
}

const InstanceStatus *scheduler_get_status(const Scheduler *scheduler, uint32_t instance)
{
    return get_status(scheduler, instance);
}

uint32_t scheduler_get_selected_count(const Scheduler *scheduler)
{
    return scheduler->selected_count;
}

uint32_t scheduler_get_state_count(const Scheduler *scheduler, InstanceState state)
{
    return scheduler->state_counts[state];
}

double scheduler_estimate_remaining_seconds(const Scheduler *scheduler)
{
    double total = 0;
    uint32_t unknown_count = 0;
    for (uint32_t i = 0; i < scheduler->table.count; i++) {
        const InstanceNode *node = &scheduler->table.nodes[i];
        if (!node->is_selected || instance_state_is_final(node->status.state))
            continue;
        float seconds = instance_table_get_expected_seconds(&scheduler->table, i);
        total += node->status.state == INSTANCE_RUNNING ? seconds / 2 : seconds;
        unknown_count += seconds <= 0;
    }
    bool is_reliable = unknown_count * 4 <= scheduler->selected_count - scheduler->final_count;
    return is_reliable ? total / MAX(scheduler->state_counts[INSTANCE_RUNNING], 1) : -1;
}
