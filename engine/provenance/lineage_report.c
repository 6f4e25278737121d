#include "engine/provenance/lineage_report.h"

#include "engine/cache/attempt_packages.h"
#include "engine/cache/results.h"
#include "engine/history/attempt_queries.h"
#include "engine/history/origin_queries.h"
#include "engine/history/result_queries.h"
#include "engine/provenance/package_report.h"
#include "engine/provenance/result_lookup.h"
#include "engine/provenance/source_recovery.h"
#include "executor/cas/file_state.h"
#include "executor/trace/dependencies.h"

#include <errno.h>
#include <unistd.h>

typedef struct {
    const Project *project;
    LineageGraph *lineage_graph;
    json_t *results, *sources, *executables, *runs;
    GHashTable *source_indexes;     /* digest and path to 1 + the index in `sources` */
    GHashTable *executables_by_set; /* dependency set id to the paths of its executables */
    GHashTable *seen;               /* runs by number, and executables by digest and path */
    GHashTable *commits;            /* by id; NULL for one that git no longer has */
    GHashTable *packages_by_list;
    PackageIndex *package_index;
} LineageReport;

static void free_json(gpointer json)
{
    json_decref(json);
}

static json_t *describe_file(const char *path, const FileDigest *content)
{
    return json_pack("{so so sb}", "path", json_from_string(path), "digest",
                     json_from_digest(&content->digest), "folder", content->kind == CONTENT_DIRECTORY);
}

static char *format_file_key(const char *path, const FileDigest *content)
{
    return g_strconcat(digest_format_hex(&content->digest).text, path, NULL);
}

typedef struct {
    const Project *project;
    Commit *commit;
    bool is_committed, is_available;
} SourceAvailability;

static void check_availability(const char *path, const FileDigest *content, void *user)
{
    SourceAvailability *availability = user;
    if (!file_digest_is_file(content) || !availability->is_available)
        return;
    g_autoptr(GBytes) blob = commit_read_file(availability->commit, path, &content->digest);
    bool is_committed = blob || commit_has_lfs_pointer(availability->commit, path, &content->digest);
    availability->is_committed &= is_committed;
    availability->is_available = is_committed || has_source_copy(availability->project, &content->digest);
}

static const char *get_storage_location(const LineageReport *report, const LineageNode *node,
                                        const LineageInput *input)
{
    if (node->commit && !g_hash_table_contains(report->commits, node->commit))
        g_hash_table_insert(report->commits, (gpointer)node->commit,
                            commit_open(report->project->root, node->commit, node->git_prefix));
    SourceAvailability availability = {
        .project = report->project,
        .commit = node->commit ? g_hash_table_lookup(report->commits, node->commit) : NULL};
    availability.is_committed = availability.commit;
    availability.is_available =
        file_digest_is_file(&input->content) || has_source_copy(report->project, &input->content.digest);
    walk_content_tree(report->project, input->path, &input->content, check_availability, &availability);
    return !availability.is_available ? NULL : availability.is_committed ? "commit" : "copy";
}

static const char *get_current_state(const Project *project, const LineageInput *input)
{
    if (faccessat(project->root_fd, input->path, R_OK, 0) != 0 && errno == EACCES)
        return "unreadable";
    FileState current_state = {0};
    file_state_read(project->digest_cache, input->path, &current_state, NULL);
    return digest_equal(&current_state.content.digest, &input->content.digest) ? "same"
           : current_state.content.kind == CONTENT_MISSING                     ? "missing"
                                                                               : "changed";
}

static size_t find_or_add_source(const LineageReport *report, const LineageNode *node,
                                 const LineageInput *input)
{
    g_autofree char *key = format_file_key(input->url ? input->url : input->path, &input->content);
    size_t ordinal = GPOINTER_TO_SIZE(g_hash_table_lookup(report->source_indexes, key));
    if (ordinal)
        return ordinal - 1;
    json_t *source = describe_file(input->url ? input->url : input->path, &input->content);
    json_object_set_new(source, "kept", json_from_string(get_storage_location(report, node, input)));
    json_object_set_new(source, "now",
                        json_string(input->url ? "same" : get_current_state(report->project, input)));
    json_array_append_new(report->sources, source);
    ordinal = json_array_size(report->sources);
    g_hash_table_insert(report->source_indexes, g_steal_pointer(&key), GSIZE_TO_POINTER(ordinal));
    return ordinal - 1;
}

static json_t *describe_inputs(const LineageReport *report, const LineageNode *node)
{
    json_t *inputs = json_array();
    for (size_t i = 0; i < node->input_count; i++) {
        const LineageInput *lineage_input = &node->inputs[i];
        json_t *input = describe_file(lineage_input->url ? lineage_input->url : lineage_input->path,
                                      &lineage_input->content);
        json_object_set_new(input, "name", json_from_string(lineage_input->input_name));
        if (lineage_input->producer)
            json_object_set_new(input, "result", json_integer(lineage_input->producer));
        else
            json_object_set_new(input, "source",
                                json_integer((json_int_t)find_or_add_source(report, node, lineage_input)));
        json_array_append_new(inputs, input);
    }
    return inputs;
}

/* Shared libraries and some modules have the executable bit too. */
static bool is_library_file(const char *path)
{
    const char *extension = strrchr(path, '.');
    return strstr(path, ".so") ||
           (extension && strstr(path, "/lib") &&
            g_strv_contains((const char *const[]){".py", ".pl", ".pm", ".rb", NULL}, extension));
}

/* Returns a borrowed array, which the results with equal packages share. */
static json_t *list_packages(const LineageReport *report, const LineageNode *node)
{
    gpointer list = GSIZE_TO_POINTER(attempt_packages_get_list_id(report->project->db, node->id));
    if (!g_hash_table_contains(report->packages_by_list, list))
        g_hash_table_insert(report->packages_by_list, list,
                            package_report_list_for_result(report->project, report->lineage_graph,
                                                           report->package_index, node));
    return g_hash_table_lookup(report->packages_by_list, list);
}

static json_t *list_executables(const LineageReport *report, int64_t set)
{
    json_t *paths = g_hash_table_lookup(report->executables_by_set, GSIZE_TO_POINTER(set));
    if (paths)
        return paths;
    g_hash_table_insert(report->executables_by_set, GSIZE_TO_POINTER(set), paths = json_array());
    Entry entry;
    for (EntryReader reader = lineage_read_dependency_set(report->lineage_graph, set);
         entry_reader_next(&reader, &entry);) {
        if (entry.tag != DEPENDENCY_PATH || entry.content.kind != CONTENT_EXECUTABLE ||
            is_library_file(entry.path))
            continue;
        json_array_append_new(paths, json_from_string(entry.path));
        if (g_hash_table_add(report->seen, format_file_key(entry.path, &entry.content)))
            json_array_append_new(report->executables,
                                  json_pack("{so so}", "path", json_from_string(entry.path), "digest",
                                            json_from_digest(&entry.content.digest)));
    }
    return paths;
}

static json_t *describe_result(const LineageReport *report, const LineageNode *node)
{
    json_t *result =
        json_pack("{sI so}", "result", (json_int_t)node->id, "workflow", json_from_string(node->workflow));
    json_object_update_new(result, history_get_attempt_summary(report->project, node->attempt));
    history_add_origin(report->project->db, node->id, result);
    json_t *outputs = json_array();
    for (size_t i = 0; i < node->output_count; i++) {
        g_autofree char *path = format_output_path(node->workflow, node->path, &node->outputs[i]);
        json_array_append_new(outputs, describe_file(path, &node->outputs[i].content));
    }
    json_object_set_new(result, "outputs", outputs);
    json_object_set_new(result, "inputs", describe_inputs(report, node));
    json_t *missing = json_array();
    for (size_t i = 0; i < node->missing_count; i++)
        json_array_append_new(missing, json_from_string(node->missing[i]));
    json_object_set_new(result, "missing", missing);
    json_object_set(result, "programs", list_executables(report, node->system_deps));
    json_object_set(result, "packages", list_packages(report, node));
    g_autofree char *action_text = results_get_action(report->project->db, node->id);
    json_auto_t *action = action_text ? json_loads(action_text, 0, NULL) : NULL;
    json_t *ignore = json_object_get(action, "ignore");
    json_object_set_new(result, "ignore", ignore ? json_incref(ignore) : json_array());
    json_t *accepted = history_get_acceptance(report->project->db, node->id);
    json_object_set_new(result, "accepted", accepted ? accepted : json_null());
    if (g_hash_table_add(report->seen, g_strdup_printf("%" G_GINT64_FORMAT, node->run)))
        json_array_append_new(report->runs, history_get_run_summary(report->project, node->run));
    return result;
}

static void add_lineage(const Project *project, LineageGraph *lineage_graph, int64_t result, json_t *document)
{
    g_autoptr(GHashTable) source_indexes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) executables_by_set = g_hash_table_new_full(NULL, NULL, NULL, free_json);
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) commits =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)commit_close);
    g_autoptr(GHashTable) packages_by_list = g_hash_table_new_full(NULL, NULL, NULL, free_json);
    g_autoptr(PackageIndex) package_index = package_index_new(project->root, NULL);
    LineageReport report = {project,      lineage_graph, json_array(),     json_array(),
                            json_array(), json_array(),  source_indexes,   executables_by_set,
                            seen,         commits,       packages_by_list, package_index};
    g_autoptr(GHashTable) visited = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) lineage = lineage_collect_ancestors(lineage_graph, result, visited);
    for (guint i = 0; i < lineage->len; i++)
        json_array_append_new(report.results, describe_result(&report, lineage->pdata[i]));

    for (const char *const *key =
             (const char *const[]){"commit", "dirty", "branch", "remote", "git_error", "run", NULL};
         *key; key++)
        json_object_set(document, *key, json_object_get(json_array_get(report.runs, 0), *key));
    for (const char *const *key =
             (const char *const[]){"workflow", "task", "params", "command", "ignore", "accepted", "packages",
                                   "user", "host", "origin", NULL};
         *key; key++)
        json_object_set(document, *key, json_object_get(json_array_get(report.results, 0), *key));
    for (const char *const *key = (const char *const[]){"commit", "dirty", "branch", "remote", NULL}; *key;
         key++)
        json_object_set(document, *key, json_object_get(json_object_get(document, "origin"), *key));
    json_object_update_new(document,
                           json_pack("{so so so so}", "results", report.results, "sources", report.sources,
                                     "programs", report.executables, "runs", report.runs));
}

json_t *lineage_report_describe_path(const Project *project, const char *path, GError **err)
{
    g_autoptr(LineageGraph) lineage_graph = lineage_graph_new(project);
    g_auto(ResultLookup) lookup = {0};
    if (!result_lookup_find(project, lineage_graph, path, &lookup, err))
        return commit_and_return_json(NULL, project->db, err);
    json_t *document =
        json_pack("{so ss sb so so}", "path", json_from_string(lookup.path), "state", lookup.state, "edited",
                  g_str_equal(lookup.state, "edited"), "original", json_from_string(lookup.original_path),
                  "digest", lookup.recorded.kind ? json_from_digest(&lookup.recorded.digest) : json_null());
    add_lineage(project, lineage_graph, lookup.node->id, document);
    return commit_and_return_json(document, project->db, err);
}

json_t *lineage_report_describe_result(const Project *project, int64_t result, GError **err)
{
    g_autoptr(LineageGraph) lineage_graph = lineage_graph_new(project);
    json_t *document = lineage_get_node(lineage_graph, result) ? json_object() : NULL;
    if (document)
        add_lineage(project, lineage_graph, result, document);
    else
        error_set(err, ERROR_INPUT, "there is no result %" G_GINT64_FORMAT, result);
    return commit_and_return_json(document, project->db, err);
}
