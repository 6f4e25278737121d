#include "engine/scheduler/unclaimed_results.h"

#include "engine/workflow/field_set.h"
#include "engine/workflow/selector.h"
#include "support/files.h"

typedef struct {
    const Result *result; /* NULL once it is claimed or unpublished */
    uint32_t task;
    bool is_retained;
    bool is_indexed; /* its path tells which groups it belongs to */
    char path[];
} Leftover;

/* A leftover, under one of the groups that its values came from. */
typedef struct GroupMember {
    Leftover *leftover;
    const char *label; /* of its value in that group */
    const struct GroupMember *next;
} GroupMember;

struct UnclaimedResults {
    const OutputSync *sync;
    GHashTable *tasks_by_label; /* to 1 + task; the late ones */
    GPtrArray *leftovers;       /* in the order of the index */
    GHashTable *paths;          /* a set of Leftover.path */
    size_t unclaimed_count;
    GHashTable *members; /* from a group's key to its first GroupMember; NULL until needed */
    GArray *ranges;      /* of PathRange */
    bool is_loaded;
    Arena *result_arena;
    GString *text;
    Arena arena;
};

static bool has_late_param(const Workflow *workflow, const Task *task)
{
    for (uint32_t slot = 0; slot < task->params.count; slot++)
        if (workflow->params[task->params.items[slot]].late)
            return true;
    return false;
}

static void add_range(UnclaimedResults *unclaimed, const Task *task)
{
    g_string_printf(unclaimed->text, "%s/", task->label);
    PathRange range = {arena_strdup(&unclaimed->arena, unclaimed->text->str), NULL};
    unclaimed->text->str[unclaimed->text->len - 1]++;
    range.end = arena_strdup(&unclaimed->arena, unclaimed->text->str);
    g_array_append_val(unclaimed->ranges, range);
}

UnclaimedResults *unclaimed_results_new(const OutputSync *sync, Arena *arena)
{
    UnclaimedResults *unclaimed = g_new(UnclaimedResults, 1);
    *unclaimed = (UnclaimedResults){.sync = sync,
                                    .tasks_by_label = g_hash_table_new(g_str_hash, g_str_equal),
                                    .leftovers = g_ptr_array_new(),
                                    .paths = g_hash_table_new(g_str_hash, g_str_equal),
                                    .ranges = g_array_new(FALSE, FALSE, sizeof(PathRange)),
                                    .result_arena = arena,
                                    .text = g_string_new(NULL)};
    const Workflow *workflow = sync->graph->workflow;
    for (uint32_t i = 0; i < workflow->task_count; i++)
        if (workflow->tasks[i].is_late)
            g_hash_table_insert(unclaimed->tasks_by_label, (gpointer)workflow->tasks[i].label,
                                GUINT_TO_POINTER(i + 1));
    for (const Task *task = workflow->tasks; task < workflow->tasks + workflow->task_count; task++)
        if (has_late_param(workflow, task))
            add_range(unclaimed, task);
    g_array_sort(unclaimed->ranges, compare_strings);
    return unclaimed;
}

void unclaimed_results_free(UnclaimedResults *unclaimed)
{
    if (!unclaimed)
        return;
    g_hash_table_unref(unclaimed->tasks_by_label);
    g_ptr_array_unref(unclaimed->leftovers);
    g_hash_table_unref(unclaimed->paths);
    g_clear_pointer(&unclaimed->members, g_hash_table_unref);
    g_array_unref(unclaimed->ranges);
    g_string_free(unclaimed->text, TRUE);
    arena_clear(&unclaimed->arena);
    g_free(unclaimed);
}

static bool add_leftover(void *user, const char *path, const Result *result)
{
    UnclaimedResults *unclaimed = user;
    g_string_append_len(g_string_truncate(unclaimed->text, 0), path, (gssize)strcspn(path, "/"));
    uint32_t task =
        GPOINTER_TO_UINT(g_hash_table_lookup(unclaimed->tasks_by_label, unclaimed->text->str)) - 1;
    if (task == NO_INDEX)
        return false;
    size_t size = strlen(path) + 1;
    Leftover *leftover = arena_alloc(&unclaimed->arena, sizeof *leftover + size);
    leftover->result = result;
    leftover->task = task;
    g_hash_table_add(unclaimed->paths, memcpy(leftover->path, path, size));
    g_ptr_array_add(unclaimed->leftovers, leftover);
    unclaimed->unclaimed_count++;
    return true;
}

LateResults unclaimed_results_get_receiver(UnclaimedResults *unclaimed)
{
    return unclaimed ? (LateResults){(const PathRange *)unclaimed->ranges->data, unclaimed->ranges->len,
                                     add_leftover, unclaimed}
                     : (LateResults){0};
}

bool unclaimed_results_are_loaded(const UnclaimedResults *unclaimed)
{
    return !unclaimed || unclaimed->is_loaded;
}

static void add_loaded_result(const char *path, const Result *result, void *unclaimed)
{
    if (is_safe_relative_path(path))
        add_leftover(unclaimed, path, result);
}

/* Returns how many are unclaimed. */
static size_t load_results(UnclaimedResults *unclaimed)
{
    const OutputSync *sync = unclaimed->sync;
    for (guint i = 0; !unclaimed->is_loaded && i < unclaimed->ranges->len; i++)
        results_load_latest_range(sync->project->db, sync->graph->workflow->name,
                                  g_array_index(unclaimed->ranges, PathRange, i), unclaimed->result_arena,
                                  add_loaded_result, unclaimed);
    unclaimed->is_loaded = true;
    return unclaimed->unclaimed_count;
}

const Result *unclaimed_results_claim(UnclaimedResults *unclaimed, uint32_t instance)
{
    if (!unclaimed)
        return NULL;
    if (!unclaimed->is_loaded &&
        has_late_param(unclaimed->sync->graph->workflow, graph_get_task(unclaimed->sync->graph, instance)))
        load_results(unclaimed);
    if (unclaimed->unclaimed_count == 0)
        return NULL;
    graph_append_path(unclaimed->sync->graph, instance, g_string_truncate(unclaimed->text, 0));
    char *path = g_hash_table_lookup(unclaimed->paths, unclaimed->text->str);
    Leftover *leftover = path ? (Leftover *)(void *)(path - offsetof(Leftover, path)) : NULL;
    unclaimed->unclaimed_count -= leftover && leftover->result;
    return leftover ? g_steal_pointer(&leftover->result) : NULL;
}

static const char *find_label(const Selector *pairs, uint32_t param)
{
    for (uint32_t i = 0; i < pairs->pair_count; i++)
        if (pairs->pairs[i].param == param)
            return pairs->pairs[i].value;
    return "";
}

/* False if the task's labels for `param` or its parents are not those of the param's groups. */
static bool has_group_labels(const Workflow *workflow, const Task *task, uint32_t param)
{
    const LateParam *late = workflow->params[param].late;
    for (const uint32_t *parent = late->parents.items;
         parent && parent < late->parents.items + late->parents.count; parent++)
        if (task_get_kept_fields(task, *parent) !=
            task_get_kept_fields(&workflow->tasks[late->task], *parent))
            return false;
    return !task_get_kept_fields(task, param);
}

static void index_leftover(UnclaimedResults *unclaimed, Leftover *leftover)
{
    const Workflow *workflow = unclaimed->sync->graph->workflow;
    const Task *task = &workflow->tasks[leftover->task];
    Selector pairs;
    if (!selector_parse(workflow, &unclaimed->arena, leftover->path, &pairs, NULL) || pairs.may_be_shortened)
        return;
    leftover->is_indexed = true;
    for (uint32_t slot = 0; slot < task->params.count; slot++) {
        uint32_t param = task->params.items[slot];
        const LateParam *late = workflow->params[param].late;
        if (!late)
            continue;
        if (!has_group_labels(workflow, task, param)) {
            leftover->is_indexed = false;
            continue;
        }
        g_string_printf(unclaimed->text, "%u", param);
        for (uint32_t i = 0; i < late->parents.count; i++)
            g_string_append(g_string_append_c(unclaimed->text, ','),
                            find_label(&pairs, late->parents.items[i]));
        GroupMember member = {leftover, find_label(&pairs, param),
                              g_hash_table_lookup(unclaimed->members, unclaimed->text->str)};
        g_hash_table_insert(unclaimed->members, g_strdup(unclaimed->text->str),
                            arena_copy(&unclaimed->arena, &member, sizeof member));
    }
}

static const GroupMember *find_members(UnclaimedResults *unclaimed, const ValueGroup *group)
{
    if (!unclaimed->members) {
        unclaimed->members = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
        for (guint i = 0; i < unclaimed->leftovers->len; i++)
            if (((Leftover *)unclaimed->leftovers->pdata[i])->result)
                index_leftover(unclaimed, unclaimed->leftovers->pdata[i]);
    }
    const Graph *graph = unclaimed->sync->graph;
    IndexList parents = graph->params[value_group_get_param(group)].late->parents;
    g_string_printf(unclaimed->text, "%u", value_group_get_param(group));
    for (const uint32_t *parent = parents.items; parent && parent < parents.items + parents.count; parent++)
        g_string_append(g_string_append_c(unclaimed->text, ','),
                        param_is_swept(&graph->params[*parent])
                            ? graph_get_parent_value(graph, group, *parent)->label
                            : "");
    return g_hash_table_lookup(unclaimed->members, unclaimed->text->str);
}

static bool unpublish_leftover(UnclaimedResults *unclaimed, Leftover *leftover, GError **err)
{
    unclaimed->unclaimed_count--;
    return output_sync_unpublish_leftover(unclaimed->sync, leftover->path, g_steal_pointer(&leftover->result),
                                          err);
}

bool unclaimed_results_handle_closed_group(UnclaimedResults *unclaimed, const ValueGroup *group, GError **err)
{
    if (!unclaimed || !unclaimed->sync->run || load_results(unclaimed) == 0)
        return true;
    g_autoptr(GHashTable) labels = NULL;
    for (const GroupMember *member = find_members(unclaimed, group); member; member = member->next) {
        member->leftover->is_retained |= value_group_is_pending(group);
        if (!member->leftover->result || value_group_is_pending(group))
            continue;
        if (!labels) {
            labels = g_hash_table_new(g_str_hash, g_str_equal);
            const Value *values = unclaimed->sync->graph->params[value_group_get_param(group)].values;
            IndexList indexes = value_group_get_values(group);
            for (uint32_t i = 0; i < indexes.count; i++)
                g_hash_table_add(labels, (gpointer)values[indexes.items[i]].label);
        }
        if (!g_hash_table_contains(labels, member->label) &&
            !unpublish_leftover(unclaimed, member->leftover, err))
            return false;
    }
    return true;
}

static bool unpublish_remaining_leftovers(UnclaimedResults *unclaimed, GError **err)
{
    const Graph *graph = unclaimed->sync->graph;
    g_autofree bool *has_pending_instance = g_new0(bool, graph->workflow->task_count);
    for (uint32_t i = graph->base->count; i < graph->count; i++)
        has_pending_instance[graph->instances[i].task] |= graph_find_pending_param(graph, i) != NO_INDEX;
    for (guint i = 0; i < unclaimed->leftovers->len; i++) {
        Leftover *leftover = unclaimed->leftovers->pdata[i];
        bool is_retained =
            leftover->is_retained || (!leftover->is_indexed && has_pending_instance[leftover->task]);
        if (leftover->result && !is_retained && !unpublish_leftover(unclaimed, leftover, err))
            return false;
    }
    return true;
}

bool unclaimed_results_finish(UnclaimedResults *unclaimed, GError **err)
{
    bool is_done = !unclaimed || !unclaimed->sync->run || load_results(unclaimed) == 0 ||
                   unpublish_remaining_leftovers(unclaimed, err);
    unclaimed_results_free(unclaimed);
    return is_done;
}
