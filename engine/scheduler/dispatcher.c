#include "engine/scheduler/dispatcher.h"

/* An instance of unknown duration is backfilled only into a gap of at least this length. */
static const double UNKNOWN_BACKFILL_SECONDS = 60;

/* Ready instances that need the same resources, highest priority first. */
typedef struct {
    Resources needs;
    bool is_builtin;
    GSequence *instances;
    size_t count;
} ReadyQueue;

typedef struct {
    uint32_t instance;
    const Executor *executor;
    double start_time;
} RunningInstance;

struct Dispatcher {
    InstanceTable *table;
    GPtrArray *queues;
    GArray *running;
    size_t ready_count;
};

/* The capacity that the most urgent instance without any is waiting for. Less urgent ones that need the
 * same resource on that executor start only if they are expected to end within `gap_seconds`. */
typedef struct {
    const Executor *executor; /* NULL if nothing is reserved */
    float priority;
    bool lacks_gpus, lacks_memory;
    double gap_seconds;
} Reservation;

static void free_ready_queue(gpointer queue)
{
    g_sequence_free(((ReadyQueue *)queue)->instances);
    g_free(queue);
}

Dispatcher *dispatcher_new(InstanceTable *table)
{
    Dispatcher *dispatcher = g_new(Dispatcher, 1);
    *dispatcher = (Dispatcher){.table = table,
                               .queues = g_ptr_array_new_with_free_func(free_ready_queue),
                               .running = g_array_new(FALSE, FALSE, sizeof(RunningInstance))};
    return dispatcher;
}

void dispatcher_free(Dispatcher *dispatcher)
{
    g_ptr_array_unref(dispatcher->queues);
    g_array_unref(dispatcher->running);
    g_free(dispatcher);
}

static int compare_priorities(gconstpointer left, gconstpointer right, gpointer table)
{
    const InstanceNode *nodes = ((const InstanceTable *)table)->nodes;
    uint32_t a = GPOINTER_TO_UINT(left), b = GPOINTER_TO_UINT(right);
    if (nodes[a].priority != nodes[b].priority)
        return nodes[a].priority > nodes[b].priority ? -1 : 1;
    return (a > b) - (a < b);
}

/* Lazily, so that a run with nothing to do never computes them. */
static void refresh_priorities(Dispatcher *dispatcher)
{
    if (!instance_table_update_priorities(dispatcher->table))
        return;
    for (guint i = 0; i < dispatcher->queues->len; i++)
        g_sequence_sort(((ReadyQueue *)dispatcher->queues->pdata[i])->instances, compare_priorities,
                        dispatcher->table);
}

static ReadyQueue *get_ready_queue(Dispatcher *dispatcher, uint32_t instance)
{
    bool is_builtin = instance_table_get_job_class(dispatcher->table, instance)->is_builtin;
    Resources needs = instance_table_get_needs(dispatcher->table, instance);
    for (guint i = 0; i < dispatcher->queues->len; i++) {
        ReadyQueue *queue = dispatcher->queues->pdata[i];
        if (queue->is_builtin == is_builtin && memcmp(&queue->needs, &needs, sizeof needs) == 0)
            return queue;
    }
    ReadyQueue *queue = g_new(ReadyQueue, 1);
    *queue = (ReadyQueue){needs, is_builtin, g_sequence_new(NULL), 0};
    g_ptr_array_add(dispatcher->queues, queue);
    return queue;
}

void dispatcher_enqueue(Dispatcher *dispatcher, uint32_t instance)
{
    refresh_priorities(dispatcher);
    ReadyQueue *queue = get_ready_queue(dispatcher, instance);
    g_sequence_insert_sorted(queue->instances, GUINT_TO_POINTER(instance), compare_priorities,
                             dispatcher->table);
    queue->count++;
    dispatcher->ready_count++;
}

size_t dispatcher_get_ready_count(const Dispatcher *dispatcher)
{
    return dispatcher->ready_count;
}

static uint32_t peek_queue(const ReadyQueue *queue)
{
    return GPOINTER_TO_UINT(g_sequence_get(g_sequence_get_begin_iter(queue->instances)));
}

static uint32_t pop_queue(Dispatcher *dispatcher, ReadyQueue *queue)
{
    uint32_t instance = peek_queue(queue);
    g_sequence_remove(g_sequence_get_begin_iter(queue->instances));
    queue->count--;
    dispatcher->ready_count--;
    return instance;
}

uint32_t dispatcher_pop_any(Dispatcher *dispatcher)
{
    for (guint i = 0; i < dispatcher->queues->len; i++)
        if (((ReadyQueue *)dispatcher->queues->pdata[i])->count > 0)
            return pop_queue(dispatcher, dispatcher->queues->pdata[i]);
    return NO_INSTANCE;
}

bool executors_can_fit(const GPtrArray *executors, const Resources *needs, bool is_builtin, GError **err)
{
    g_assert(executors->len > 0); /* a run with no executor has been aborted */
    for (guint i = 0; i < executors->len; i++) {
        Executor *executor = executors->pdata[i];
        if (executor->ops->can_fit(executor, needs, is_builtin, i + 1 == executors->len ? err : NULL))
            return true;
    }
    return false;
}

uint32_t dispatcher_pop_unsatisfiable(Dispatcher *dispatcher, const GPtrArray *executors, GError **err)
{
    for (guint i = 0; i < dispatcher->queues->len; i++) {
        ReadyQueue *queue = dispatcher->queues->pdata[i];
        if (queue->count > 0 && !executors_can_fit(executors, &queue->needs, queue->is_builtin, err))
            return pop_queue(dispatcher, queue);
    }
    return NO_INSTANCE;
}

void dispatcher_list_demands(const Dispatcher *dispatcher, GArray *demands)
{
    g_array_set_size(demands, 0);
    for (guint i = 0; i < dispatcher->queues->len; i++) {
        const ReadyQueue *queue = dispatcher->queues->pdata[i];
        if (queue->count > 0)
            g_array_append_val(demands, ((Demand){queue->needs, queue->count}));
    }
}

void dispatcher_record_start(Dispatcher *dispatcher, uint32_t instance, const Executor *executor, double now)
{
    g_array_append_val(dispatcher->running, ((RunningInstance){instance, executor, now}));
}

void dispatcher_record_end(Dispatcher *dispatcher, uint32_t instance)
{
    for (guint i = 0; i < dispatcher->running->len; i++)
        if (g_array_index(dispatcher->running, RunningInstance, i).instance == instance)
            g_array_remove_index_fast(dispatcher->running, i);
}

typedef struct {
    double remaining_seconds;
    uint32_t cpus;
} ExpectedRelease;

static int compare_releases(const void *left, const void *right)
{
    const ExpectedRelease *a = left, *b = right;
    return (a->remaining_seconds > b->remaining_seconds) - (a->remaining_seconds < b->remaining_seconds);
}

/* The expected time until attempts on `executor` have released `cpus`; negative if none runs there. An
 * attempt that is overdue, or of unknown duration, is expected to need as long again as it has overrun. */
static double estimate_gap_seconds(const Dispatcher *dispatcher, const Executor *executor, uint32_t cpus,
                                   double now)
{
    g_autoptr(GArray) releases = g_array_new(FALSE, FALSE, sizeof(ExpectedRelease));
    for (guint i = 0; i < dispatcher->running->len; i++) {
        const RunningInstance *running = &g_array_index(dispatcher->running, RunningInstance, i);
        double expected = instance_table_get_expected_seconds(dispatcher->table, running->instance);
        ExpectedRelease release = {
            ABS(running->start_time + expected - now),
            instance_table_get_job_class(dispatcher->table, running->instance)->needs.cpus};
        if (running->executor == executor)
            g_array_append_val(releases, release);
    }
    g_array_sort(releases, compare_releases);
    double gap = -1;
    for (uint32_t i = 0, released = 0; i < releases->len && (i == 0 || released < cpus); i++) {
        gap = g_array_index(releases, ExpectedRelease, i).remaining_seconds;
        released += g_array_index(releases, ExpectedRelease, i).cpus;
    }
    return gap;
}

static uint32_t get_available_cpus(Executor *executor, const ReadyQueue *queue, Resources needs)
{
    return executor->ops->get_available_cpus(executor, &needs, queue->is_builtin);
}

/* An executor that can grow is never reserved: it adds a worker for the demand instead. */
static Reservation reserve_capacity(const Dispatcher *dispatcher, const GPtrArray *executors,
                                    const ReadyQueue *queue, double now)
{
    const Resources *needs = &queue->needs;
    for (guint i = 0; i < executors->len; i++) {
        Executor *executor = executors->pdata[i];
        if (executor->can_autoscale || !executor->ops->can_fit(executor, needs, queue->is_builtin, NULL))
            continue;
        uint32_t available_cpus = get_available_cpus(executor, queue, (Resources){.cpus = 1});
        double gap =
            estimate_gap_seconds(dispatcher, executor, needs->cpus - MIN(available_cpus, needs->cpus), now);
        if (gap >= 0)
            return (Reservation){
                .executor = executor,
                .priority = dispatcher->table->nodes[peek_queue(queue)].priority,
                .lacks_gpus =
                    needs->gpus && !get_available_cpus(executor, queue, (Resources){1, needs->gpus, 0}),
                .lacks_memory =
                    needs->memory && !get_available_cpus(executor, queue, (Resources){1, 0, needs->memory}),
                .gap_seconds = gap};
    }
    return (Reservation){0};
}

static bool would_delay_reservation(const Dispatcher *dispatcher, const Reservation *reservation,
                                    const ReadyQueue *queue)
{
    uint32_t instance = peek_queue(queue);
    bool competes = reservation->lacks_gpus     ? queue->needs.gpus > 0
                    : reservation->lacks_memory ? queue->needs.memory > 0
                                                : true;
    double seconds = instance_table_get_expected_seconds(dispatcher->table, instance);
    return competes && dispatcher->table->nodes[instance].priority < reservation->priority &&
           (seconds > 0 ? seconds : UNKNOWN_BACKFILL_SECONDS) > reservation->gap_seconds;
}

/* Empty queues come last. */
static int compare_queues(gconstpointer left, gconstpointer right, gpointer table)
{
    const ReadyQueue *a = *(ReadyQueue *const *)left, *b = *(ReadyQueue *const *)right;
    if (a->count == 0 || b->count == 0)
        return (a->count == 0) - (b->count == 0);
    return compare_priorities(GUINT_TO_POINTER(peek_queue(a)), GUINT_TO_POINTER(peek_queue(b)), table);
}

bool dispatcher_pop_assignment(Dispatcher *dispatcher, const GPtrArray *executors, double now,
                               Assignment *assignment)
{
    refresh_priorities(dispatcher);
    GPtrArray *queues = dispatcher->queues;
    g_ptr_array_sort_with_data(queues, compare_queues, dispatcher->table);
    Reservation reservation = {0};
    size_t unvisited_count = dispatcher->ready_count;
    for (guint i = 0; unvisited_count > 0; i++) {
        ReadyQueue *queue = queues->pdata[i];
        for (guint k = 0; k < executors->len; k++) {
            Executor *executor = executors->pdata[k];
            bool is_reserved = reservation.executor && executor == reservation.executor;
            uint32_t cpus = get_available_cpus(executor, queue, queue->needs);
            if (cpus == 0 || (is_reserved && would_delay_reservation(dispatcher, &reservation, queue)))
                continue;
            /* A built-in gives the same bytes on any number of threads, so it can share the idle CPUs. */
            bool is_elastic = instance_table_get_job_class(dispatcher->table, peek_queue(queue))->is_elastic;
            uint32_t thread_count =
                is_elastic ? (uint32_t)MAX(cpus / dispatcher->ready_count, 1) : queue->needs.cpus;
            *assignment = (Assignment){pop_queue(dispatcher, queue), executor, thread_count};
            return true;
        }
        unvisited_count -= queue->count;
        if (!reservation.executor && unvisited_count > 0)
            reservation = reserve_capacity(dispatcher, executors, queue, now);
    }
    return false;
}
