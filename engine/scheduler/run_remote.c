/* run_remote.c: the part of a run's use of the remote cache that is on its own thread. */
#include "engine/scheduler/remote_session.h"
#include "engine/scheduler/run_internal.h"

bool run_fetch_output(const Run *run, uint32_t instance, const FileDigest *content, GError **err)
{
    return fetch_result_content(&run->context, run->results[instance], content, err);
}

bool run_fetch_outputs(const Run *run, uint32_t instance, GError **err)
{
    Entry output;
    for (EntryReader reader = result_read_outputs(run->results[instance]);
         entry_reader_next(&reader, &output);)
        if (!run_fetch_output(run, instance, &output.content, err))
            return false;
    return true;
}

void run_push_result(Run *run, uint32_t instance)
{
    InstanceState state = run_get_state(run, instance);
    bool is_current = state == INSTANCE_RAN ||
                      (state == INSTANCE_CACHED && run_get_reason(run, instance).code != REASON_PULLED);
    if (!run->context.remote->pushes || !is_current || !run->results[instance] ||
        graph_get_config(run->context.graph, instance)->is_volatile)
        return;
    queue_push(&run->context, instance,
               run->context.remote->options->forces_push || run_context_is_forced(&run->context, instance));
}

bool run_is_pushing(const Run *run)
{
    return run->context.remote->pushes && !blocking_pool_is_idle(run->context.remote->pushes);
}
