/* run_missing.c: decides the instances that need no lookup, as they lack a value or a result that they need.
 */
#include "engine/scheduler/run_internal.h"

#include "engine/workflow/graph_growth.h"
#include "engine/workflow/index_set.h"
#include "engine/workflow/late_param.h"

enum { MAX_LISTED_INSTANCES = 5 };

static bool is_trial_param(const Graph *graph, uint32_t param)
{
    return graph->params[param].late && graph->params[param].late->syntax->is_trial;
}

bool run_is_trial(const Run *run, uint32_t instance)
{
    const Graph *graph = run->context.graph;
    if (!graph_get_task(graph, instance)->is_trial)
        return false;
    uint32_t param = graph_find_pending_param(graph, instance);
    return param == NO_INDEX || !is_trial_param(graph, param);
}

static bool is_missing(const Run *run, uint32_t instance)
{
    return run_get_state(run, instance) == INSTANCE_FAILED ||
           run_get_state(run, instance) == INSTANCE_SKIPPED;
}

/* The failed instance that is the cause; NO_INDEX if the run stopped before `missing` could run. */
static uint32_t find_failure(const Run *run, uint32_t missing)
{
    Reason reason = run_get_reason(run, missing);
    return run_get_state(run, missing) == INSTANCE_FAILED ? missing
           : reason.code == REASON_UPSTREAM_FAILED        ? reason.upstream
                                                          : NO_INDEX;
}

/* True if `failure` is one of the trials that `task` spans. */
static bool is_spanned_trial(const Run *run, const Task *task, uint32_t failure)
{
    const Graph *graph = run->context.graph;
    IndexList params = failure != NO_INDEX && run_is_trial(run, failure)
                           ? graph_get_task(graph, failure)->params
                           : (IndexList){0};
    for (uint32_t slot = 0; slot < params.count; slot++)
        if (is_trial_param(graph, params.items[slot]) &&
            !index_set_contains(task->params, params.items[slot]))
            return true;
    return false;
}

/* Returns a missing producer that the instance cannot do without, or NO_INDEX. Appends the others to
 * `missing`. */
static uint32_t check_link(const Run *run, const Task *task, const InputSource *source, Span link,
                           GArray *missing)
{
    const uint32_t *producers = run->context.graph->producers + link.first;
    uint32_t missing_count = 0;
    for (uint32_t i = 0; i < link.count; i++) {
        if (!is_missing(run, producers[i]))
            continue;
        uint32_t failure = find_failure(run, producers[i]);
        if (!source->allows_missing || failure == NO_INDEX || ++missing_count == link.count ||
            !(task->allows_missing || is_spanned_trial(run, task, failure)))
            return producers[i];
        if (task->allows_missing)
            g_array_append_vals(missing, &producers[i], 1);
    }
    return NO_INDEX;
}

static bool is_source_of_own_param(const Graph *graph, const Task *task, uint32_t source)
{
    for (uint32_t slot = 0; slot < task->params.count; slot++)
        if (graph->params[task->params.items[slot]].late &&
            graph->params[task->params.items[slot]].late->task == source)
            return true;
    return false;
}

static uint32_t find_required_missing_dependency(const Run *run, uint32_t instance, GArray *missing)
{
    const Graph *graph = run->context.graph;
    const Task *task = graph_get_task(graph, instance);
    const Span *link = graph->links + graph->instances[instance].links;
    uint32_t required = NO_INDEX;
    for (const Input *input = task->inputs; input < task->inputs + task->input_count; input++)
        for (const InputSource *source = input->sources; source < input->sources + input->count; source++)
            if (source->producer != NO_INDEX &&
                (required = check_link(run, task, source, *link++, missing)) != NO_INDEX)
                return required;
    IndexList deps = adjacency_get_neighbours(&graph->deps, instance);
    for (const uint32_t *dep = deps.items; dep < deps.items + deps.count; dep++) {
        uint32_t dep_task = graph->instances[*dep].task;
        if (is_missing(run, *dep) && !is_spanned_trial(run, task, find_failure(run, *dep)) &&
            (index_set_contains(task->deps, dep_task) || is_source_of_own_param(graph, task, dep_task)))
            return *dep;
    }
    return NO_INDEX;
}

static void report_missing_instances(const Run *run, uint32_t instance, const GArray *missing)
{
    g_autoptr(GString) text = g_string_new(NULL);
    graph_append_path(run->context.graph, instance, text);
    for (guint i = 0; i < MIN(missing->len, MAX_LISTED_INSTANCES); i++)
        graph_append_path(run->context.graph, g_array_index(missing, uint32_t, i),
                          g_string_append(text, i ? ", " : " goes on without "));
    if (missing->len > MAX_LISTED_INSTANCES)
        g_string_append_printf(text, " and %u more", missing->len - MAX_LISTED_INSTANCES);
    run_emit_event(run, (RunEvent){.kind = EVENT_NOTICE, .text = text->str});
}

static bool skip_without_dependency(Run *run, uint32_t instance)
{
    g_autoptr(GArray) missing = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    uint32_t required = find_required_missing_dependency(run, instance, missing);
    if (required == NO_INDEX) {
        if (missing->len > 0)
            report_missing_instances(run, instance, missing);
        return false;
    }
    uint32_t failure = find_failure(run, required);
    run_send_to_scheduler(
        run, (SchedulerEvent){.kind = SCHEDULER_INSTANCE_SKIPPED,
                              .instance = instance,
                              .reason = failure == NO_INDEX
                                            ? run_get_reason(run, required)
                                            : (Reason){REASON_UPSTREAM_FAILED, .upstream = failure},
                              .is_outdated = scheduler_get_status(run->scheduler, required)->is_outdated &&
                                             !run->was_interrupted});
    return true;
}

/* One instance fails for a table that cannot be read, however many have its pending value. */
static bool skip_repeated_error(Run *run, uint32_t instance, const char *error)
{
    if (!run->value_failures)
        run->value_failures = g_hash_table_new(NULL, NULL);
    uint32_t first = GPOINTER_TO_UINT(g_hash_table_lookup(run->value_failures, error)) - 1;
    if (first == NO_INDEX)
        g_hash_table_insert(run->value_failures, (gpointer)error, GUINT_TO_POINTER(instance + 1));
    else
        run_send_to_scheduler(
            run, (SchedulerEvent){.kind = SCHEDULER_INSTANCE_SKIPPED,
                                  .instance = instance,
                                  .reason = {REASON_UPSTREAM_FAILED, .upstream = first},
                                  .is_outdated = scheduler_get_status(run->scheduler, first)->is_outdated});
    return first != NO_INDEX;
}

bool run_finish_without_lookup(Run *run, uint32_t instance)
{
    const Graph *graph = run->context.graph;
    if (scheduler_get_status(run->scheduler, instance)->has_missing_upstream &&
        skip_without_dependency(run, instance))
        return true;
    if (!graph_get_task(graph, instance)->is_late)
        return false;
    const char *error = graph_get_error(graph, instance);
    uint32_t param = graph_find_pending_param(graph, instance);
    if (!error && param == NO_INDEX)
        return false;
    if (error && param != NO_INDEX && skip_repeated_error(run, instance, error))
        return true;
    g_autofree char *pending =
        error ? NULL
              : g_strdup_printf("the values of '%s' are pending until task '%s' has run",
                                graph->params[param].name,
                                graph->workflow->tasks[graph->params[param].late->task].id);
    run_send_to_scheduler(
        run, (SchedulerEvent){.kind = error ? SCHEDULER_VALUE_FAILED : SCHEDULER_VALUE_PENDING,
                              .instance = instance,
                              .reason = run_build_reason(run, error ? REASON_ERROR : REASON_VALUES_PENDING,
                                                         error ? error : pending),
                              .is_outdated = param == NO_INDEX || is_trial_param(graph, param)});
    return true;
}
