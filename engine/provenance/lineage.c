#include "engine/provenance/lineage.h"

#include "engine/cache/dependency_validator.h"
#include "engine/history/result_queries.h"
#include "engine/history/sql_json.h"
#include "engine/provenance/project_location.h"
#include "engine/provenance/source_recovery.h"
#include "executor/trace/dependencies.h"
#include "executor/trace/paths.h"
#include "support/arena.h"
#include "support/json_writer.h"

/* An entry in the list of the results that produced one digest, newest first. */
typedef struct ProducerEntry {
    const char *path; /* NULL for an output, which may have been published under any name */
    int64_t result;
    const struct ProducerEntry *next;
} ProducerEntry;

struct LineageGraph {
    const Project *project;
    Arena arena;
    PathClassifier *classifier;
    GHashTable *nodes;
    GHashTable *dependency_sets; /* id to GBytes */
    GHashTable *sources;         /* system dependency set id to its files that are not installed software */
    GHashTable *written, *published; /* Digest to Made; NULL until first needed */
};

LineageGraph *lineage_graph_new(const Project *project)
{
    LineageGraph *lineage_graph = g_new(LineageGraph, 1);
    *lineage_graph = (LineageGraph){
        .project = project,
        .classifier = path_classifier_new(project->root),
        .nodes = g_hash_table_new(NULL, NULL),
        .dependency_sets = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_bytes_unref),
        .sources = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref)};
    return lineage_graph;
}

void lineage_graph_free(LineageGraph *lineage_graph)
{
    if (!lineage_graph)
        return;
    path_classifier_free(lineage_graph->classifier);
    g_hash_table_unref(lineage_graph->nodes);
    g_hash_table_unref(lineage_graph->dependency_sets);
    g_hash_table_unref(lineage_graph->sources);
    g_clear_pointer(&lineage_graph->written, g_hash_table_unref);
    g_clear_pointer(&lineage_graph->published, g_hash_table_unref);
    arena_clear(&lineage_graph->arena);
    g_free(lineage_graph);
}

EntryReader lineage_read_dependency_set(LineageGraph *lineage_graph, int64_t set)
{
    GBytes *entries = g_hash_table_lookup(lineage_graph->dependency_sets, GSIZE_TO_POINTER(set));
    if (!entries && set && (entries = load_dependency_set(lineage_graph->project->db, set)))
        g_hash_table_insert(lineage_graph->dependency_sets, GSIZE_TO_POINTER(set), entries);
    return entry_reader_open(entries);
}

typedef struct {
    LineageGraph *lineage_graph;
    GHashTable *table;
    int64_t result;
} IndexContext;

static void add_producer_entry(const char *path, const FileDigest *content, void *user)
{
    const IndexContext *context = user;
    Arena *arena = &context->lineage_graph->arena;
    ProducerEntry producer = {context->table == context->lineage_graph->written ? path : NULL,
                              context->result, g_hash_table_lookup(context->table, &content->digest)};
    g_hash_table_insert(context->table, arena_copy(arena, &content->digest, sizeof(Digest)),
                        arena_copy(arena, &producer, sizeof producer));
}

static void index_written_files(LineageGraph *lineage_graph)
{
    lineage_graph->written = g_hash_table_new(digest_hash_key, digest_key_equal);
    g_auto(Query) cursor = history_query_outputs(lineage_graph->project->db);
    Entry entry;
    for (OutputsRow row; history_next_outputs(&cursor, &row);) {
        if (row.outputs_size > 0)
            continue;
        for (EntryReader set = lineage_read_dependency_set(lineage_graph, row.project_deps);
             entry_reader_next(&set, &entry);)
            if (entry.tag == DEPENDENCY_WRITTEN && file_digest_is_file(&entry.content))
                add_producer_entry(entry.path, &entry.content,
                                   &(IndexContext){lineage_graph, lineage_graph->written, row.result});
    }
}

static void index_published_files(LineageGraph *lineage_graph)
{
    lineage_graph->published = g_hash_table_new(digest_hash_key, digest_key_equal);
    g_auto(Query) cursor = history_query_outputs(lineage_graph->project->db);
    Entry entry;
    for (OutputsRow row; history_next_outputs(&cursor, &row);)
        for (EntryReader reader = {row.outputs, row.outputs_size}; entry_reader_next(&reader, &entry);)
            walk_content_tree(lineage_graph->project, "", &entry.content, add_producer_entry,
                              &(IndexContext){lineage_graph, lineage_graph->published, row.result});
}

int64_t lineage_find_producer(LineageGraph *lineage_graph, const char *path, const Digest *digest,
                              int64_t consumer)
{
    if (!lineage_graph->written)
        index_written_files(lineage_graph);
    bool is_published = is_path_within(path, RESULTS_DIRECTORY);
    if (is_published && !lineage_graph->published)
        index_published_files(lineage_graph);
    const ProducerEntry *lists[] = {g_hash_table_lookup(lineage_graph->written, digest),
                                    is_published ? g_hash_table_lookup(lineage_graph->published, digest)
                                                 : NULL};
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        for (const ProducerEntry *producer = lists[i]; producer; producer = producer->next)
            if (producer->result < consumer && (!producer->path || g_str_equal(producer->path, path)))
                return producer->result;
    return 0;
}

static const char *intern_relative_path(LineageGraph *lineage_graph, const ProjectLocation *location,
                                        const char *path)
{
    g_autofree char *relative_path = location_relativize_path(location, path);
    return arena_strdup(&lineage_graph->arena, relative_path);
}

static void add_declared_inputs(LineageGraph *lineage_graph, const ProjectLocation *location,
                                const json_t *action, const json_t *origins, GArray *inputs)
{
    const json_t *files = json_object_get(action, "files");
    for (size_t index = 0; index < MAX(json_array_size(files), json_array_size(origins)); index++) {
        /* The origin of a late value describes its file itself. */
        const json_t *file = json_array_get(index < json_array_size(files) ? files : origins, index);
        const json_t *origin =
            index < json_array_size(files) ? json_array_get(origins, index) : json_object_get(file, "result");
        const char *path = json_get_string_field(file, "path"), *kind = json_get_string_field(file, "kind"),
                   *hex = json_get_string_field(file, "digest");
        LineageInput input = {
            .input_name = arena_strdup(&lineage_graph->arena, json_get_string_field(file, "name")),
            .url = arena_strdup(&lineage_graph->arena, json_get_string_field(origin, "url")),
            .producer = json_integer_value(origin),
            .is_task_output = !json_is_string(origin)};
        if (!path || !kind || !hex || !digest_parse_hex(hex, &input.content.digest))
            continue;
        input.content.kind = kind[0];
        g_autofree char *base_name = g_path_get_basename(path);
        g_autofree char *name =
            json_unescape_invalid_bytes(input.is_task_output ? base_name : json_string_value(origin));
        input.path = intern_relative_path(lineage_graph, location, name);
        g_array_append_val(inputs, input);
    }
}

/* Many results share one set of thousands of files, so the filtered list is cached. */
static const GArray *filter_source_files(LineageGraph *lineage_graph, const ProjectLocation *location,
                                         int64_t system_deps)
{
    GArray *sources = g_hash_table_lookup(lineage_graph->sources, GSIZE_TO_POINTER(system_deps));
    if (sources)
        return sources;
    sources = g_array_new(FALSE, FALSE, sizeof(LineageInput));
    g_hash_table_insert(lineage_graph->sources, GSIZE_TO_POINTER(system_deps), sources);
    Entry entry;
    for (EntryReader set = lineage_read_dependency_set(lineage_graph, system_deps);
         entry_reader_next(&set, &entry);) {
        g_autofree char *path = entry.tag == DEPENDENCY_PATH && file_digest_is_file(&entry.content)
                                    ? location_relativize_path(location, entry.path)
                                    : NULL;
        if (path && !is_software_path(lineage_graph->classifier, path))
            g_array_append_val(sources, ((LineageInput){.path = arena_strdup(&lineage_graph->arena, path),
                                                        .content = entry.content}));
    }
    return sources;
}

static void add_traced_files(LineageGraph *lineage_graph, const ProjectLocation *location,
                             const LineageNode *node, GArray *inputs, GArray *output_entries)
{
    Entry entry;
    for (EntryReader set = lineage_read_dependency_set(lineage_graph, node->project_deps);
         entry_reader_next(&set, &entry);) {
        if (entry.tag == DEPENDENCY_WRITTEN && file_digest_is_file(&entry.content))
            g_array_append_val(output_entries, entry);
        else if (entry.tag == DEPENDENCY_PATH && !is_software_path(lineage_graph->classifier, entry.path))
            g_array_append_val(inputs, ((LineageInput){.path = entry.path, .content = entry.content}));
    }
    const GArray *external_sources = filter_source_files(lineage_graph, location, node->system_deps);
    g_array_append_vals(inputs, external_sources->data, external_sources->len);
}

static void *copy_array_to_arena(LineageGraph *lineage_graph, GArray *array, size_t *count)
{
    *count = array->len;
    return array->len ? arena_copy(&lineage_graph->arena, array->data,
                                   (size_t)array->len * g_array_get_element_size(array))
                      : NULL;
}

static void load_files(LineageGraph *lineage_graph, const ProducerRow *row, LineageNode *node)
{
    g_autoptr(GArray) inputs = g_array_new(FALSE, FALSE, sizeof(LineageInput));
    g_autoptr(GArray) output_entries = g_array_new(FALSE, FALSE, sizeof(Entry));
    EntryReader outputs = {
        row->outputs_size ? arena_copy(&lineage_graph->arena, row->outputs, row->outputs_size) : NULL,
        row->outputs_size};
    for (Entry entry; entry_reader_next(&outputs, &entry);)
        g_array_append_val(output_entries, entry);

    json_auto_t *action = json_loads(row->action, 0, NULL);
    ProjectLocation location = {row->root, node->git_prefix};
    node->version = arena_strdup(&lineage_graph->arena, json_get_string_field(action, "version"));
    json_auto_t *origins = json_loads(row->origins, 0, NULL);
    add_declared_inputs(lineage_graph, &location, action, origins, inputs);
    g_autoptr(GArray) missing = g_array_new(FALSE, FALSE, sizeof(const char *));
    for (size_t i = 0; i < json_array_size(origins); i++) {
        const char *path =
            arena_strdup(&lineage_graph->arena, json_get_string_field(json_array_get(origins, i), "missing"));
        if (path)
            g_array_append_val(missing, path);
    }
    node->missing = copy_array_to_arena(lineage_graph, missing, &node->missing_count);
    add_traced_files(lineage_graph, &location, node, inputs, output_entries);
    for (guint i = 0; i < inputs->len; i++) {
        LineageInput *input = &g_array_index(inputs, LineageInput, i);
        if (!input->is_task_output)
            input->producer =
                lineage_find_producer(lineage_graph, input->path, &input->content.digest, node->id);
    }
    node->inputs = copy_array_to_arena(lineage_graph, inputs, &node->input_count);
    node->outputs = copy_array_to_arena(lineage_graph, output_entries, &node->output_count);
}

const LineageNode *lineage_get_node(LineageGraph *lineage_graph, int64_t result)
{
    LineageNode *node = g_hash_table_lookup(lineage_graph->nodes, GSIZE_TO_POINTER(result));
    if (node || !result)
        return node;
    g_auto(Query) cursor = history_query_producer(lineage_graph->project->db, result);
    ProducerRow row;
    if (!history_next_producer(&cursor, &row))
        return NULL;
    Arena *arena = &lineage_graph->arena;
    node = ARENA_NEW(arena, LineageNode, 1);
    *node = (LineageNode){.id = result,
                          .attempt = row.attempt,
                          .run = row.run,
                          .project_deps = row.project_deps,
                          .system_deps = row.system_deps,
                          .workflow = arena_strdup(arena, row.workflow),
                          .task = arena_strdup(arena, row.task),
                          .path = arena_strdup(arena, row.path),
                          .params = arena_strdup(arena, row.params),
                          .commit = arena_strdup(arena, row.commit),
                          .git_prefix = arena_strdup(arena, row.git_prefix),
                          .is_accepted = row.is_accepted};
    load_files(lineage_graph, &row, node);
    g_hash_table_insert(lineage_graph->nodes, GSIZE_TO_POINTER(result), node);
    return node;
}

static void enqueue_unvisited_node(LineageGraph *lineage_graph, int64_t result, GHashTable *seen,
                                   GPtrArray *lineage)
{
    const LineageNode *node = lineage_get_node(lineage_graph, result);
    if (node && g_hash_table_add(seen, (gpointer)node))
        g_ptr_array_add(lineage, (gpointer)node);
}

GPtrArray *lineage_collect_ancestors(LineageGraph *lineage_graph, int64_t result, GHashTable *seen)
{
    GPtrArray *lineage = g_ptr_array_new();
    enqueue_unvisited_node(lineage_graph, result, seen, lineage);
    for (guint i = 0; i < lineage->len; i++) {
        const LineageNode *node = lineage->pdata[i];
        for (size_t k = 0; k < node->input_count; k++)
            enqueue_unvisited_node(lineage_graph, node->inputs[k].producer, seen, lineage);
    }
    return lineage;
}

void walk_content_tree(const Project *project, const char *path, const FileDigest *content,
                       ContentCallback *callback, void *user)
{
    callback(path, content, user);
    g_autoptr(GBytes) tree =
        content->kind == CONTENT_DIRECTORY ? recover_source(project, NULL, path, content) : NULL;
    Entry entry;
    for (EntryReader reader = entry_reader_open(tree); entry_reader_next(&reader, &entry);) {
        g_autofree char *child_path = normalize_path(project->root, path, entry.path);
        /* Subdirectories have no tree objects of their own. */
        if (is_safe_relative_path(entry.path))
            callback(child_path, &entry.content, user);
    }
}

char *format_output_path(const char *workflow, const char *path, const Entry *output)
{
    return output->tag == DEPENDENCY_WRITTEN
               ? g_strdup(output->path)
               : g_strjoin("/", RESULTS_DIRECTORY, workflow, path, output->path, NULL);
}

bool lineage_input_is_code(const LineageInput *source)
{
    static const char *const code_extensions[] = {".py",  ".sh",  ".r",    ".jl",    ".m",   ".c",  ".h",
                                                  ".cc",  ".cpp", ".java", ".js",    ".ts",  ".rs", ".go",
                                                  ".awk", ".pl",  ".rb",   ".ipynb", ".sql", NULL};
    static const char *const data_extensions[] = {".csv",   ".tsv",     ".dat", ".data", ".txt",
                                                  ".jsonl", ".parquet", ".npy", ".npz",  ".gz",
                                                  ".zip",   ".h5",      ".pkl", NULL};
    return path_has_any_extension(source->path, code_extensions) ||
           (!path_has_any_extension(source->path, data_extensions) &&
            (!source->input_name || source->content.kind == CONTENT_EXECUTABLE));
}
