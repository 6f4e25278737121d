#include "engine/provenance/snapshot.h"

#include "engine/history/result_queries.h"
#include "engine/provenance/recorded_workflow.h"
#include "engine/provenance/source_recovery.h"
#include "engine/workflow/selector.h"
#include "engine/workflow/workflow_reader.h"
#include "executor/trace/dependencies.h"
#include "executor/trace/paths.h"

static int compare_names(gconstpointer a, gconstpointer b, gpointer unused G_GNUC_UNUSED)
{
    return strcmp(a, b);
}

GTree *string_tree_new(GDestroyNotify free_value)
{
    return g_tree_new_full(compare_names, NULL, g_free, free_value);
}

Workflow *snapshot_parse_workflow(const Snapshot *snapshot)
{
    g_autofree const char **overrides =
        json_array_to_strv(json_object_get(json_object_get(snapshot->run, "request"), "sets"));
    return snapshot->definition
               ? workflow_parse_recorded(snapshot->file, g_bytes_get_data(snapshot->definition, NULL),
                                         g_bytes_get_size(snapshot->definition), overrides,
                                         load_recorded_source_files(snapshot->project, snapshot->id), NULL)
               : NULL;
}

/* A run with targets or recipes does not validate the results of unselected instances, so they are
 * excluded unless `includes_unselected`. */
static void load_instances(Snapshot *snapshot, bool includes_unselected)
{
    const json_t *request = json_object_get(snapshot->run, "request");
    g_autofree const char **recipes = json_array_to_strv(json_object_get(request, "recipes"));
    g_autofree const char **targets = json_array_to_strv(json_object_get(request, "targets"));
    g_autoptr(Workflow) workflow =
        !includes_unselected && (*recipes || *targets) ? snapshot_parse_workflow(snapshot) : NULL;
    g_autoptr(Graph) graph = workflow ? graph_expand(workflow, recipes, targets, NULL) : NULL;
    g_autoptr(GHashTable) unselected_paths = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (uint32_t i = 0; graph && i < graph->count; i++)
        if (!graph->instances[i].is_selected)
            g_hash_table_add(unselected_paths, graph_format_path(graph, i));
    g_auto(Query) cursor = history_query_run_results(snapshot->project->db, snapshot->id);
    for (ResultRow row; history_next_result(&cursor, &row);) {
        g_autofree char *path = graph ? selection_generalize_path(graph, row.path) : NULL;
        if (graph && (!path || g_hash_table_contains(unselected_paths, path)))
            continue;
        InstanceResult instance = {arena_strdup(&snapshot->arena, row.path),
                                   lineage_get_node(snapshot->lineage_graph, row.result)};
        if (instance.node)
            g_array_append_val(snapshot->instances, instance);
    }
}

typedef struct {
    Snapshot *snapshot;
    GHashTable *output_paths; /* the paths that the run's own tasks write */
    const LineageInput *input;
} SourceCollector;

static void add_source(const char *path, const FileDigest *content, void *user)
{
    const SourceCollector *collector = user;
    Snapshot *snapshot = collector->snapshot;
    if (lookup_enclosing_path(collector->output_paths, path, NULL))
        return;
    const LineageInput *existing = g_tree_lookup(snapshot->sources, path);
    LineageInput source = {.path = arena_strdup(&snapshot->arena, path),
                           .input_name = collector->input->input_name || !existing
                                             ? collector->input->input_name
                                             : existing->input_name,
                           .content = *content};
    g_tree_insert(snapshot->sources, g_strdup(path), arena_copy(&snapshot->arena, &source, sizeof source));
}

static void load_sources(Snapshot *snapshot)
{
    g_autofree char *results_directory = g_strconcat(RESULTS_DIRECTORY "/", snapshot->workflow, NULL);
    g_autoptr(GHashTable) output_paths = g_hash_table_new(g_str_hash, g_str_equal);
    g_hash_table_add(output_paths, results_directory);
    for (guint i = 0; i < snapshot->instances->len; i++) {
        const LineageNode *node = g_array_index(snapshot->instances, InstanceResult, i).node;
        for (size_t k = 0; k < node->output_count; k++)
            if (node->outputs[k].tag == DEPENDENCY_WRITTEN)
                g_hash_table_add(output_paths, (gpointer)node->outputs[k].path);
    }
    for (guint i = 0; i < snapshot->instances->len; i++) {
        const LineageNode *node = g_array_index(snapshot->instances, InstanceResult, i).node;
        for (size_t k = 0; k < node->input_count; k++) {
            const LineageInput *input = &node->inputs[k],
                               *existing = input->is_task_output
                                               ? input
                                               : g_tree_lookup(snapshot->sources, input->path);
            if (!existing || !file_digest_equal(&existing->content, &input->content) ||
                (input->input_name && !existing->input_name))
                walk_content_tree(snapshot->project, input->path, &input->content, add_source,
                                  &(SourceCollector){snapshot, output_paths, input});
        }
    }
}

/* The files that the workflow was read from count as its declared inputs. */
static void load_workflow_sources(Snapshot *snapshot)
{
    g_auto(Query) cursor = history_query_run_sources(snapshot->project->db, snapshot->id);
    LineageInput source = {.input_name = "workflow", .content.kind = CONTENT_FILE};
    for (const char *path = NULL; history_next_run_source(&cursor, &path, &source.content.digest);) {
        source.path = arena_strdup(&snapshot->arena, path);
        g_tree_insert(snapshot->sources, g_strdup(path),
                      arena_copy(&snapshot->arena, &source, sizeof source));
    }
}

static void load_run(Snapshot *snapshot)
{
    const Project *project = snapshot->project;
    g_auto(RunRow) row = {0};
    if (!history_read_run(project->db, snapshot->id, &row))
        return;
    snapshot->workflow = arena_strdup(&snapshot->arena, row.workflow);
    snapshot->file = arena_strdup(&snapshot->arena, row.file);
    snapshot->root = arena_strdup(&snapshot->arena, row.root);
    snapshot->git_prefix = arena_strdup(&snapshot->arena, row.git_prefix);
    snapshot->commit =
        commit_open(project->root, json_get_string_field(snapshot->run, "commit"), snapshot->git_prefix);
    if (row.has_definition)
        snapshot->definition = recover_source(project, snapshot->commit, snapshot->file,
                                              &(FileDigest){CONTENT_FILE, row.definition});
    if (row.has_deleted_files)
        snapshot->deleted_files = source_archive_read_bytes(project->db, &row.deleted_files);
}

/* A file that only a failed attempt read is the one that the user then fixes. */
static void load_failure_sources(Snapshot *snapshot)
{
    g_autoptr(GArray) sets = history_list_failure_dependency_sets(snapshot->project->db, snapshot->id);
    g_autofree char *results_directory = g_strconcat(RESULTS_DIRECTORY "/", snapshot->workflow, NULL);
    Entry entry;
    for (guint i = 0; i < sets->len; i++) {
        for (EntryReader set =
                 lineage_read_dependency_set(snapshot->lineage_graph, g_array_index(sets, int64_t, i));
             entry_reader_next(&set, &entry);) {
            if (entry.tag != DEPENDENCY_PATH || !file_digest_is_file(&entry.content) ||
                !is_project_relative_path(entry.path) || is_path_within(entry.path, results_directory))
                continue;
            const LineageInput *existing = g_tree_lookup(snapshot->sources, entry.path);
            LineageInput source = {.path = arena_strdup(&snapshot->arena, entry.path),
                                   .input_name = existing ? existing->input_name : NULL,
                                   .content = entry.content};
            g_tree_insert(snapshot->sources, g_strdup(entry.path),
                          arena_copy(&snapshot->arena, &source, sizeof source));
        }
    }
}

static Snapshot *load_snapshot(const Project *project, int64_t run, bool is_for_comparison, GError **err)
{
    g_autoptr(Snapshot) snapshot = g_new(Snapshot, 1);
    *snapshot = (Snapshot){.project = project,
                           .lineage_graph = lineage_graph_new(project),
                           .id = run,
                           .run = history_get_run_summary(project, run),
                           .instances = g_array_new(FALSE, FALSE, sizeof(InstanceResult)),
                           .sources = string_tree_new(NULL)};
    load_run(snapshot);
    if (!snapshot->workflow) {
        error_set(err, ERROR_INPUT, "there is no run %" G_GINT64_FORMAT, run);
        return NULL;
    }
    load_instances(snapshot, is_for_comparison);
    load_workflow_sources(snapshot);
    load_sources(snapshot);
    if (is_for_comparison)
        load_failure_sources(snapshot);
    return g_steal_pointer(&snapshot);
}

Snapshot *snapshot_load(const Project *project, int64_t run, GError **err)
{
    return load_snapshot(project, run, false, err);
}

Snapshot *snapshot_load_for_comparison(const Project *project, int64_t run, GError **err)
{
    return load_snapshot(project, run, true, err);
}

void snapshot_free(Snapshot *snapshot)
{
    if (!snapshot)
        return;
    lineage_graph_free(snapshot->lineage_graph);
    json_decref(snapshot->run);
    commit_close(snapshot->commit);
    g_bytes_unref(snapshot->definition);
    g_bytes_unref(snapshot->deleted_files);
    g_array_unref(snapshot->instances);
    g_tree_unref(snapshot->sources);
    arena_clear(&snapshot->arena);
    g_free(snapshot);
}

GArray *snapshot_list_dependency_sets(const Snapshot *snapshot)
{
    GArray *sets = g_array_new(FALSE, FALSE, sizeof(int64_t));
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < 2 * snapshot->instances->len; i++) {
        const LineageNode *node = g_array_index(snapshot->instances, InstanceResult, i / 2).node;
        int64_t set = i % 2 ? node->system_deps : node->project_deps;
        if (set && g_hash_table_add(seen, GSIZE_TO_POINTER(set)))
            g_array_append_val(sets, set);
    }
    return sets;
}

static void add_file(const char *path, const FileDigest *content, void *files)
{
    if (file_digest_is_file(content))
        g_tree_insert(files, g_strdup(path), g_memdup2(content, sizeof *content));
}

GTree *snapshot_list_output_files(const Snapshot *snapshot, const InstanceResult *instance)
{
    GTree *files = string_tree_new(g_free);
    for (size_t i = 0; i < instance->node->output_count; i++) {
        const Entry *output = &instance->node->outputs[i];
        walk_content_tree(snapshot->project, output->path, &output->content, add_file, files);
    }
    return files;
}

void snapshot_add_incompleteness_notes(const Snapshot *snapshot, json_t *notes)
{
    const char *status = json_get_string_field(snapshot->run, "status");
    if (json_get_boolean_field(snapshot->run, "pruned"))
        json_array_append_new(
            notes,
            json_from_format("`xpflow gc` has removed some results of run %" G_GINT64_FORMAT, snapshot->id));
    if (json_get_string_field(snapshot->run, "git_error"))
        json_array_append_new(
            notes, json_from_format("run %" G_GINT64_FORMAT " could not read its git repository, so "
                                    "it has no commit and no copies of its sources: %s",
                                    snapshot->id, json_get_string_field(snapshot->run, "git_error")));
    if (g_strcmp0(status, "done") != 0 && g_strcmp0(status, "accepted") != 0)
        json_array_append_new(notes,
                              json_from_format("run %" G_GINT64_FORMAT
                                               " did not finish (%s), so only the results that it had count",
                                               snapshot->id, status));
}
