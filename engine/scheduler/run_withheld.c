#include "engine/scheduler/run_withheld.h"

#include "engine/scheduler/checkpoints.h"
#include "engine/scheduler/remote_lookup.h"
#include "engine/scheduler/run_internal.h"

bool run_withhold_instance(Run *run, uint32_t instance)
{
    const Graph *graph = run->context.graph;
    if (instance >= run->withheld_count) {
        run->withheld_count = graph->count;
        g_free(run->is_withheld);
        run->is_withheld = g_new0(bool, run->withheld_count);
        graph_select_instances(graph, run->options.withheld, run->is_withheld, NULL);
    }
    if (!run->is_withheld[instance])
        return false;
    run->has_unrestored_input |= !action_cache_restore_upstream(run->context.cache, instance);
    run_report_restored_side_outputs(run);
    run_send_to_scheduler(run, (SchedulerEvent){.kind = SCHEDULER_INSTANCE_SKIPPED,
                                                .instance = instance,
                                                .reason.code = REASON_RUN_STOPPED});
    return true;
}

bool run_is_withheld_instance_ready(const Run *run)
{
    const Graph *graph = run->context.graph;
    for (uint32_t i = 0; i < graph->count; i++)
        if (graph->instances[i].is_selected && (run_get_reason(run, i).code == REASON_RESTORABLE ||
                                                run_get_reason(run, i).code == REASON_PULLABLE))
            return false;
    return !run->has_unrestored_input &&
           run_get_state_count(run, INSTANCE_WOULD_RUN) + run_get_state_count(run, INSTANCE_MAY_RUN) == 0;
}

ActiveAttempt *run_build_withheld_attempt(const Run *run, uint32_t instance, GError **err)
{
    const RunContext *context = &run->context;
    g_auto(BuiltAction) built_action = {0};
    if (!compute_instance_key(&built_action, &context->action_context, instance, context->validator, true,
                              err) ||
        !fetch_action_inputs(context, &built_action, err))
        return NULL;
    g_autoptr(GBytes) sources = g_bytes_new_static(built_action.sources->data, built_action.sources->len);
    Resources needs = graph_get_config(context->graph, instance)->needs;
    ActiveAttempt *attempt = attempt_new(
        context, &(SchedulerCommand){.instance = instance, .needs = needs, .thread_count = needs.cpus},
        sources, NULL, err);
    if (attempt) /* the paths of its input files point into these */
        attempt->built_action.sources = g_steal_pointer(&built_action.sources);
    return attempt;
}

bool run_would_resume_attempt(const Run *run, const ActiveAttempt *attempt)
{
    g_autofree char *description =
        describe_resumable_checkpoint(&run->context, attempt->start.instance, &attempt->job.key);
    return description;
}
