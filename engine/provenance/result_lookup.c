#include "engine/provenance/result_lookup.h"

#include "engine/history/result_queries.h"
#include "engine/history/run_queries.h"
#include "executor/cas/file_state.h"
#include "executor/trace/dependencies.h"
#include "executor/trace/paths.h"

typedef struct {
    const Project *project;
    LineageGraph *lineage_graph;
    FileDigest current;
    bool matches_by_digest;
    ResultLookup *lookup;
} SearchContext;

static void match_output_file(const char *path, const FileDigest *content, void *user)
{
    const SearchContext *search = user;
    ResultLookup *lookup = search->lookup;
    bool is_match = search->matches_by_digest ? digest_equal(&content->digest, &search->current.digest)
                                              : g_str_equal(path, lookup->path);
    if (!is_match || lookup->recorded.kind)
        return;
    lookup->recorded = *content;
    lookup->original_path = search->matches_by_digest ? g_strdup(path) : NULL;
}

/* Searches the outputs of `result` under the instance `path` or, if that is NULL, under their producer's. */
static bool search_result(SearchContext *search, int64_t result, const char *workflow, const char *path)
{
    const LineageNode *node = lineage_get_node(search->lineage_graph, result);
    for (size_t i = 0; node && i < node->output_count && !search->lookup->recorded.kind; i++) {
        g_autofree char *output_path =
            format_output_path(path ? workflow : node->workflow, path ? path : node->path, &node->outputs[i]);
        if (search->matches_by_digest || is_path_within(search->lookup->path, output_path))
            walk_content_tree(search->project, output_path, &node->outputs[i].content, match_output_file,
                              search);
    }
    search->lookup->node = search->lookup->recorded.kind ? node : NULL;
    return search->lookup->node;
}

static const char *get_file_state(const SearchContext *search)
{
    const FileDigest *recorded = &search->lookup->recorded;
    if (search->current.kind == CONTENT_MISSING)
        return "missing";
    /* A subdirectory of a directory output has no digest to compare. */
    return digest_equal(&recorded->digest, &(Digest){0}) ||
                   digest_equal(&recorded->digest, &search->current.digest)
               ? "intact"
               : "edited";
}

static bool search_instance(SearchContext *search, const char *workflow, const char *path,
                            bool is_instance_directory)
{
    LatestResult latest = history_get_latest_result(search->project->db, workflow, path);
    if (!latest.result)
        return false;
    if (is_instance_directory)
        search->lookup->node = lineage_get_node(search->lineage_graph, latest.result);
    else
        search_result(search, latest.result, workflow, path);
    search->lookup->state = !latest.is_current     ? "outdated"
                            : !latest.is_published ? "unpublished"
                                                   : get_file_state(search);
    return search->lookup->node;
}

/* The path has the form results/WORKFLOW/TASK[/k=v]/FILE. */
static bool search_published_outputs(SearchContext *search)
{
    g_auto(GStrv) components = g_strsplit(search->lookup->path, "/", 5);
    if (g_strv_length(components) < 3 || !g_str_equal(components[0], RESULTS_DIRECTORY))
        return false;
    g_autofree char *instance_path =
        components[3] ? g_strconcat(components[2], "/", components[3], NULL) : NULL;
    return (instance_path && search_instance(search, components[1], instance_path, !components[4])) ||
           search_instance(search, components[1], components[2], !components[3]);
}

static bool search_rows(SearchContext *search, Query rows)
{
    for (ResultRow row; !search->lookup->node && history_next_result(&rows, &row);)
        search_result(search, row.result, row.workflow, row.path);
    query_close(&rows);
    return search->lookup->node;
}

static bool search_written_files(SearchContext *search)
{
    ResultLookup *lookup = search->lookup;
    int64_t exact_producer =
        is_path_within(lookup->path, RESULTS_DIRECTORY) || !file_digest_is_file(&search->current)
            ? 0
            : lineage_find_producer(search->lineage_graph, lookup->path, &search->current.digest, G_MAXINT64);
    search_rows(search, history_query_possible_writers(search->project->db, lookup->path, exact_producer));
    lookup->state = get_file_state(search);
    return lookup->node;
}

/* Searches the current results first, under their current paths. */
static bool search_copies(SearchContext *search)
{
    search->matches_by_digest = true;
    search->lookup->state = "copy";
    Db *db = search->project->db;
    return search->current.kind != CONTENT_MISSING && search->current.kind != CONTENT_OTHER &&
           (search_rows(search, history_query_latest_results(db)) ||
            search_rows(search, history_query_all_results(db)));
}

/* results/ may be a symlink, and so may a component of the project root. */
static char *normalize_project_path(const Project *project, const char *path)
{
    char *normalized_path = normalize_path(project->root, ".", path);
    g_autofree char *real_path = is_path_within(normalized_path, RESULTS_DIRECTORY)
                                     ? NULL
                                     : resolve_symlinks(project->root, normalized_path);
    if (!real_path || !is_project_relative_path(real_path) ||
        (is_project_relative_path(normalized_path) && !is_path_within(real_path, RESULTS_DIRECTORY)))
        return normalized_path;
    g_free(normalized_path);
    return g_steal_pointer(&real_path);
}

bool result_lookup_find(const Project *project, LineageGraph *lineage_graph, const char *path,
                        ResultLookup *lookup, GError **err)
{
    *lookup = (ResultLookup){.path = normalize_project_path(project, path)};
    FileState current_state;
    if (!file_state_read(project->digest_cache, lookup->path, &current_state, err))
        return false;
    SearchContext search = {project, lineage_graph, current_state.content, false, lookup};
    if (search_published_outputs(&search) || search_written_files(&search) || search_copies(&search))
        return true;
    if (!history_get_last_run(project->db, NULL))
        return fail(err, "nothing has run in this directory; look up %s from the project directory", path);
    if (current_state.content.kind == CONTENT_MISSING)
        return fail(err, "there is no file or result '%s'", path);
    return fail(err,
                current_state.content.kind == CONTENT_DIRECTORY
                    ? "no single task produced the directory %s; name a file in it"
                    : "no task produced %s, and no result has the same bytes",
                path);
}

void result_lookup_clear(ResultLookup *lookup)
{
    g_clear_pointer(&lookup->path, g_free);
    g_clear_pointer(&lookup->original_path, g_free);
}
