/* value_source.h: gives a late param its values during a run. A kind of late param is a LateParamSyntax, a
 * ValueSource and a row in late_params.def. Every call is on the run's own thread. */
#pragma once

#include "engine/scheduler/run.h"

/* The values of one late param, for one combination of the values of its parents. */
typedef struct ValueFeed ValueFeed;

typedef struct {
    /* Called once for each feed. Returns the `state` of the other calls, which may be NULL. */
    void *(*open)(ValueFeed *feed);
    /* Answers one value_feed_watch(). `instances` are final, in sweep order, and may be none; see
     * run_get_state() and run_get_result(). Not called once the feed is closed, or if the run stopped before
     * they all ran: the values then stay pending. */
    void (*on_final)(void *state, ValueFeed *feed, uint32_t task, uint32_t value, IndexList instances);
    void (*free)(void *state); /* optional */
} ValueSource;

const Run *value_feed_get_run(const ValueFeed *feed);
const Project *value_feed_get_project(const ValueFeed *feed);
const Param *value_feed_get_param(const ValueFeed *feed);
/* NULL unless `param` is one of the parents. */
const Value *value_feed_get_parent_value(const ValueFeed *feed, uint32_t param);
/* For the strings and fields of values. It lives as long as the graph. */
Arena *value_feed_get_arena(ValueFeed *feed);

/* Adds values, whose labels are distinct within the feed. Their instances depend on `upstream`, unless that
 * is NO_INDEX. Returns the index in Param.values of the first; the others follow it. Returns NO_INDEX, having
 * failed the feed, if the graph would exceed MAX_INSTANCES. */
uint32_t value_feed_add(ValueFeed *feed, const Value *values, uint32_t count, uint32_t upstream);
/* Asks for on_final() with the instances of `task`, one of `watched_tasks`, that have the parents' values
 * and, unless `value` is NO_INDEX, that value of the param itself. */
void value_feed_watch(ValueFeed *feed, uint32_t task, uint32_t value);

/* Each of these ends the feed, after which calls have no effect. Gathers over the param depend on `upstream`,
 * unless that is NO_INDEX. */
void value_feed_close(ValueFeed *feed, uint32_t upstream);
/* The remaining values cannot be known in this run. One pending value stands for them. */
void value_feed_defer(ValueFeed *feed, uint32_t upstream);
/* The same, and the instances of the pending value fail with `message`. */
void value_feed_fail(ValueFeed *feed, uint32_t upstream, const char *message);
