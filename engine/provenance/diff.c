#include "engine/provenance/diff.h"

#include "engine/provenance/package_report.h"
#include "engine/provenance/project_location.h"
#include "engine/provenance/snapshot.h"
#include "engine/provenance/source_recovery.h"
#include "executor/trace/dependencies.h"
#include "executor/trace/paths.h"
#include "support/json_writer.h"
#include "support/metrics/metric_set.h"

#include <git2.h>
#include <math.h>

enum { BEFORE, AFTER, MAX_DIFF_TEXT_SIZE = 1 << 20 };

typedef struct {
    const Project *project;
    Snapshot *runs[2];
    json_t *document;
} Comparison;

static void append_difference(const Comparison *comparison, const char *list_name, json_t *item)
{
    json_array_append_new(json_object_get(comparison->document, list_name), item);
}

static const char *get_change_kind(const void *before, const void *after)
{
    return !before ? "added" : !after ? "removed" : "changed";
}

/* Returns the sorted union of the keys, with NULL values. */
static GTree *merge_tree_keys(GTree *before, GTree *after)
{
    GTree *names = string_tree_new(NULL);
    for (EACH_NODE(node, before))
        g_tree_insert(names, g_strdup(g_tree_node_key(node)), NULL);
    for (EACH_NODE(node, after))
        g_tree_insert(names, g_strdup(g_tree_node_key(node)), NULL);
    return names;
}

/* Returns a {"name", "before", "after"} for each field that differs. Takes ownership of both objects. */
static json_t *compare_json_fields(json_t *before, json_t *after)
{
    json_t *changes = json_array(), *unused = NULL;
    json_auto_t *merged = json_copy(after);
    json_object_update_missing(merged, before);
    const char *name = NULL;
    json_object_foreach(merged, name, unused) {
        json_t *old = json_object_get(before, name), *new = json_object_get(after, name);
        if (!json_equal(old, new))
            json_array_append_new(changes,
                                  json_pack("{ss sO? sO?}", "name", name, "before", old, "after", new));
    }
    json_decref(before);
    json_decref(after);
    return changes;
}

static int append_patch_line(const git_diff_delta *delta G_GNUC_UNUSED, const git_diff_hunk *hunk,
                             const git_diff_line *line, void *patch)
{
    if (strchr(" +-", line->origin))
        g_string_append_c(patch, line->origin);
    if (hunk)
        g_string_append_len(patch, line->content, (gssize)line->content_len);
    return 0;
}

/* Returns the hunks of a unified diff; JSON null if either side is NULL, too large or binary. */
static json_t *create_patch(GBytes *before, GBytes *after)
{
    if (!before || !after || MAX(g_bytes_get_size(before), g_bytes_get_size(after)) > MAX_DIFF_TEXT_SIZE)
        return json_null();
    git_patch *patch = NULL;
    g_autoptr(GString) text = g_string_new(NULL);
    if (git_patch_from_buffers(&patch, g_bytes_get_data(before, NULL), g_bytes_get_size(before), NULL,
                               g_bytes_get_data(after, NULL), g_bytes_get_size(after), NULL, NULL) == 0)
        git_patch_print(patch, append_patch_line, text);
    git_patch_free(patch);
    return json_from_string(text->len ? text->str : NULL);
}

static GBytes *recover_file_version(const Comparison *comparison, int side, const char *path,
                                    const FileDigest *content)
{
    return content ? recover_source(comparison->project, comparison->runs[side]->commit, path, content)
                   : NULL;
}

static json_t *describe_change(const char *path, const FileDigest *before, const FileDigest *after)
{
    return json_pack("{so ss so so}", "path", json_from_string(path), "change",
                     get_change_kind(before, after), "before",
                     before ? json_from_digest(&before->digest) : json_null(), "after",
                     after ? json_from_digest(&after->digest) : json_null());
}

static void compare_definitions(const Comparison *comparison)
{
    GBytes *before = comparison->runs[BEFORE]->definition, *after = comparison->runs[AFTER]->definition;
    if (!before || !after || g_bytes_equal(before, after))
        return;
    const FileDigest old = {CONTENT_FILE, compute_bytes_digest(before)},
                     new = {CONTENT_FILE, compute_bytes_digest(after)};
    json_t *change = describe_change(comparison->runs[AFTER]->file, &old, &new);
    json_object_set_new(change, "patch", create_patch(before, after));
    append_difference(comparison, "code", change);
}

static void compare_source(const Comparison *comparison, const char *path)
{
    const LineageInput *old = g_tree_lookup(comparison->runs[BEFORE]->sources, path),
                       *new = g_tree_lookup(comparison->runs[AFTER]->sources, path),
                       *source = new ? new : old;
    if (!file_digest_is_file(&source->content) ||
        (old && new &&file_digest_equal(&old->content, &new->content)))
        return;
    json_t *change = describe_change(path, old ? &old->content : NULL, new ? &new->content : NULL);
    bool is_code = lineage_input_is_code(source), should_create_patch = is_code || (old && new);
    g_autoptr(GBytes) before = !should_create_patch ? NULL
                               : old ? recover_file_version(comparison, BEFORE, path, &old->content)
                                     : g_bytes_new("", 0);
    g_autoptr(GBytes) after = !before ? NULL
                              : new   ? recover_file_version(comparison, AFTER, path, &new->content)
                                      : g_bytes_new("", 0);
    json_object_set_new(change, "patch", create_patch(before, after));
    append_difference(comparison, is_code ? "code" : "inputs", change);
}

/* Returns the digests of the installed files that `run` used, by path. */
static GTree *collect_software_files(const Snapshot *run)
{
    GTree *files = string_tree_new(g_free);
    g_autoptr(PathClassifier) classifier = path_classifier_new(run->project->root);
    g_autoptr(GArray) sets = snapshot_list_dependency_sets(run);
    Entry entry;
    for (guint i = 0; i < sets->len; i++) {
        for (EntryReader set =
                 lineage_read_dependency_set(run->lineage_graph, g_array_index(sets, int64_t, i));
             entry_reader_next(&set, &entry);) {
            g_autofree char *path =
                location_relativize_path(&(ProjectLocation){run->root, run->git_prefix}, entry.path);
            if (entry.tag == DEPENDENCY_PATH && file_digest_is_file(&entry.content) &&
                is_software_path(classifier, path))
                g_tree_insert(files, g_steal_pointer(&path), g_memdup2(&entry.content, sizeof entry.content));
        }
    }
    for (guint i = 0; i < run->instances->len; i++) {
        const char *version = g_array_index(run->instances, InstanceResult, i).node->version;
        if (!version)
            continue;
        FileDigest builtin_tasks_digest = {CONTENT_FILE, compute_digest(version, strlen(version))};
        g_tree_insert(files, g_strdup("xpflow's built-in tasks"),
                      g_memdup2(&builtin_tasks_digest, sizeof builtin_tasks_digest));
    }
    return files;
}

/* The set of libraries varies with every import, so only a modified library is reported. */
static void compare_software(const Comparison *comparison)
{
    json_t *packages = package_report_compare_runs(comparison->runs[BEFORE], comparison->runs[AFTER]);
    json_object_set_new(comparison->document, "packages", packages);
    g_autoptr(PackageIndex) index = package_index_new(comparison->project->root, NULL);
    g_autoptr(GTree) before = collect_software_files(comparison->runs[BEFORE]);
    g_autoptr(GTree) after = collect_software_files(comparison->runs[AFTER]);
    g_autoptr(GTree) names = merge_tree_keys(before, after);
    for (EACH_NODE(node, names)) {
        const char *path = g_tree_node_key(node);
        const FileDigest *old = g_tree_lookup(before, path), *new = g_tree_lookup(after, path);
        if (!(old && new ? !file_digest_equal(old, new) : strstr(path, "/bin/") != NULL))
            continue;
        /* The file of an upgraded package may since have been removed. */
        const InstalledPackage *package = package_index_find(index, path);
        g_autofree char *absolute_path = project_get_path(comparison->project, path);
        bool is_removed = old && new &&strchr(path, '/') && !g_file_test(absolute_path, G_FILE_TEST_EXISTS);
        if (package ? !package_report_contains(packages, package)
                    : !is_removed || json_array_size(packages) == 0)
            append_difference(comparison, "software", describe_change(path, old, new));
    }
}

/* Returns an object from name to number, or to the spelling of NaN or an infinity; NULL if the file is lost
 * or malformed. */
static json_t *read_metrics(const Comparison *comparison, int side, const char *instance, const char *file,
                            const FileDigest *content)
{
    g_autofree char *blob = store_format_blob_path(comparison->project->store, &content->digest);
    g_autoptr(GBytes) stored = metric_file_read_bytes(blob, file, NULL);
    g_autoptr(GBytes) bytes =
        stored ? g_bytes_ref(stored) : recover_file_version(comparison, side, file, content);
    if (!bytes)
        return NULL;
    g_autoptr(GString) text =
        g_string_new_len(g_bytes_get_data(bytes, NULL), (gssize)g_bytes_get_size(bytes));
    g_auto(MetricSet) set = {0};
    g_autoptr(GError) error = NULL;
    if (!metric_set_parse_text(&set, file, text->str, text->len, &error)) {
        append_difference(comparison, "notes",
                          json_from_format("in run %" G_GINT64_FORMAT ", %s: %s", comparison->runs[side]->id,
                                           instance, error->message));
        return NULL;
    }
    json_t *metrics = json_object();
    for (size_t i = 0; i < set.count; i++) {
        const Metric *metric = &set.metrics[i];
        g_autofree char *name = json_escape_invalid_bytes(metric->name);
        metric_append_number(g_string_truncate(text, 0), metric->value);
        if (!metric->is_null)
            json_object_set_new(metrics, name,
                                isfinite(metric->value) ? json_real(metric->value) : json_string(text->str));
    }
    return metrics;
}

static void compare_metrics(const Comparison *comparison, const char *instance, const char *file,
                            const FileDigest *old, const FileDigest *new)
{
    if (metric_format_from_name(file) == METRIC_FORMAT_NONE)
        return;
    json_auto_t *before = old ? read_metrics(comparison, BEFORE, instance, file, old) : json_object();
    json_auto_t *after = new ? read_metrics(comparison, AFTER, instance, file, new) : json_object();
    json_auto_t *changes =
        before && after ? compare_json_fields(json_incref(before), json_incref(after)) : NULL;
    size_t index = 0;
    json_t *change = NULL;
    json_array_foreach(changes, index, change) {
        json_t *metric =
            json_pack("{so so}", "instance", json_from_string(instance), "file", json_from_string(file));
        json_object_update(metric, change);
        append_difference(comparison, "metrics", metric);
    }
}

static void append_result_difference(const Comparison *comparison, const InstanceResult *old,
                                     const InstanceResult *new, json_t *files)
{
    append_difference(comparison, "results",
                      json_pack("{so ss so}", "instance", json_from_string((new ? new : old)->path), "change",
                                get_change_kind(old, new), "files", files));
}

/* When swept values have changed, the metrics to compare are those of instances that only one run has. */
static void append_unmatched_instance(const Comparison *comparison, const InstanceResult *old,
                                      const InstanceResult *new)
{
    append_result_difference(comparison, old, new, json_array());
    if (json_array_size(json_object_get(comparison->document, "params")) == 0)
        return;
    const InstanceResult *instance = old ? old : new;
    g_autoptr(GTree) files = snapshot_list_output_files(comparison->runs[old ? BEFORE : AFTER], instance);
    for (EACH_NODE(node, files))
        compare_metrics(comparison, instance->path, g_tree_node_key(node),
                        old ? g_tree_node_value(node) : NULL, old ? NULL : g_tree_node_value(node));
}

static void compare_instance(const Comparison *comparison, const InstanceResult *old,
                             const InstanceResult *new)
{
    if (old->node->id == new->node->id)
        return;
    g_autoptr(GTree) before = snapshot_list_output_files(comparison->runs[BEFORE], old);
    g_autoptr(GTree) after = snapshot_list_output_files(comparison->runs[AFTER], new);
    g_autoptr(GTree) names = merge_tree_keys(before, after);
    json_auto_t *files = json_array();
    for (EACH_NODE(node, names)) {
        const char *file = g_tree_node_key(node);
        const FileDigest *old_content = g_tree_lookup(before, file),
                         *new_content = g_tree_lookup(after, file);
        if (old_content && new_content && file_digest_equal(old_content, new_content))
            continue;
        json_array_append_new(files, json_from_string(file));
        compare_metrics(comparison, new->path, file, old_content, new_content);
    }
    if (json_array_size(files) > 0)
        append_result_difference(comparison, old, new, json_incref(files));
}

static GTree *index_instances_by_path(const Snapshot *run)
{
    GTree *instances = string_tree_new(NULL);
    for (guint i = 0; i < run->instances->len; i++)
        g_tree_insert(instances, g_strdup(g_array_index(run->instances, InstanceResult, i).path),
                      &g_array_index(run->instances, InstanceResult, i));
    return instances;
}

static char *format_instance_identity(const InstanceResult *instance)
{
    return g_strconcat(instance->node->task, instance->node->params, NULL);
}

/* An instance's path changes when a param gains a second value, so unmatched instances are matched by
 * params. */
static void compare_instances(const Comparison *comparison)
{
    g_autoptr(GTree) before = index_instances_by_path(comparison->runs[BEFORE]);
    g_autoptr(GTree) after = index_instances_by_path(comparison->runs[AFTER]);
    g_autoptr(GTree) unmatched_by_identity = string_tree_new(NULL);
    for (EACH_NODE(node, before))
        if (!g_tree_lookup(after, g_tree_node_key(node)))
            g_tree_insert(unmatched_by_identity, format_instance_identity(g_tree_node_value(node)),
                          g_tree_node_value(node));
    g_autoptr(GHashTable) matched = g_hash_table_new(NULL, NULL);
    for (EACH_NODE(node, after)) {
        const InstanceResult *new = g_tree_node_value(node), *old = g_tree_lookup(before, new->path);
        g_autofree char *identity = format_instance_identity(new);
        old = old ? old : g_tree_lookup(unmatched_by_identity, identity);
        if (old && g_hash_table_add(matched, (gpointer)old))
            compare_instance(comparison, old, new);
        else
            append_unmatched_instance(comparison, NULL, new);
    }
    for (EACH_NODE(node, before))
        if (!g_hash_table_contains(matched, g_tree_node_value(node)))
            append_unmatched_instance(comparison, g_tree_node_value(node), NULL);
}

json_t *diff_runs(const Project *project, int64_t before_id, int64_t after_id, GError **err)
{
    g_autoptr(Snapshot) before = snapshot_load_for_comparison(project, before_id, err);
    g_autoptr(Snapshot) after = before ? snapshot_load_for_comparison(project, after_id, err) : NULL;
    if (!after)
        return commit_and_return_json(NULL, project->db, err);
    json_t *params = compare_json_fields(history_get_run_params(project, before_id),
                                         history_get_run_params(project, after_id));
    Comparison comparison = {project,
                             {before, after},
                             json_pack("{sO sO so s[] s[] s[] s[] s[] s[]}", "before", before->run, "after",
                                       after->run, "params", params, "code", "inputs", "software", "results",
                                       "metrics", "notes")};
    git_libgit2_init();
    compare_definitions(&comparison);
    g_autoptr(GTree) sources = merge_tree_keys(before->sources, after->sources);
    for (EACH_NODE(node, sources))
        compare_source(&comparison, g_tree_node_key(node));
    git_libgit2_shutdown();
    compare_software(&comparison);
    compare_instances(&comparison);
    snapshot_add_incompleteness_notes(before, json_object_get(comparison.document, "notes"));
    snapshot_add_incompleteness_notes(after, json_object_get(comparison.document, "notes"));
    return commit_and_return_json(comparison.document, project->db, err);
}
