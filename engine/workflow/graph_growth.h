/* graph_growth.h: appends the instances of late tasks to a graph, as late params get their values. One thread
 * makes these calls. Nothing that exists moves or changes, so other threads may go on reading instances. */
#pragma once

#include "engine/workflow/graph.h"

/* The values of one late param, for one combination of the values of its parents. */
typedef struct ValueGroup ValueGroup;

/* The instances of a task that belong to a group. */
typedef struct {
    ValueGroup *group;
    uint32_t task, value; /* as given to graph_request_join() */
    GArray *instances;
} GroupJoin;

/* A graph with the instances of `graph` that need no late value, which keep their indexes. `graph` must have
 * late tasks. Call graph_commit_growth() next. */
Graph *graph_fork(const Graph *graph, GError **err);
/* The next group that instances wait for, and that was not returned before; or NULL. */
ValueGroup *graph_pop_new_group(Graph *graph);

uint32_t value_group_get_param(const ValueGroup *group);
bool value_group_is_closed(const ValueGroup *group);
/* True if it was closed with a pending value, in place of those that are not known. */
bool value_group_is_pending(const ValueGroup *group);
IndexList value_group_get_values(const ValueGroup *group);
/* NULL unless `param` is a parent of the group's param. */
const Value *graph_get_parent_value(const Graph *graph, const ValueGroup *group, uint32_t param);

/* In these, the instances that the call makes possible depend on `upstream`, unless that is NO_INDEX. */
/* The strings of `values` must live as long as the graph. Returns the index of the first; or NO_INDEX, having
 * changed nothing, if the graph would have more than MAX_INSTANCES instances. */
uint32_t graph_add_values(Graph *graph, ValueGroup *group, const Value *values, uint32_t count,
                          uint32_t upstream, GError **err);
void graph_close_group(Graph *graph, ValueGroup *group, uint32_t upstream);
/* Closes `group` with a pending value. With a `message`, graph_get_error() gives it for that value's
 * instances. */
void graph_defer_group(Graph *graph, ValueGroup *group, uint32_t upstream, const char *message);

/* Asks for the instances of `task` that have the group's parent values and, unless it is NO_INDEX,
 * `value`. graph_pop_join() returns them once they all exist; the caller then owns `join->instances`. */
void graph_request_join(Graph *graph, ValueGroup *group, uint32_t task, uint32_t value);
bool graph_pop_join(Graph *graph, GroupJoin *join);

/* Gives the new instances their configs; they must not be used before. An invalid instance gets an error for
 * graph_get_error(), unless `is_strict`. After false the graph cannot grow further. */
bool graph_commit_growth(Graph *graph, bool is_strict, GError **err);
/* After an error: removes the instances from `count` on, which nothing has used. */
void graph_discard_growth(Graph *graph, uint32_t count);
/* Once all groups are closed: puts each task's instances in sweep order. */
void graph_finish_growth(Graph *graph);

/* The distinct Values that a late param has so far, in an order that does not depend on when they came. */
GPtrArray *graph_list_late_values(const Graph *graph, uint32_t param);
/* True if instances of `task` are unknown, because a value is pending or is still to come. */
bool graph_is_task_pending(const Graph *graph, uint32_t task);
/* The instance of the same task that differs only in having `value` for `param`; or NO_INDEX. */
uint32_t graph_find_sibling(const Graph *graph, uint32_t instance, uint32_t param, uint32_t value);
/* The first of the instance's params whose value is pending; or NO_INDEX. */
uint32_t graph_find_pending_param(const Graph *graph, uint32_t instance);
/* Why the instance cannot run whatever its inputs are; or NULL. */
const char *graph_get_error(const Graph *graph, uint32_t instance);

/* Appends the calls since number `*cursor` to `journal`, and advances the cursor. Replaying them on a fork of
 * an equal graph gives the same instances with the same indexes. */
void graph_write_journal(const Graph *graph, uint32_t *cursor, GString *journal);
/* False if `journal` is malformed. */
bool graph_replay_journal(Graph *graph, const char *journal, size_t size);
