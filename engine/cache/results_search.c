#include "engine/cache/results_search.h"

#include "executor/cas/tree.h"
#include "executor/trace/dependencies.h"
#include "executor/trace/paths.h"

typedef struct {
    char *directory;            /* results/WORKFLOW */
    GHashTable *excluded_tasks; /* the ids of those whose results do not count */
} ResultsSearch;

static bool has_listing(GBytes *set, const char *directory)
{
    Entry entry;
    for (EntryReader reader = entry_reader_open(set); entry_reader_next(&reader, &entry);)
        if (dependency_tag_is_listing(entry.tag) && g_str_equal(entry.path, directory))
            return true;
    return false;
}

static bool has_path(GBytes *entries, const char *path)
{
    Entry entry;
    for (EntryReader reader = entry_reader_open(entries); entry_reader_next(&reader, &entry);)
        if (g_str_equal(entry.path, path))
            return true;
    return false;
}

/* The id of the task whose results contain `path`, or NULL. */
static char *get_owning_task(const ResultsSearch *search, const char *path)
{
    size_t length = strlen(search->directory);
    if (!is_path_within(path, search->directory) || !path[length])
        return NULL;
    return g_strndup(path + length + 1, strcspn(path + length + 1, "/"));
}

/* Calls g_hash_table_add() or g_hash_table_remove() for each task reachable from `instance` by `edges`. */
static void update_reachable_tasks(const Graph *graph, const Adjacency *edges, uint32_t instance,
                                   gboolean (*update)(GHashTable *, gconstpointer), GHashTable *tasks)
{
    g_autofree bool *is_visited = g_new0(bool, graph->capacity);
    g_autoptr(GArray) queue = g_array_append_vals(g_array_new(FALSE, FALSE, sizeof instance), &instance, 1);
    for (guint next = 0; next < queue->len; next++) {
        IndexList neighbours = adjacency_get_neighbours(edges, g_array_index(queue, uint32_t, next));
        for (size_t i = 0; i < neighbours.count; i++) {
            if (is_visited[neighbours.items[i]])
                continue;
            is_visited[neighbours.items[i]] = true;
            update(tasks, graph_get_task(graph, neighbours.items[i])->id);
            g_array_append_vals(queue, &neighbours.items[i], 1);
        }
    }
}

static gboolean add_task(GHashTable *tasks, gconstpointer id)
{
    return g_hash_table_add(tasks, (gpointer)id);
}

/* In a graph that grows, the dependants of an instance may not exist yet. */
static void add_downstream_tasks(const Workflow *workflow, GHashTable *tasks, uint32_t start)
{
    g_autofree bool *is_downstream = g_new0(bool, workflow->task_count);
    is_downstream[start] = true;
    for (const uint32_t *task = workflow->order; task < workflow->order + workflow->task_count; task++) {
        for (uint32_t i = 0; i < workflow->tasks[*task].needs.count; i++)
            is_downstream[*task] |= is_downstream[workflow->tasks[*task].needs.items[i]];
        if (is_downstream[*task])
            add_task(tasks, workflow->tasks[*task].id);
    }
}

/* A task that is neither upstream nor downstream of `instance` is excluded unless one of its files was
 * read. */
static void find_excluded_tasks(ResultsSearch *search, const Graph *graph, uint32_t instance, GBytes *set)
{
    for (size_t task = 0; task < graph->workflow->task_count; task++)
        add_task(search->excluded_tasks, graph->workflow->tasks[task].id);
    Entry entry;
    for (EntryReader reader = entry_reader_open(set); entry_reader_next(&reader, &entry);) {
        g_autofree char *task = entry.tag == DEPENDENCY_PATH ? get_owning_task(search, entry.path) : NULL;
        if (task)
            g_hash_table_remove(search->excluded_tasks, task);
    }
    add_task(search->excluded_tasks, graph_get_task(graph, instance)->id);
    if (graph->growth)
        add_downstream_tasks(graph->workflow, search->excluded_tasks, graph->instances[instance].task);
    else
        update_reachable_tasks(graph, &graph->dependants, instance, add_task, search->excluded_tasks);
    update_reachable_tasks(graph, &graph->deps, instance, g_hash_table_remove, search->excluded_tasks);
}

static void add_partial_listing(DependencyList *list, GBytes *listed_paths, const char *directory,
                                GList *excluded_names)
{
    g_autoptr(GString) path = g_string_append_c(g_string_new(directory), '/');
    for (const GList *node = excluded_names; node; node = node->next)
        g_string_append_printf(path, "/%s", (const char *)node->data);
    GByteArray *children = g_byte_array_new();
    Entry entry;
    for (EntryReader reader = entry_reader_open(listed_paths); entry_reader_next(&reader, &entry);) {
        g_autofree char *parent = g_path_get_dirname(entry.path);
        if (g_str_equal(parent, directory))
            entries_append(children, &(Entry){entry.tag, entry.content, entry.path + strlen(directory) + 1});
    }
    g_autoptr(GBytes) entries = g_byte_array_free_to_bytes(children);
    dependency_list_add(list, DEPENDENCY_PARTIAL_LISTING, path->str,
                        digest_partial_listing(path->str, entries));
}

static DependencyList *filter_dependency_set(const ResultsSearch *search, GBytes *set)
{
    DependencyList *list = dependency_list_new();
    Entry entry;
    for (EntryReader reader = entry_reader_open(set); entry_reader_next(&reader, &entry);) {
        g_autofree char *task = get_owning_task(search, entry.path);
        bool is_replaced =
            dependency_tag_is_listing(entry.tag) && is_path_within(search->directory, entry.path);
        if (!is_replaced && !(task && g_hash_table_contains(search->excluded_tasks, task)))
            dependency_list_add(list, entry.tag, entry.path, entry.content);
    }
    return list;
}

static void replace_dependency_set(GBytes **set, DependencyList *list)
{
    g_bytes_unref(*set);
    *set = dependency_list_finish(list);
}

void narrow_results_search(const Graph *graph, uint32_t instance, JobResult *job_result)
{
    g_autofree char *directory = g_strconcat(RESULTS_DIRECTORY "/", graph->workflow->name, NULL);
    bool lists_results = has_listing(job_result->project_deps, RESULTS_DIRECTORY);
    bool lists_workflow = has_listing(job_result->project_deps, directory);
    if (!lists_results && !lists_workflow)
        return;
    g_autoptr(GHashTable) excluded_tasks = g_hash_table_new(g_str_hash, g_str_equal);
    ResultsSearch search = {directory, excluded_tasks};
    /* Before the first result is published, a search finds no directory to enter. */
    bool is_search = lists_workflow || !has_path(job_result->listed_paths, directory);
    if (is_search)
        find_excluded_tasks(&search, graph, instance, job_result->project_deps);
    DependencyList *project_deps = filter_dependency_set(&search, job_result->project_deps);
    if (lists_results)
        add_partial_listing(project_deps, job_result->listed_paths, RESULTS_DIRECTORY,
                            &(GList){.data = (gpointer)graph->workflow->name});
    g_autoptr(GList) task_ids = g_list_sort(g_hash_table_get_keys(excluded_tasks), (GCompareFunc)strcmp);
    if (is_search)
        add_partial_listing(project_deps, job_result->listed_paths, directory, task_ids);
    replace_dependency_set(&job_result->project_deps, project_deps);
    replace_dependency_set(&job_result->system_deps, filter_dependency_set(&search, job_result->system_deps));
}
