/* graph.h: a workflow expanded into instances. It is immutable once expanded, but see graph_growth.h. */
#pragma once

#include "engine/workflow/template.h"
#include "executor/job.h"

/* What follows from an instance's params, except its command and inputs. Instances that agree share one. */
typedef struct {
    KeyValueList outputs;  /* name to file */
    KeyValueList settings; /* of a built-in, with the defaults filled in */
    const char *version;   /* of a built-in: the digest of the sources that it uses */
    Resources needs;
    RetryMemory retry_memory;
    double timeout, grace_seconds;
    uint32_t retries;
    bool is_volatile;          /* never cached */
    bool runs_commands;        /* false for a built-in that reads nothing but its inputs */
    bool has_pending_settings; /* of a built-in, whose outputs may therefore be unknown */
    const char *error;         /* why a late value makes it invalid; or NULL */
    uint32_t first_instance;   /* the first instance that has it */
} InstanceConfig;

typedef struct {
    uint32_t first, count;
} Span;

typedef struct {
    uint32_t task, recipe, config;
    uint32_t values; /* in Graph.values: one for each of the task's params */
    uint32_t links;  /* in Graph.links: one for each source that is a task's output, in the order of inputs */
    bool is_selected;
} Instance;

typedef struct {
    uint32_t *first; /* one more than there are instances */
    uint32_t *items;
} Adjacency;

enum { MAX_EDGES = 50000000, MAX_DIRECTORY_NAME_LENGTH = 220 };

typedef struct GraphGrowth GraphGrowth;
typedef struct Selection Selection;

/* Every instance comes after all that it depends on. */
typedef struct Graph Graph;
struct Graph {
    const Workflow *workflow;
    Param *params; /* the workflow's, with the values that a run has added */
    Instance *instances;
    _Atomic uint32_t count;
    uint32_t capacity; /* the count that it can reach */
    uint32_t producer_count;
    const Selection *selection;
    IndexList *task_instances; /* by task, in sweep order */
    uint32_t *values;
    Span *links;         /* in `producers` */
    uint32_t *producers; /* instances */
    Adjacency deps;
    Adjacency dependants; /* only without `growth` */
    InstanceConfig *configs;
    uint32_t config_count;
    const char *builtins_version; /* of all built-ins together, which a worker must match */
    /* These are NULL unless the workflow has late tasks. */
    Graph *base; /* the instances of the other tasks, which come first here too */
    GraphGrowth *growth;
    GHashTable *instance_errors;
    GHashTable *configs_by_values;
    Arena arena;
};

/* Both lists end in NULL, and may be NULL for all. They only decide which instances are selected. Each late
 * param has only a pending value; a Run grows a graph of its own. */
Graph *graph_expand(const Workflow *workflow, const char *const *recipes, const char *const *targets,
                    GError **err);
void graph_growth_free(GraphGrowth *growth);
/* Without instances. */
Graph *graph_new(const Workflow *workflow);
Graph *graph_ref(const Graph *graph);
/* Releases one reference. */
void graph_free(Graph *graph);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Graph, graph_free)

static inline const Task *graph_get_task(const Graph *graph, uint32_t instance)
{
    return &graph->workflow->tasks[graph->instances[instance].task];
}

static inline const InstanceConfig *graph_get_config(const Graph *graph, uint32_t instance)
{
    return &graph->configs[graph->instances[instance].config];
}

static inline IndexList adjacency_get_neighbours(const Adjacency *adjacency, uint32_t instance)
{
    return (IndexList){adjacency->items + adjacency->first[instance],
                       adjacency->first[instance + 1] - adjacency->first[instance]};
}

/* Of one task, or of all if `task` is NO_INDEX. */
uint32_t graph_count_selected(const Graph *graph, uint32_t task);
/* True if `task` has, or may get, more than one instance. Safe from any thread. */
bool graph_has_several_instances(const Graph *graph, uint32_t task);
/* Appends the instances that depend directly on `instance` to `dependants`. */
void graph_list_dependants(const Graph *graph, uint32_t instance, GArray *dependants);
/* Whether `exclude` drops this combination of values of the params of `task`. */
bool graph_is_excluded(const Graph *graph, const Task *task, const uint32_t *values);
Bindings graph_get_bindings(const Graph *graph, uint32_t instance);
/* NULL if the instance does not have this param. */
const Value *graph_get_value(const Graph *graph, uint32_t instance, uint32_t param);

/* Appends "k=v,k=v" for those of its params that are in `only`; or, if that is NULL, that have several
 * values. The params have the names that `task` has for them. */
void graph_append_label(const Graph *graph, uint32_t instance, const Task *task, const IndexList *only,
                        GString *out);
/* Appends "TASK" or "TASK/k=v,k=v": the instance's name, and its directory in the workflow's results. */
void graph_append_path(const Graph *graph, uint32_t instance, GString *out);
char *graph_format_path(const Graph *graph, uint32_t instance);
/* Appends all of its params as a JSON object. */
void graph_append_params(const Graph *graph, uint32_t instance, GString *json);

/* Sets `chosen[instance]` for those that "TASK" or "TASK/k=v,k=v" stands for; params may be left out. */
bool graph_select_instances(const Graph *graph, const char *selector, bool *selected, GError **err);
