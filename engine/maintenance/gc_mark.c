#include "engine/maintenance/gc_mark.h"

#include "engine/cache/failure_cache.h"
#include "engine/cache/side_output_index.h"
#include "engine/history/result_queries.h"
#include "engine/history/retention_queries.h"
#include "engine/history/run_queries.h"
#include "engine/maintenance/store_usage.h"
#include "engine/provenance/snapshot.h"
#include "support/units.h"

#include <fcntl.h>
#include <math.h>
#include <unistd.h>

typedef struct {
    const Project *project;
    LiveSet *live_set;
    GHashTable *visited;             /* Traces */
    GHashTable *fully_retained_runs; /* the runs whose attempts and logs are all retained */
    GHashTable *pending_digests;     /* the digests that retaining one more result would add */
    uint64_t pending_size;
    GHashTable *log_sizes; /* an attempt's id to the size of its logs and partial outputs, unless 0 */
} MarkContext;

static void id_set_add(GHashTable *ids, int64_t id)
{
    g_hash_table_add(ids, GSIZE_TO_POINTER(id));
}

static uint64_t get_unmarked_log_size(const MarkContext *context, int64_t attempt)
{
    return id_set_contains(context->live_set->attempts, attempt)
               ? 0
               : GPOINTER_TO_SIZE(g_hash_table_lookup(context->log_sizes, GSIZE_TO_POINTER(attempt)));
}

static bool is_marked(const MarkContext *context, const Digest *digest)
{
    return g_hash_table_contains(context->live_set->digests, digest) ||
           g_hash_table_contains(context->pending_digests, digest);
}

static void mark_digest(const char *path G_GNUC_UNUSED, const FileDigest *content, void *user)
{
    MarkContext *context = user;
    if (is_marked(context, &content->digest))
        return;
    uint64_t size = GPOINTER_TO_SIZE(g_hash_table_lookup(context->live_set->blobs, &content->digest)) +
                    GPOINTER_TO_SIZE(g_hash_table_lookup(context->live_set->copies, &content->digest));
    digest_sizes_set(context->pending_digests, &content->digest, size);
    context->pending_size += size;
}

static void mark_content(MarkContext *context, const char *path, const FileDigest *content)
{
    if (!is_marked(context, &content->digest))
        walk_content_tree(context->project, path, content, mark_digest, context);
}

static void resolve_pending_digests(MarkContext *context, bool should_retain)
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, context->pending_digests);
    for (const Digest *digest = NULL;
         should_retain && g_hash_table_iter_next(&iterator, (gpointer *)&digest, NULL);)
        digest_sizes_set(context->live_set->digests, digest, 0);
    context->live_set->size += should_retain ? context->pending_size : 0;
    context->pending_size = 0;
    g_hash_table_remove_all(context->pending_digests);
}

/* Retains `result` and its lineage, unless the total size would exceed `max_size`. */
static bool retain_result(MarkContext *context, int64_t result, uint64_t max_size)
{
    LiveSet *live_set = context->live_set;
    g_autoptr(GPtrArray) lineage =
        lineage_collect_ancestors(live_set->lineage_graph, result, context->visited);
    for (guint i = 0; i < lineage->len; i++) {
        const LineageNode *node = lineage->pdata[i];
        context->pending_size += get_unmarked_log_size(context, node->attempt);
        for (size_t k = 0; k < node->output_count; k++)
            mark_content(context, node->outputs[k].path, &node->outputs[k].content);
        for (size_t k = 0; k < node->input_count; k++)
            mark_content(context, node->inputs[k].path, &node->inputs[k].content);
        g_autoptr(GArray) side_outputs = digest_array_new();
        side_outputs_list_blobs(context->project->db, node->id, side_outputs);
        for (guint k = 0; k < side_outputs->len; k++)
            mark_digest(NULL, &(FileDigest){CONTENT_FILE, g_array_index(side_outputs, Digest, k)}, context);
    }
    bool fits = context->pending_size == 0 || live_set->size + context->pending_size <= max_size;
    resolve_pending_digests(context, fits);
    for (guint i = 0; fits && i < lineage->len; i++) {
        const LineageNode *node = lineage->pdata[i];
        id_set_add(live_set->results, node->id);
        id_set_add(live_set->attempts, node->attempt);
        id_set_add(live_set->dependency_sets, node->project_deps);
        id_set_add(live_set->dependency_sets, node->system_deps);
    }
    return fits;
}

/* Takes ownership of `ids`. */
static void retain_results(MarkContext *context, GArray *ids)
{
    for (guint i = 0; i < ids->len; i++)
        retain_result(context, g_array_index(ids, int64_t, i), UINT64_MAX);
    g_array_unref(ids);
}

static void retain_displaced_results(MarkContext *context, const char *workflow)
{
    g_auto(Query) cursor = history_query_displaced_results(context->project->db, workflow);
    for (DisplacedRow row; history_next_displaced(&cursor, &row);) {
        retain_result(context, row.result, UINT64_MAX);
        /* The next collection needs both runs to reach the same decision. */
        id_set_add(context->live_set->runs, row.trial_run);
        id_set_add(context->live_set->runs, row.baseline_run);
    }
}

/* A workflow is skipped if both its file and its directory in results/ have been removed. */
static void retain_current_results(MarkContext *context)
{
    Db *db = context->project->db;
    g_auto(Query) cursor = history_query_workflows(db);
    for (WorkflowRow row; history_next_workflow(&cursor, &row);) {
        g_autofree char *directory = g_strconcat(RESULTS_DIRECTORY "/", row.name, NULL);
        int root_fd = context->project->root_fd;
        if (faccessat(root_fd, directory, F_OK, 0) != 0 && faccessat(root_fd, row.file, F_OK, 0) != 0)
            continue;
        id_set_add(context->fully_retained_runs, row.last_run);
        retain_results(context, history_list_latest_result_ids(db, row.name));
        retain_displaced_results(context, row.name);
        g_autoptr(GArray) failures = failure_cache_list_current_attempts(db, row.name);
        for (guint i = 0; i < failures->len; i++)
            id_set_add(context->live_set->attempts, g_array_index(failures, int64_t, i));
    }
}

static void retain_pinned_results(MarkContext *context)
{
    Db *db = context->project->db;
    retain_results(context, history_list_pinned_results(db));
    g_autoptr(GArray) runs = history_list_pinned_runs(db);
    for (guint i = 0; i < runs->len; i++) {
        id_set_add(context->fully_retained_runs, g_array_index(runs, int64_t, i));
        retain_results(context, history_list_run_result_ids(db, g_array_index(runs, int64_t, i)));
    }
}

/* Retains the most recently used first. Returns the time from which every run retains all of its results. */
static double retain_recent_results(MarkContext *context, double oldest_time, uint64_t max_size)
{
    g_auto(Query) cursor = history_query_recent_results(context->project->db, oldest_time);
    int64_t result = 0;
    for (double last_use_time = 0; history_next_recent(&cursor, &result, &last_use_time);)
        if (!retain_result(context, result, max_size))
            return last_use_time;
    return oldest_time;
}

/* Retains the attempts of live results and fully retained runs, and then, newest first, those since
 * `oldest_time` whose logs fit in `max_size`. */
static void retain_attempts(const MarkContext *context, double oldest_time, uint64_t max_size)
{
    LiveSet *live_set = context->live_set;
    g_auto(Query) cursor = history_query_attempt_usage(context->project->db, oldest_time);
    for (AttemptUsageRow row; history_next_attempt_usage(&cursor, &row);) {
        uint64_t size = get_unmarked_log_size(context, row.attempt);
        if (!id_set_contains(live_set->attempts, row.attempt) &&
            !id_set_contains(context->fully_retained_runs, row.run) &&
            (!row.is_recent || live_set->size + size > max_size))
            continue;
        live_set->size += size;
        id_set_add(live_set->attempts, row.attempt);
        id_set_add(live_set->runs, row.run);
        id_set_add(live_set->dependency_sets, row.project_deps);
        id_set_add(live_set->dependency_sets, row.system_deps);
    }
}

static void retain_runs(MarkContext *context, double oldest_time)
{
    LiveSet *live_set = context->live_set;
    g_auto(Query) acceptances = history_query_acceptances(context->project->db);
    for (int64_t result = 0, run = 0; history_next_acceptance(&acceptances, &result, &run);)
        if (id_set_contains(live_set->results, result))
            id_set_add(live_set->runs, run);
    g_auto(Query) runs = history_query_run_usage(context->project->db, oldest_time);
    for (RunUsageRow row; history_next_run_usage(&runs, &row);) {
        if (!id_set_contains(live_set->runs, row.run) &&
            !id_set_contains(context->fully_retained_runs, row.run) && !row.is_recent)
            continue;
        id_set_add(live_set->runs, row.run);
        for (size_t i = 0; i < row.digest_count; i++)
            mark_digest(NULL, &(FileDigest){CONTENT_FILE, row.digests[i]}, context);
        g_auto(Query) sources = history_query_run_sources(context->project->db, row.run);
        FileDigest source = {.kind = CONTENT_FILE};
        for (const char *path = NULL; history_next_run_source(&sources, &path, &source.digest);)
            mark_digest(NULL, &source, context);
    }
    resolve_pending_digests(context, true);
}

/* They come before old results, as unfinished work is more likely to be needed. */
static void retain_checkpoints(LiveSet *live_set, const Project *project, const GcOptions *options)
{
    g_autoptr(GArray) checkpoints = store_usage_measure_checkpoints(project);
    double now = get_unix_seconds();
    for (guint i = 0; i < checkpoints->len; i++) {
        const CheckpointUsage *usage = &g_array_index(checkpoints, CheckpointUsage, i);
        if (MAX(now - usage->change_time, 0) >= options->max_age_seconds ||
            live_set->size + usage->size > options->max_size) {
            g_ptr_array_add(live_set->expired_checkpoints, g_strdup(usage->directory));
            continue;
        }
        live_set->checkpoint_count++;
        live_set->checkpoint_size += usage->size;
        live_set->size += usage->size;
    }
}

void gc_mark_live_set(LiveSet *live_set, const Project *project, const GcOptions *options)
{
    *live_set = (LiveSet){.lineage_graph = lineage_graph_new(project),
                          .blobs = store_usage_measure_blobs(project->store),
                          .copies = store_usage_measure_copies(project->db),
                          .results = g_hash_table_new(NULL, NULL),
                          .attempts = g_hash_table_new(NULL, NULL),
                          .runs = g_hash_table_new(NULL, NULL),
                          .dependency_sets = g_hash_table_new(NULL, NULL),
                          .expired_checkpoints = g_ptr_array_new_with_free_func(g_free),
                          .digests = digest_sizes_new()};
    g_autoptr(GHashTable) visited = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) fully_retained_runs = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) pending_digests = digest_sizes_new();
    g_autoptr(GHashTable) log_sizes = store_usage_measure_logs(project);
    MarkContext context = {project, live_set, visited, fully_retained_runs, pending_digests, 0, log_sizes};
    retain_current_results(&context);
    retain_pinned_results(&context);
    retain_attempts(&context, INFINITY, 0);
    live_set->required_size = live_set->size;
    retain_checkpoints(live_set, project, options);
    double oldest_time =
        retain_recent_results(&context, get_unix_seconds() - options->max_age_seconds, options->max_size);
    retain_attempts(&context, oldest_time, options->max_size);
    retain_runs(&context, oldest_time);
}

void live_set_clear(LiveSet *live_set)
{
    g_clear_pointer(&live_set->lineage_graph, lineage_graph_free);
    g_clear_pointer(&live_set->expired_checkpoints, g_ptr_array_unref);
    GHashTable **tables[] = {&live_set->blobs,    &live_set->copies, &live_set->results,
                             &live_set->attempts, &live_set->runs,   &live_set->dependency_sets,
                             &live_set->digests};
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        g_clear_pointer(tables[i], g_hash_table_unref);
}
