#include "engine/scheduler/environment_set.h"

#include "engine/workflow/template.h"

typedef struct {
    const Environment *environment;
    GError *error;
} ResolvedEnvironment;

struct EnvironmentSet {
    const Workflow *workflow;
    ResolverOptions options;
    RunRecorder *recorder;       /* or NULL */
    const Environment **by_task; /* atomic; set only where all instances share one environment */
    GMutex lock;                 /* guards the rest */
    GHashTable *by_declaration;  /* to ResolvedEnvironment */
    Arena arena;
};

static void clear_resolved(gpointer resolved)
{
    g_clear_error(&((ResolvedEnvironment *)resolved)->error);
}

EnvironmentSet *environment_set_new(Project *project, const Workflow *workflow, LockMode mode)
{
    EnvironmentSet *set = g_new(EnvironmentSet, 1);
    *set = (EnvironmentSet){
        .workflow = workflow,
        .options = {.root = project->root, .digest_cache = project->digest_cache, .mode = mode},
        .by_task = g_new0(const Environment *, workflow->task_count),
        .by_declaration = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, clear_resolved)};
    return set;
}

void environment_set_free(EnvironmentSet *set)
{
    if (!set)
        return;
    g_hash_table_unref(set->by_declaration);
    g_free(set->by_task);
    arena_clear(&set->arena);
    g_free(set);
}

void environment_set_attach_recorder(EnvironmentSet *set, RunRecorder *recorder)
{
    set->recorder = recorder;
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, set->by_declaration);
    for (const ResolvedEnvironment *resolved = NULL;
         g_hash_table_iter_next(&iterator, NULL, (gpointer *)&resolved);)
        if (resolved->environment)
            run_recorder_add_environment(recorder, resolved->environment);
}

void environment_set_replace_listener(EnvironmentSet *set, EnvironmentListener listener)
{
    set->options.listener = listener;
}

static bool has_placeholders(const Task *task)
{
    for (uint32_t i = 0; i < task->environment.count; i++)
        if (!template_get_literal(&task->environment.items[i].value))
            return true;
    return false;
}

static bool uses_environment(const Graph *graph, uint32_t instance)
{
    return graph_get_task(graph, instance)->environment.count > 0 &&
           graph_get_config(graph, instance)->runs_commands;
}

/* Returns the kind, the specification, and the name and value of each option. */
static GStrv fill_declaration(const Graph *graph, uint32_t instance, GError **err)
{
    Bindings bindings = graph_get_bindings(graph, instance);
    const Settings *settings = &bindings.task->environment;
    g_autoptr(GStrvBuilder) fields = g_strv_builder_new();
    g_autoptr(GString) value = g_string_new(NULL);
    for (uint32_t i = 0; i < settings->count; i++) {
        if (!template_fill(&settings->items[i].value, &bindings, g_string_truncate(value, 0), err))
            return NULL;
        g_strv_builder_add_many(fields, settings->items[i].name, value->str, NULL);
    }
    return g_strv_builder_end(fields);
}

static const Environment *resolve_declaration(EnvironmentSet *set, char **fields, GError **err)
{
    size_t count = g_strv_length(fields) / 2;
    KeyValue *pairs = ARENA_NEW(&set->arena, KeyValue, count);
    for (size_t i = 0; i < count; i++)
        pairs[i] = (KeyValue){arena_strdup(&set->arena, fields[2 * i]),
                              arena_strdup(&set->arena, fields[2 * i + 1])};
    const Environment declared = {
        .kind = pairs[0].name, .specification = pairs[0].value, .options = {pairs + 1, count - 1}};
    return environment_resolve(&set->arena, &declared, &set->options, err);
}

/* A result that is not `is_final` is not used for a task with a late environment. */
static const Environment *find_or_resolve(EnvironmentSet *set, const Graph *graph, uint32_t instance,
                                          bool is_final, GError **err)
{
    const Task *task = graph_get_task(graph, instance);
    g_auto(GStrv) fields = fill_declaration(graph, instance, err);
    if (!fields)
        return NULL;
    g_autofree char *joined = g_strjoinv("\x01", fields);
    g_autofree char *key =
        g_strconcat(is_final && task_has_late_environment(task) ? task->id : "", "\x01", joined, NULL);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&set->lock);
    ResolvedEnvironment *resolved = g_hash_table_lookup(set->by_declaration, key);
    if (!resolved) {
        resolved = ARENA_NEW(&set->arena, ResolvedEnvironment, 1);
        resolved->environment = resolve_declaration(set, fields, &resolved->error);
        g_hash_table_insert(set->by_declaration, g_steal_pointer(&key), resolved);
        if (resolved->environment && set->recorder)
            run_recorder_add_environment(set->recorder, resolved->environment);
    }
    if (resolved->environment && task->builtin && environment_is_container(resolved->environment))
        error_set(err, ERROR_INPUT,
                  "a built-in that runs commands cannot use a container; give it `environment: none`");
    else if (resolved->environment)
        return resolved->environment;
    else
        g_propagate_error(err, g_error_copy(resolved->error));
    error_add_position(err, task->environment.items[0].value.node->position);
    error_add_context(err, "for the environment of task '%s'", task->id);
    return NULL;
}

bool environment_set_resolve(EnvironmentSet *set, const Graph *graph, uint32_t instance,
                             const Environment **environment, GError **err)
{
    *environment = NULL;
    if (!uses_environment(graph, instance))
        return true;
    const Environment **shared = &set->by_task[graph->instances[instance].task];
    if ((*environment = g_atomic_pointer_get(shared)))
        return true;
    /* In a dry run, the task that is to write the specification has not run. No result has this id. */
    static const Environment pending = {.id = "pending"};
    bool may_be_pending =
        set->options.mode == LOCK_CHECK && task_has_late_environment(graph_get_task(graph, instance));
    *environment = find_or_resolve(set, graph, instance, true, may_be_pending ? NULL : err);
    *environment = *environment || !may_be_pending ? *environment : &pending;
    if (!has_placeholders(graph_get_task(graph, instance)))
        g_atomic_pointer_set(shared, *environment);
    return *environment;
}

bool environment_set_lock_graph(EnvironmentSet *set, const Graph *graph, GError **err)
{
    for (uint32_t task_index = 0; task_index < set->workflow->task_count; task_index++) {
        const Task *task = &set->workflow->tasks[task_index];
        IndexList instances = graph->task_instances[task_index];
        for (uint32_t i = 0; task->environment.count > 0 && i < instances.count; i++) {
            uint32_t instance = instances.items[i];
            if (!graph->instances[instance].is_selected || !uses_environment(graph, instance))
                continue;
            bool is_late = task_has_late_environment(task);
            if (!find_or_resolve(set, graph, instance, false, is_late ? NULL : err) && !is_late)
                return false;
            if (!has_placeholders(task))
                break;
        }
    }
    return true;
}
