#include "executor/cluster/worker_sizing.h"

#include "support/units.h"

static size_t count_fitting_tasks(const Resources *worker, const Resources *needs)
{
    size_t count = worker->cpus / needs->cpus;
    count = needs->gpus ? MIN(count, worker->gpus / needs->gpus) : count;
    return needs->memory ? MIN(count, worker->memory / needs->memory) : count;
}

bool resources_can_fit_task(const Resources *worker, const Resources *needs)
{
    return count_fitting_tasks(worker, needs) > 0;
}

static Resources compute_worker_size(const WorkerSizing *sizing, const Resources *needs, uint32_t task_count)
{
    return (Resources){task_count * needs->cpus, MAX(task_count * needs->gpus, sizing->default_size.gpus),
                       MAX(task_count * needs->memory, sizing->default_size.memory)};
}

static bool can_fit_any_node(const WorkerSizing *sizing, const Resources *worker)
{
    for (guint i = 0; i < sizing->nodes->len; i++)
        if (resources_can_fit_task(&g_array_index(sizing->nodes, Resources, i), worker))
            return true;
    return sizing->nodes->len == 0;
}

bool worker_sizing_can_fit(const WorkerSizing *sizing, const Resources *needs, GError **err)
{
    Resources worker = compute_worker_size(sizing, needs, 1), max_resources = {0};
    if (can_fit_any_node(sizing, &worker))
        return true;
    for (guint i = 0; i < sizing->nodes->len; i++) {
        const Resources *node = &g_array_index(sizing->nodes, Resources, i);
        max_resources = (Resources){MAX(max_resources.cpus, node->cpus), MAX(max_resources.gpus, node->gpus),
                                    MAX(max_resources.memory, node->memory)};
    }
    g_autofree char *required_memory = format_size(worker.memory),
                    *max_memory = format_size(max_resources.memory);
    return fail(err, "no node has %u cpus, %u gpus and %s of memory; the maximum per node is %u, %u and %s",
                worker.cpus, worker.gpus, required_memory, max_resources.cpus, max_resources.gpus,
                max_memory);
}

/* Subtracts up to `count` tasks of size `needs` from `worker`, and returns the unassigned count. */
static size_t assign_tasks(Resources *worker, const Resources *needs, size_t count)
{
    uint32_t assigned_count = (uint32_t)MIN(count_fitting_tasks(worker, needs), count);
    *worker =
        (Resources){worker->cpus - assigned_count * needs->cpus, worker->gpus - assigned_count * needs->gpus,
                    worker->memory - assigned_count * needs->memory};
    return count - assigned_count;
}

static int compare_demands_descending(const void *left, const void *right)
{
    const Resources *a = &((const Demand *)left)->needs, *b = &((const Demand *)right)->needs;
    if (a->gpus != b->gpus)
        return a->gpus > b->gpus ? -1 : 1;
    if (a->memory != b->memory)
        return a->memory > b->memory ? -1 : 1;
    return (a->cpus < b->cpus) - (a->cpus > b->cpus);
}

GArray *worker_sizing_plan_workers(const WorkerSizing *sizing, const GArray *demands,
                                   const GArray *available_sizes, size_t max_count)
{
    GArray *planned = g_array_new(FALSE, FALSE, sizeof(Resources));
    g_autoptr(GArray) free_capacity = g_array_copy((GArray *)available_sizes);
    g_autoptr(GArray) sorted = g_array_copy((GArray *)demands);
    g_array_sort(sorted, compare_demands_descending);
    for (guint demand_index = 0; demand_index < sorted->len; demand_index++) {
        const Resources *needs = &g_array_index(sorted, Demand, demand_index).needs;
        size_t remaining_count = g_array_index(sorted, Demand, demand_index).count;
        for (guint i = 0; i < free_capacity->len; i++)
            remaining_count =
                assign_tasks(&g_array_index(free_capacity, Resources, i), needs, remaining_count);
        while (remaining_count > 0 && planned->len < max_count &&
               worker_sizing_can_fit(sizing, needs, NULL)) {
            /* One GPU task per worker, because small GPU allocations are granted and released sooner. */
            uint32_t task_count =
                needs->gpus ? 1
                            : (uint32_t)MIN(MAX(sizing->default_size.cpus / needs->cpus, 1), remaining_count);
            Resources worker = compute_worker_size(sizing, needs, task_count);
            while (!can_fit_any_node(sizing, &worker))
                worker = compute_worker_size(sizing, needs, --task_count);
            g_array_append_val(planned, worker);
            remaining_count = assign_tasks(&worker, needs, remaining_count);
            g_array_append_val(free_capacity, worker);
        }
    }
    return planned;
}
