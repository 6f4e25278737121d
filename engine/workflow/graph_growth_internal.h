/* graph_growth_internal.h: what the files behind graph_growth.h share.
 *
 * Each late task is enumerated over its params, parents first. At a late param the enumeration subscribes to
 * that param's group, and goes on for each value as it arrives. A complete binding becomes an instance once
 * every instance that it depends on exists, so the graph stays in topological order. */
#pragma once

#include "engine/workflow/field_set.h"
#include "engine/workflow/graph_growth.h"
#include "engine/workflow/index_set.h"

/* The margin holds the instances of pending values, which stand for those that were refused. */
enum { GROWING_GRAPH_CAPACITY = MAX_INSTANCES + MAX_INSTANCES / 5, MAX_GROWTH_VALUES = 2 * MAX_INSTANCES };

#define PENDING_VALUE ((Value){.text = PENDING_VALUE_TEXT, .label = PENDING_VALUE_TEXT})
#define BINDING_UNRESOLVED NO_INDEX
#define BINDING_EXCLUDED (NO_INDEX - 1)

/* A key of GraphGrowth.bindings: a task with a value for each of its params. With the `owner` task_count + p,
 * it is param p with a value for each of its parents. */
typedef struct {
    uint32_t owner, count;
    uint32_t index; /* of its instance or its group; or one of the two constants above */
    uint32_t values[];
} Binding;

struct ValueGroup {
    uint32_t id, param;
    const Binding *parents; /* NULL unless it is the group of a late param itself */
    const FieldSet *fields; /* of its values */
    GArray *values;
    bool is_closed, is_pending;
    uint32_t upstream; /* given when it was closed */
    /* Each of these is NULL until it is needed. */
    GPtrArray *subscriptions, *waiters;
    GPtrArray *projections; /* groups with these values, reduced to some of their fields */
    GPtrArray *indexes;     /* see value_group_match() */
};

/* One value for each of `params`, as a task or a group has them. */
typedef struct {
    IndexList params;
    const uint32_t *values;
    const Task *task; /* whose kept fields the values have; NULL if they have all */
} BoundValues;

/* An instance that cannot be created yet, or a request for a join. */
typedef struct {
    Binding *binding; /* NULL for a request */
    GroupJoin join;
    uint32_t blocker_count; /* open groups and unresolved bindings that it was found to need */
} Waiter;

typedef enum { STEP_ADD, STEP_CLOSE, STEP_DEFER, STEP_JOIN } GrowthStepKind;

typedef struct {
    uint32_t kind, group, upstream, first_value, value_count, task;
} GrowthStep;

struct GraphGrowth {
    Graph *graph;
    GArray *regions; /* of reserved address space */
    Value *values;   /* of all late params, and of all params that have projections */
    uint32_t value_count;
    GArray *value_upstreams;                       /* by index in `values` */
    GHashTable *value_errors;                      /* from a pending value to its message */
    size_t slot_count, link_count, producer_count; /* in use of the graph's arrays */
    size_t max_slot_count, max_link_count;
    uint32_t committed_count;
    uint32_t waiting_count; /* of bindings that wait to become instances */
    uint32_t task_count;
    GArray **task_instances; /* by task, behind Graph.task_instances; NULL for a static one */
    GHashTable *bindings;
    Binding *probe;
    bool *is_task_indexed;       /* by task: the instances of this static task are in `bindings` */
    GHashTable *binding_waiters; /* from an unresolved Binding to an array of Waiter */
    GPtrArray *groups;
    GHashTable *static_groups; /* by param and recipe */
    GQueue new_groups, ready_waiters, joins;
    /* These need a group whose parent is a projection that is not closed yet. The second may be NULL. */
    GPtrArray *blocked_enumerations, *blocked_waiters;
    GArray *steps;
    GArray *producers, *deps, *spans; /* scratch space for linking */
    GError *error;                    /* the graph is full */
};

static inline const Value *growth_get_value(const GraphGrowth *growth, uint32_t param, uint32_t value)
{
    return &growth->graph->params[param].values[value];
}

/* graph_growth.c */
void growth_enumerate_tasks(GraphGrowth *growth);
/* NULL if there is none, unless `should_create`. */
Binding *growth_find_binding(GraphGrowth *growth, uint32_t owner, const uint32_t *values, uint32_t count,
                             bool should_create);
/* Returns the index of the first in the values of `param`; or NO_INDEX, having set `growth->error`. */
uint32_t growth_append_values(GraphGrowth *growth, uint32_t param, const Value *values, uint32_t count,
                              uint32_t upstream);
bool growth_recipe_contains(const GraphGrowth *growth, uint32_t recipe, BoundValues bound);

/* value_group.c */
/* The values that `param` has for `bound`, which includes its parents, reduced to `fields`. Without
 * `should_create` it is NULL if no instance has needed it yet. It is also NULL while a parent is an open
 * projection. */
ValueGroup *value_group_find(GraphGrowth *growth, uint32_t param, const FieldSet *fields, uint32_t recipe,
                             BoundValues bound, bool should_create);
/* Fills and closes a projection of the closed group `group`. */
void value_group_project(GraphGrowth *growth, const ValueGroup *group, ValueGroup *projection);
/* The values of the closed group `group` that agree with `value`, which has `fields`, where both have a
 * field. */
IndexList value_group_match(GraphGrowth *growth, ValueGroup *group, const FieldSet *fields, uint32_t value);
void value_group_free(gpointer group);

/* graph_link.c */
/* Creates or excludes the instance of `binding` now, or else once all that it depends on exists. */
void growth_resolve_binding(GraphGrowth *growth, Binding *binding);
void growth_resolve_join(GraphGrowth *growth, GroupJoin join);
/* Takes ownership of `waiters`, which may be NULL, and of which each has one blocker fewer now. */
void growth_release_waiters(GraphGrowth *growth, GPtrArray *waiters);
void growth_resume_waiters(GraphGrowth *growth);
