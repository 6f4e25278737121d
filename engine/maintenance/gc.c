#include "engine/maintenance/gc.h"

#include "engine/cache/index_maintenance.h"
#include "engine/cache/side_output_index.h"
#include "engine/history/result_queries.h"
#include "engine/history/retention_queries.h"
#include "engine/maintenance/gc_mark.h"
#include "engine/maintenance/store_usage.h"
#include "executor/checkpoint/checkpoint.h"
#include "executor/trace/dependencies.h"
#include "support/files.h"

#include <fcntl.h>
#include <unistd.h>

typedef struct {
    Project *project;
    const LiveSet *live_set;
    bool is_dry_run;
    GPtrArray *files;  /* to remove after the rows that refer to them */
    GPtrArray *copies; /* the Digests of the rows of `copies` to delete */
    uint64_t bytes;
    json_int_t result_count, attempt_count, run_count;
} SweepContext;

static void mark_file_for_deletion(SweepContext *sweep, char *path)
{
    sweep->bytes += store_usage_measure_path(path);
    g_ptr_array_add(sweep->files, path);
}

static void mark_logs_for_deletion(SweepContext *sweep)
{
    g_autoptr(GHashTable) runs_with_logs = g_hash_table_new(NULL, NULL);
    g_auto(Query) first_pass = history_query_attempt_usage(sweep->project->db, 0);
    for (AttemptUsageRow row; history_next_attempt_usage(&first_pass, &row);)
        if (id_set_contains(sweep->live_set->attempts, row.attempt))
            g_hash_table_add(runs_with_logs, GSIZE_TO_POINTER(row.run));
    g_auto(Query) second_pass = history_query_attempt_usage(sweep->project->db, 0);
    for (AttemptUsageRow row; history_next_attempt_usage(&second_pass, &row);) {
        if (id_set_contains(sweep->live_set->attempts, row.attempt) ||
            !id_set_contains(runs_with_logs, row.run))
            continue;
        g_autofree char *log_prefix = project_format_log_prefix(row.run, row.path, row.number);
        for (const char *const *suffix = log_suffixes; *suffix; suffix++)
            mark_file_for_deletion(sweep, g_strconcat(sweep->project->root, "/", log_prefix, *suffix, NULL));
    }
    g_autofree char *logs = project_get_path(sweep->project, PROJECT_LOGS);
    g_autoptr(GPtrArray) directories = files_list_directory(logs);
    for (guint i = 0; directories && i < directories->len; i++) {
        gint64 run = 0;
        if (g_ascii_string_to_signed(directories->pdata[i], 10, 1, G_MAXINT64, &run, NULL)
                ? !id_set_contains(runs_with_logs, run)
                : g_str_equal(directories->pdata[i], strrchr(PROJECT_DEBUG_FILES, '/') + 1))
            mark_file_for_deletion(sweep, g_build_filename(logs, directories->pdata[i], NULL));
    }
}

static void mark_checkpoints_for_deletion(SweepContext *sweep)
{
    const GPtrArray *directories = sweep->live_set->expired_checkpoints;
    for (guint i = 0; i < directories->len; i++) {
        /* This file goes first, so that a killed gc leaves no valid checkpoint that lacks some of its files.
         */
        g_ptr_array_add(sweep->files, g_build_filename(directories->pdata[i], CHECKPOINT_EARLIER_FILE, NULL));
        mark_file_for_deletion(sweep, g_strdup(directories->pdata[i]));
    }
}

/* Returns the number of blobs marked. */
static json_int_t mark_contents_for_deletion(SweepContext *sweep)
{
    json_int_t count = 0;
    GHashTableIter iterator;
    const Digest *digest = NULL;
    for (g_hash_table_iter_init(&iterator, sweep->live_set->blobs);
         g_hash_table_iter_next(&iterator, (gpointer *)&digest, NULL);) {
        /* Another user's private blob may belong to a directory whose tree this user cannot read. */
        if (g_hash_table_contains(sweep->live_set->digests, digest) ||
            !store_has_blob(sweep->project->store, digest))
            continue;
        mark_file_for_deletion(sweep, store_format_blob_path(sweep->project->store, digest));
        count++;
    }
    gpointer size = NULL;
    for (g_hash_table_iter_init(&iterator, sweep->live_set->copies);
         g_hash_table_iter_next(&iterator, (gpointer *)&digest, &size);) {
        if (g_hash_table_contains(sweep->live_set->digests, digest))
            continue;
        sweep->bytes += GPOINTER_TO_SIZE(size);
        g_ptr_array_add(sweep->copies, (gpointer)digest);
    }
    return count;
}

static json_int_t delete_unmarked_rows(const SweepContext *sweep, IndexTable table, GHashTable *marked_ids)
{
    json_int_t count = 0;
    g_autoptr(GArray) ids = index_list_row_ids(sweep->project->db, table);
    for (guint i = 0; i < ids->len; i++) {
        int64_t id = g_array_index(ids, int64_t, i);
        count += !id_set_contains(marked_ids, id);
        if (!id_set_contains(marked_ids, id) && !sweep->is_dry_run)
            index_delete_row(sweep->project->db, table, id);
    }
    return count;
}

typedef struct {
    const Project *project;
    DigestCache *digests;
    GHashTable *seen;
} DigestPruneContext;

static void retain_file_digest(const DigestPruneContext *context, const char *path)
{
    struct stat status;
    Digest digest;
    if (fstatat(context->project->root_fd, path, &status, 0) == 0 &&
        digest_cache_get(context->project->digest_cache, &status, &digest))
        digest_cache_put(context->digests, &status, &digest);
}

static void retain_path_digests(const DigestPruneContext *context, const char *path,
                                const FileDigest *content)
{
    if (!g_hash_table_add(context->seen, g_strdup(path)))
        return;
    retain_file_digest(context, path);
    g_autofree char *absolute_path = project_get_path(context->project, path);
    g_autoptr(GPtrArray) items =
        content->kind == CONTENT_DIRECTORY ? tree_walk_paths(absolute_path, NULL, NULL) : NULL;
    for (guint i = 0; items && i < items->len; i++) {
        g_autofree char *child_path = g_build_filename(path, items->pdata[i], NULL);
        retain_file_digest(context, child_path);
    }
}

/* The digest cache is keyed by inode, so live entries are found by calling stat() on the paths in the
 * results. */
static void prune_digest_cache(Project *project, const LiveSet *live_set)
{
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    DigestPruneContext context = {project, digest_cache_new(NULL, NULL), seen};
    g_auto(Query) current = history_query_latest_results(project->db);
    for (ResultRow row; history_next_result(&current, &row);) {
        const LineageNode *node = lineage_get_node(live_set->lineage_graph, row.result);
        for (size_t i = 0; node && i < node->output_count; i++) {
            g_autofree char *path = format_output_path(row.workflow, row.path, &node->outputs[i]);
            retain_path_digests(&context, path, &node->outputs[i].content);
        }
    }
    g_auto(Query) results = history_query_all_results(project->db);
    for (ResultRow row; history_next_result(&results, &row);) {
        const LineageNode *node = lineage_get_node(live_set->lineage_graph, row.result);
        for (size_t i = 0; node && i < node->input_count; i++)
            if (!node->inputs[i].is_task_output)
                retain_path_digests(&context, node->inputs[i].path, &node->inputs[i].content);
    }
    g_autoptr(GArray) sets = index_list_row_ids(project->db, TABLE_DEPENDENCY_SETS);
    Entry entry;
    for (guint i = 0; i < sets->len; i++)
        for (EntryReader reader =
                 lineage_read_dependency_set(live_set->lineage_graph, g_array_index(sets, int64_t, i));
             entry_reader_next(&reader, &entry);)
            if (entry.tag == DEPENDENCY_PATH && file_digest_is_file(&entry.content))
                retain_path_digests(&context, entry.path, &entry.content);
    index_clear_digest_cache(project->db);
    digest_cache_free(project->digest_cache);
    project->digest_cache = context.digests;
}

static void delete_rows(SweepContext *sweep)
{
    Db *db = sweep->project->db;
    sweep->result_count = delete_unmarked_rows(sweep, TABLE_RESULTS, sweep->live_set->results);
    sweep->attempt_count = delete_unmarked_rows(sweep, TABLE_ATTEMPTS, sweep->live_set->attempts);
    sweep->run_count = delete_unmarked_rows(sweep, TABLE_RUNS, sweep->live_set->runs);
    if (sweep->is_dry_run)
        return;
    delete_unmarked_rows(sweep, TABLE_DEPENDENCY_SETS, sweep->live_set->dependency_sets);
    for (guint i = 0; i < sweep->copies->len; i++)
        index_delete_copy(db, sweep->copies->pdata[i]);
    index_delete_dangling_rows(db);
    side_outputs_prune(sweep->project);
    history_delete_expired_results(db);
}

static bool is_owned_by_another_user(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0 && status.st_uid != geteuid();
}

/* Continues after a failure. A file that another user owns is left for that user's gc. */
static bool remove_files(const SweepContext *sweep, GError **err)
{
    bool is_all_removed = true;
    for (guint i = 0; i < sweep->files->len; i++) {
        const char *path = sweep->files->pdata[i];
        if (!files_remove(path, NULL) && !is_owned_by_another_user(path))
            is_all_removed &= files_remove(path, is_all_removed ? err : NULL);
    }
    return is_all_removed;
}

/* Rows are deleted before files, so that a kill leaves only unreferenced files. If the commit fails on a full
 * disk, the files are removed first to free space; a result whose blobs are missing is rerun. */
static bool apply_deletions(SweepContext *sweep, GError **err)
{
    Db *db = sweep->project->db;
    prune_digest_cache(sweep->project, sweep->live_set);
    bool is_saved = project_save_state(sweep->project, NULL);
    if (!is_saved && !db_is_unwritable(db))
        return db_commit(db, err);
    if (!remove_files(sweep, err))
        return false;
    if (!is_saved) {
        db_clear_failure(db);
        delete_rows(sweep);
        if (!db_commit(db, err))
            return fail_with_context(
                err, "the old files are removed, but the index needs more disk space to record that; "
                     "free some, and run `xpflow gc` again");
    }
    index_compact_file(db);
    return true;
}

json_t *gc_collect_garbage(Project *project, const GcOptions *options, GError **err)
{
    /* On a full disk, skip the update that marks a killed run. */
    if (!db_commit(project->db, NULL) && db_is_unwritable(project->db))
        db_clear_failure(project->db);
    g_auto(LiveSet) live_set = {0};
    gc_mark_live_set(&live_set, project, options);
    g_autoptr(GPtrArray) files = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) copies = g_ptr_array_new();
    SweepContext sweep = {.project = project,
                          .live_set = &live_set,
                          .is_dry_run = options->is_dry_run,
                          .files = files,
                          .copies = copies};
    mark_logs_for_deletion(&sweep);
    mark_file_for_deletion(&sweep, project_get_path(project, PROJECT_URL_INPUTS));
    mark_file_for_deletion(&sweep, project_get_path(project, PROJECT_DOWNLOADS));
    mark_checkpoints_for_deletion(&sweep);
    /* After a read failure the live set is empty, and every blob would be deleted. */
    if (!db_commit(project->db, err))
        return NULL;
    json_int_t blob_count = mark_contents_for_deletion(&sweep);
    delete_rows(&sweep);
    if (!options->is_dry_run && !apply_deletions(&sweep, err))
        return NULL;
    g_autofree char *edited_directory = project_get_path(project, PROJECT_EDITED);
    return json_pack(
        "{sb s{sI sI sI sI sI sI} s{sI sI sI sI sI sI} sI}", "dry_run", options->is_dry_run, "removed",
        "results", sweep.result_count, "runs", sweep.run_count, "attempts", sweep.attempt_count, "blobs",
        blob_count, "checkpoints", (json_int_t)live_set.expired_checkpoints->len, "bytes",
        (json_int_t)sweep.bytes, "kept", "checkpoints", (json_int_t)live_set.checkpoint_count,
        "checkpoint_bytes", (json_int_t)live_set.checkpoint_size, "results",
        (json_int_t)g_hash_table_size(live_set.results), "runs", (json_int_t)g_hash_table_size(live_set.runs),
        "bytes", (json_int_t)live_set.size, "needed_bytes", (json_int_t)live_set.required_size,
        "edited_bytes", (json_int_t)store_usage_measure_path(edited_directory));
}
