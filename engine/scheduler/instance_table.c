#include "engine/scheduler/instance_table.h"

/* For a task that has never run. It makes the longest path the one with the most instances. */
static const float UNKNOWN_SECONDS = 1;
/* A task's typical duration is a moving average over about this many attempts. */
enum { AVERAGING_WINDOW = 8, INITIAL_CAPACITY = 64, SMALL_TABLE_COUNT = 1000 };

void instance_table_init(InstanceTable *table)
{
    *table = (InstanceTable){.edges = g_array_new(FALSE, FALSE, sizeof(InstanceEdge)),
                             .job_classes = g_array_new(FALSE, FALSE, sizeof(JobClass)),
                             .task_seconds = g_array_new(FALSE, TRUE, sizeof(float))};
}

void instance_table_clear(InstanceTable *table)
{
    g_free(table->nodes);
    g_array_unref(table->edges);
    g_array_unref(table->job_classes);
    g_array_unref(table->task_seconds);
}

uint32_t instance_table_add_job_class(InstanceTable *table, const JobClass *job_class)
{
    g_array_set_size(table->task_seconds, MAX(table->task_seconds->len, job_class->task + 1));
    return g_array_append_vals(table->job_classes, job_class, 1)->len - 1;
}

uint32_t instance_table_add_node(InstanceTable *table, const InstanceSpec *spec)
{
    if (table->count == table->capacity) {
        table->capacity = MAX(2 * table->capacity, INITIAL_CAPACITY);
        table->nodes = g_renew(InstanceNode, table->nodes, table->capacity);
    }
    table->nodes[table->count] = (InstanceNode){.job_class = spec->job_class,
                                                .pending_count = spec->is_held,
                                                .first_edge = NO_EDGE,
                                                .recorded_seconds = spec->recorded_seconds,
                                                .is_selected = spec->is_selected};
    return table->count++;
}

void instance_table_add_edge(InstanceTable *table, uint32_t dependency, uint32_t dependant)
{
    InstanceNode *node = &table->nodes[dependency];
    uint32_t edge = table->edges->len;
    g_array_append_val(table->edges, ((InstanceEdge){dependant, NO_EDGE}));
    if (node->first_edge == NO_EDGE)
        node->first_edge = edge;
    else
        g_array_index(table->edges, InstanceEdge, node->last_edge).next = edge;
    node->last_edge = edge;
}

static float *get_task_seconds(const InstanceTable *table, uint32_t instance)
{
    return &g_array_index(table->task_seconds, float, instance_table_get_job_class(table, instance)->task);
}

float instance_table_get_expected_seconds(const InstanceTable *table, uint32_t instance)
{
    float recorded = table->nodes[instance].recorded_seconds;
    return recorded > 0 ? recorded : *get_task_seconds(table, instance);
}

void instance_table_record_duration(InstanceTable *table, uint32_t instance, float seconds)
{
    float *typical = get_task_seconds(table, instance);
    *typical += (seconds - *typical) / (*typical > 0 ? AVERAGING_WINDOW : 1);
}

static void average_recorded_durations(InstanceTable *table, uint32_t first)
{
    g_autofree uint32_t *counts = g_new0(uint32_t, table->task_seconds->len + 1);
    for (uint32_t i = first; i < table->count; i++) {
        if (table->nodes[i].recorded_seconds <= 0)
            continue;
        float *mean = get_task_seconds(table, i);
        uint32_t count = ++counts[instance_table_get_job_class(table, i)->task];
        *mean += (table->nodes[i].recorded_seconds - *mean) / (float)count;
    }
}

bool instance_table_update_priorities(InstanceTable *table)
{
    if (table->prioritized_count == table->count)
        return false;
    /* A graph that grows in many small steps would otherwise take quadratic time. */
    bool is_full_update =
        table->count >= 2 * (size_t)table->full_update_count || table->count < SMALL_TABLE_COUNT;
    uint32_t first = is_full_update ? 0 : table->prioritized_count;
    average_recorded_durations(table, first);
    for (uint32_t i = table->count; i-- > first;) {
        float downstream = 0, seconds = instance_table_get_expected_seconds(table, i);
        FOR_EACH_DEPENDANT(edge, table, i)
            downstream = MAX(downstream, table->nodes[edge->dependant].priority);
        table->nodes[i].priority = downstream + (seconds > 0 ? seconds : UNKNOWN_SECONDS);
    }
    table->prioritized_count = table->count;
    table->full_update_count = is_full_update ? table->count : table->full_update_count;
    return is_full_update;
}
