#include "engine/workflow/toposort.h"

#include "engine/workflow/task_params.h"

typedef enum { MARK_UNVISITED, MARK_VISITING, MARK_SORTED } Mark;

typedef struct {
    uint32_t task;
    uint32_t next; /* of its needs */
} StackFrame;

static bool report_cycle(const Workflow *workflow, const StackFrame *path, uint32_t depth, uint32_t start,
                         GError **err)
{
    g_autoptr(GString) cycle = g_string_new(NULL);
    for (uint32_t i = 0; i < depth; i++) {
        uint32_t task = path[i].task;
        if (task == start || cycle->len)
            g_string_append_printf(cycle, "%s -> ", workflow->tasks[task].id);
    }
    return fail_at(err, workflow->tasks[start].node->position,
                   "these tasks need each other in a cycle: %s%s; remove one of those inputs or deps",
                   cycle->str, workflow->tasks[start].id);
}

/* Depth first with its own stack, as chains can be very long. */
static bool sort_tasks(Workflow *workflow, GError **err)
{
    workflow->order = ARENA_NEW(&workflow->arena, uint32_t, workflow->task_count);
    g_autofree Mark *marks = g_new0(Mark, workflow->task_count);
    g_autofree StackFrame *path = g_new0(StackFrame, workflow->task_count);
    for (uint32_t root = 0, sorted_count = 0, depth = 0; sorted_count < workflow->task_count;) {
        StackFrame *frame = depth ? &path[depth - 1] : NULL;
        const IndexList *needs = frame ? &workflow->tasks[frame->task].needs : NULL;
        if (frame && frame->next == needs->count) {
            marks[frame->task] = MARK_SORTED;
            workflow->order[sorted_count++] = frame->task;
            depth--;
            continue;
        }
        uint32_t task = frame ? needs->items[frame->next++] : root++;
        if (marks[task] == MARK_VISITING)
            return report_cycle(workflow, path, depth, task, err);
        if (marks[task] == MARK_UNVISITED) {
            marks[task] = MARK_VISITING;
            path[depth++] = (StackFrame){.task = task};
        }
    }
    return true;
}

bool toposort_tasks(Workflow *workflow, GError **err)
{
    return task_params_add_needs(workflow, err) && sort_tasks(workflow, err) &&
           task_params_resolve(workflow, err);
}
