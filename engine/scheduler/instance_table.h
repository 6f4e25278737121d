/* instance_table.h: the scheduler's append-only graph, with expected durations and critical-path priorities.
 */
#pragma once

#include "engine/scheduler/scheduler_types.h"

#define NO_EDGE UINT32_MAX

typedef struct {
    InstanceStatus status;
    uint32_t job_class;
    uint32_t pending_count;         /* of dependencies that are not final, plus one while it is held */
    uint32_t first_edge, last_edge; /* to its dependants */
    float recorded_seconds;
    float priority; /* the longest expected path from its start to the end of the run */
    bool is_selected;
    uint8_t memory_step; /* how many of its job class's `retry_memory` sizes it has moved on by */
} InstanceNode;

typedef struct {
    uint32_t dependant, next;
} InstanceEdge;

typedef struct {
    InstanceNode *nodes;
    uint32_t count, capacity;
    GArray *edges, *job_classes;
    GArray *task_seconds;       /* the typical duration by task, as floats; 0 if unknown */
    uint32_t prioritized_count; /* the nodes before it have a priority */
    uint32_t full_update_count; /* how many there were when all priorities were last computed */
} InstanceTable;

void instance_table_init(InstanceTable *table);
void instance_table_clear(InstanceTable *table);

uint32_t instance_table_add_job_class(InstanceTable *table, const JobClass *job_class);
uint32_t instance_table_add_node(InstanceTable *table, const InstanceSpec *spec);
void instance_table_add_edge(InstanceTable *table, uint32_t dependency, uint32_t dependant);

static inline const InstanceEdge *instance_table_get_edge(const InstanceTable *table, uint32_t edge)
{
    return edge == NO_EDGE ? NULL : &g_array_index(table->edges, InstanceEdge, edge);
}

#define FOR_EACH_DEPENDANT(edge, table, instance) \
    for (const InstanceEdge *edge = instance_table_get_edge(table, (table)->nodes[instance].first_edge); \
         edge; edge = instance_table_get_edge(table, edge->next))

static inline const JobClass *instance_table_get_job_class(const InstanceTable *table, uint32_t instance)
{
    return &g_array_index(table->job_classes, JobClass, table->nodes[instance].job_class);
}

/* What the next or running attempt of `instance` needs. */
static inline Resources instance_table_get_needs(const InstanceTable *table, uint32_t instance)
{
    const JobClass *job_class = instance_table_get_job_class(table, instance);
    Resources needs = job_class->needs;
    if (table->nodes[instance].memory_step > 0)
        needs.memory = job_class->retry_memory.sizes[table->nodes[instance].memory_step - 1];
    return needs;
}

/* From its latest result, or else from its task's other instances; 0 if unknown. */
float instance_table_get_expected_seconds(const InstanceTable *table, uint32_t instance);
void instance_table_record_duration(InstanceTable *table, uint32_t instance, float seconds);
/* Gives the new nodes their priorities. Returns true if those of the others may have changed too. */
bool instance_table_update_priorities(InstanceTable *table);
