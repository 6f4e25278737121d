#include "engine/scheduler/checkpoints.h"

#include "support/units.h"

typedef struct {
    CheckpointOptions options; /* first, so that a pointer to it is one to the whole */
    ActionCache *cache;
    uint32_t instance;
    char *task, *instance_path;
} InstanceCheckpoint;

static bool is_task_output(void *user, const char *path)
{
    const InstanceCheckpoint *checkpoint = user;
    return action_cache_is_task_output(checkpoint->cache, checkpoint->instance, path);
}

char *format_checkpoint_task(const Graph *graph, uint32_t instance)
{
    return g_strconcat(graph->workflow->name, "/", graph_get_task(graph, instance)->id, NULL);
}

CheckpointOptions *checkpoint_options_new(const RunContext *context, uint32_t instance,
                                          uint32_t attempt_number)
{
    const Graph *graph = context->graph;
    InstanceCheckpoint *checkpoint = g_new(InstanceCheckpoint, 1);
    *checkpoint = (InstanceCheckpoint){.cache = context->cache,
                                       .instance = instance,
                                       .task = format_checkpoint_task(graph, instance),
                                       .instance_path = graph_format_path(graph, instance)};
    checkpoint->options =
        (CheckpointOptions){.task = checkpoint->task,
                            .instance = checkpoint->instance_path,
                            .should_discard = attempt_number == 1 && run_context_is_forced(context, instance),
                            .is_task_output = is_task_output,
                            .user = checkpoint};
    return &checkpoint->options;
}

void checkpoint_options_free(CheckpointOptions *options)
{
    InstanceCheckpoint *checkpoint = (InstanceCheckpoint *)options;
    if (!checkpoint)
        return;
    g_free(checkpoint->task);
    g_free(checkpoint->instance_path);
    g_free(checkpoint);
}

char *describe_resumable_checkpoint(const RunContext *context, uint32_t instance, const Digest *key)
{
    const Project *project = context->project;
    g_auto(Checkpoint) checkpoint;
    checkpoint_init(&checkpoint, project->root, key);
    CheckpointOptions *options = checkpoint_options_new(context, instance, 1);
    double save_time = 0;
    bool is_resumable = checkpoint_is_resumable(
        &checkpoint, &(FileContext){project->root, project->digest_cache}, options, &save_time);
    checkpoint_options_free(options);
    g_autofree char *timestamp = is_resumable ? format_timestamp(save_time) : NULL;
    return timestamp ? g_strconcat("will resume from its checkpoint of ", timestamp, NULL) : NULL;
}

void remove_completed_checkpoint(const RunContext *context, const Digest *key)
{
    g_auto(Checkpoint) checkpoint;
    checkpoint_init(&checkpoint, context->project->root, key);
    /* Until the commit, a killed run would lose the result. gc removes a checkpoint that is left behind. */
    if (db_commit(context->project->db, NULL))
        checkpoint_remove_directory(checkpoint.directory, NULL);
}
