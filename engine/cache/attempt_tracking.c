/* attempt_tracking.c: the part of the action cache that runs before and after an attempt. */
#include "engine/cache/action_cache_internal.h"

#include "engine/cache/sqlite_journals.h"
#include "engine/workflow/glob.h"
#include "executor/trace/paths.h"

static bool is_under_input(const char *path, const char *input, const char *root)
{
    g_autofree char *pattern = glob_is_pattern(input) ? g_strconcat("./", input, NULL) : NULL;
    return is_path_within(path, input) ||
           (pattern && is_path_ignored((const char *[]){pattern, NULL}, root, path));
}

/* Returns the set of SidePath that the upstream results wrote. */
static GHashTable *collect_upstream_paths(InstanceView *view)
{
    GHashTable *paths = g_hash_table_new(NULL, NULL);
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, view_get_upstream_writers(view));
    for (const SideWriter *writer = NULL; g_hash_table_iter_next(&iterator, (gpointer *)&writer, NULL);)
        for (guint i = 0; i < writer->writes->len; i++)
            g_hash_table_add(
                paths, side_output_index_find_path(view->side_outputs->index,
                                                   ((const SideWrite *)writer->writes->pdata[i])->path));
    return paths;
}

bool action_cache_resolve_input(ActionCache *cache, uint32_t instance, const char *input, FileDigest *content)
{
    if (!g_atomic_int_get(&cache->has_side_writers))
        return false;
    SideOutputs *side_outputs = &cache->side_outputs;
    g_autofree char *normalized_path = normalize_path(side_outputs->project->root, ".", input);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&cache->lock);
    if (side_outputs->has_upstream_writer[side_outputs->graph->instances[instance].task])
        action_cache_follow_other_runs(cache, 0);
    g_auto(InstanceView) view = {.side_outputs = side_outputs, .instance = instance};
    SidePath *path = side_output_index_find_path(side_outputs->index, normalized_path);
    const SideWrite *expected = path ? view_find_expected_write(&view, path).write : NULL;
    bool is_file = expected && file_digest_is_file(&expected->content);
    if (is_file)
        *content = expected->content;
    if (!side_outputs->run_id)
        return is_file;
    g_autoptr(GHashTable) paths = is_file ? g_hash_table_new(NULL, NULL) : collect_upstream_paths(&view);
    if (path)
        g_hash_table_add(paths, path);
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, paths);
    while (g_hash_table_iter_next(&iterator, (gpointer *)&path, NULL)) {
        if (!is_under_input(path->path, normalized_path, side_outputs->project->root))
            continue;
        record_side_read(&view, path);
        /* An error here is reported when the attempt starts, which restores the same paths. */
        if (!side_outputs->is_serialized[side_outputs->graph->instances[instance].task] ||
            side_outputs->running_count == 0)
            restore_expected_state(&view, path, NULL);
    }
    return is_file;
}

bool action_cache_has_side_output(ActionCache *cache, const char *path)
{
    g_autofree char *normalized_path = normalize_path(cache->side_outputs.project->root, ".", path);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&cache->lock);
    return side_output_index_find_path(cache->side_outputs.index, normalized_path);
}

bool action_cache_is_task_output(ActionCache *cache, uint32_t instance, const char *path)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&cache->lock);
    g_auto(InstanceView) view = {.side_outputs = &cache->side_outputs, .instance = instance};
    return is_own_entry(&view, side_output_index_find_path(cache->side_outputs.index, path));
}

bool action_cache_has_conflict(ActionCache *cache, uint32_t instance, uint32_t other_instance)
{
    if (!g_atomic_int_get(&cache->has_side_writers))
        return false;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&cache->lock);
    const Instance *instances = cache->side_outputs.graph->instances;
    return cache->side_outputs.is_serialized[instances[instance].task] &&
           cache->side_outputs.is_serialized[instances[other_instance].task];
}

bool action_cache_restore_upstream(ActionCache *cache, uint32_t instance)
{
    SideOutputs *side_outputs = &cache->side_outputs;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&cache->lock);
    g_auto(InstanceView) view = {.side_outputs = side_outputs, .instance = instance};
    g_autoptr(GHashTable) paths = collect_upstream_paths(&view);
    bool is_restored = true;
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, paths);
    for (SidePath *path = NULL; g_hash_table_iter_next(&iterator, (gpointer *)&path, NULL);) {
        const SideWrite *write =
            is_logger_path(path->path) ? NULL : view_find_expected_write(&view, path).write;
        if (!write || (file_digest_is_file(&write->content) &&
                       !store_has_blob(side_outputs->project->store, &write->content.digest)))
            continue;
        FileDigest on_disk = side_output_read_content(side_outputs->project, path->path);
        is_restored &= file_digest_equal(&on_disk, &write->content) ||
                       (side_outputs->run_id && restore_expected_state(&view, path, NULL) == RESTORE_DONE);
    }
    return is_restored;
}

static RestoreStatus restore_inputs(SideOutputs *side_outputs, uint32_t instance, GError **err)
{
    g_auto(InstanceView) view = {.side_outputs = side_outputs, .instance = instance};
    g_autoptr(GHashTable) upstream_paths = collect_upstream_paths(&view);
    GHashTable *pending = g_hash_table_lookup(side_outputs->pending_restores, GUINT_TO_POINTER(instance + 1));
    GHashTable *const sets[] = {pending, upstream_paths};
    RestoreStatus status = RESTORE_DONE;
    for (size_t i = pending ? 0 : 1; i < G_N_ELEMENTS(sets); i++) {
        GHashTableIter iterator;
        g_hash_table_iter_init(&iterator, sets[i]);
        for (SidePath *path = NULL;
             status == RESTORE_DONE && g_hash_table_iter_next(&iterator, (gpointer *)&path, NULL);)
            if (sets[i] == pending ||
                (side_path_get_last_write(path)->content.kind != CONTENT_DIRECTORY &&
                 side_path_find_reader(path, side_outputs->graph->workflow->name, view_get_task(&view)->id)))
                status = restore_expected_state(&view, path, err);
    }
    return status == RESTORE_DONE && !back_up_edited_side_outputs(&view, err) ? RESTORE_FAILED : status;
}

AttemptStartStatus action_cache_start_attempt(ActionCache *cache, uint32_t instance,
                                              AttemptSnapshot *snapshot, GError **err)
{
    static const AttemptStartStatus start_statuses[] = {[RESTORE_DONE] = ATTEMPT_MAY_START,
                                                        [RESTORE_MUST_WAIT] = ATTEMPT_MUST_WAIT,
                                                        [RESTORE_UNAVAILABLE] = ATTEMPT_NEEDS_ANOTHER_PASS,
                                                        [RESTORE_FAILED] = ATTEMPT_CANNOT_START};
    SideOutputs *side_outputs = &cache->side_outputs;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&cache->lock);
    action_cache_follow_other_runs(cache, 0);
    const char *conflict =
        g_hash_table_lookup(side_outputs->conflicted_instances, GUINT_TO_POINTER(instance + 1));
    if (conflict) {
        report_conflict_with_other_run(side_outputs, conflict, err);
        return ATTEMPT_NEEDS_ANOTHER_PASS;
    }
    RestoreStatus status =
        cache->has_side_writers ? restore_inputs(side_outputs, instance, err) : RESTORE_DONE;
    if (status == RESTORE_DONE)
        *snapshot =
            (AttemptSnapshot){side_outputs->index->last_write_id + 1, ++cache->start_count,
                              side_outputs->running_count++ > 0, attempt_writes_new(side_outputs->journal)};
    return start_statuses[status];
}

static bool records_previous_state(const Entry *dependency)
{
    return dependency->tag != DEPENDENCY_CREATED && dependency->tag != DEPENDENCY_OVERWRITTEN &&
           dependency->tag != DEPENDENCY_WRITTEN &&
           !(dependency->tag == DEPENDENCY_SYMLINK && dependency->content.kind == CONTENT_MISSING);
}

/* Adds each side output that `dependencies` records in an outdated state to `outdated_paths`. */
static void check_side_reads(InstanceView *view, GBytes *dependencies, GHashTable *outdated_paths)
{
    Entry entry;
    for (EntryReader reader = entry_reader_open(dependencies); entry_reader_next(&reader, &entry);) {
        if (!is_project_dependency(&entry))
            continue;
        SidePath *path = side_output_index_find_path(view->side_outputs->index, entry.path);
        if (!path && !dependency_tag_is_listing(entry.tag))
            continue;
        g_autoptr(GHashTable) side_paths = g_hash_table_new(NULL, NULL);
        bool is_valid = validate_dependency(view, &entry, true, side_paths);
        if (path && entry.tag == DEPENDENCY_PATH && entry.content.kind == CONTENT_MISSING &&
            view_is_accumulated_file_missing(view, path)) {
            is_valid = false;
            g_hash_table_add(side_paths, path);
        }
        if (path && records_previous_state(&entry))
            record_side_read(view, path);
        GHashTableIter iterator;
        g_hash_table_iter_init(&iterator, side_paths);
        for (gpointer outdated = NULL; !is_valid && g_hash_table_iter_next(&iterator, &outdated, NULL);)
            g_hash_table_add(outdated_paths, outdated);
    }
}

static void ignore_concurrent_log_writes(InstanceView *view, JobResult *job_result)
{
    if (!job_result->modified_input || !job_result->modified_inputs || job_result->task_modified_input)
        return;
    g_clear_pointer(&job_result->modified_input, g_free);
    Entry entry;
    for (EntryReader reader = entry_reader_open(job_result->modified_inputs);
         !job_result->modified_input && entry_reader_next(&reader, &entry);)
        if (!is_concurrent_log_write(view, entry.path))
            job_result->modified_input = g_strdup(entry.path);
}

/* A task that stops at the first missing file would otherwise need one attempt for each. */
static void add_upstream_files(InstanceView *view, GHashTable *outdated_paths)
{
    g_autoptr(GHashTable) paths = collect_upstream_paths(view);
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, paths);
    struct stat status;
    for (SidePath *path = NULL; g_hash_table_iter_next(&iterator, (gpointer *)&path, NULL);) {
        const SideWrite *write = view_find_expected_write(view, path).write;
        if (write && !write->is_ambiguous &&
            store_has_blob(view->side_outputs->project->store, &write->content.digest) &&
            !stat_project_path(view->side_outputs->project, path->path, &status))
            g_hash_table_add(outdated_paths, path);
    }
}

static gboolean is_in_set(gpointer key, gpointer value G_GNUC_UNUSED, gpointer set)
{
    return g_hash_table_contains(set, key);
}

char *action_cache_complete_attempt(ActionCache *cache, const CompletedAttempt *attempt,
                                    JobResult *job_result)
{
    SideOutputs *side_outputs = &cache->side_outputs;
    g_autoptr(GBytes) traced_writes = job_result->side_outputs;
    job_result->side_outputs =
        traced_writes ? merge_journal_writes(side_outputs->project, traced_writes) : NULL;
    g_autoptr(GHashTable) contents =
        store_side_outputs(side_outputs->project, graph_get_task(side_outputs->graph, attempt->instance),
                           attempt->action, job_result);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&cache->lock);
    side_outputs->running_count--;
    /* Freed only after the writes are in the index, where other runs then expect them. */
    g_autoptr(AttemptWrites) writes = attempt->snapshot.writes;
    attempt_writes_add_side_outputs(writes, traced_writes);
    action_cache_follow_other_runs(cache, 0);
    g_auto(InstanceView) view = {.side_outputs = side_outputs,
                                 .instance = attempt->instance,
                                 .had_concurrent_attempts =
                                     attempt->snapshot.has_concurrent_attempts ||
                                     cache->start_count != attempt->snapshot.start_number ||
                                     attempt_writes_has_concurrent_writer(writes),
                                 .attempt_writes = writes};
    view.own_writer = record_side_outputs(&view, attempt->attempt_id, job_result, contents,
                                          attempt->snapshot.first_concurrent_write_id);
    if (view.own_writer)
        g_atomic_int_set(&cache->has_side_writers, TRUE);
    if (job_result->status == JOB_CANCELLED || job_result->status == JOB_LOST)
        return NULL;
    const char *conflict = attempt_writes_find_corrupted_read(writes, is_designed_for_sharing);
    if (conflict)
        g_hash_table_insert(side_outputs->conflicted_instances, GUINT_TO_POINTER(attempt->instance + 1),
                            g_strdup(conflict));
    if (conflict || !cache->has_side_writers)
        return g_strdup(conflict);
    ignore_concurrent_log_writes(&view, job_result);
    g_autoptr(GHashTable) outdated_paths = g_hash_table_new(NULL, NULL);
    check_side_reads(&view, job_result->project_deps, outdated_paths);
    check_side_reads(&view, job_result->system_deps, outdated_paths);
    /* These were restored when the attempt started, so with no other attempt running it changed them itself.
     */
    GHashTable *restored =
        g_hash_table_lookup(side_outputs->pending_restores, GUINT_TO_POINTER(attempt->instance + 1));
    if (restored && !view.had_concurrent_attempts)
        g_hash_table_foreach_remove(outdated_paths, is_in_set, restored);
    g_hash_table_remove(side_outputs->pending_restores, GUINT_TO_POINTER(attempt->instance + 1));
    g_autoptr(GList) paths = g_hash_table_get_keys(outdated_paths);
    if (!paths)
        return NULL;
    for (const GList *item = paths; item; item = item->next)
        record_side_read(&view, item->data);
    if (attempt->is_retry)
        add_upstream_files(&view, outdated_paths);
    g_hash_table_insert(side_outputs->pending_restores, GUINT_TO_POINTER(attempt->instance + 1),
                        g_steal_pointer(&outdated_paths));
    return g_strdup(((const SidePath *)paths->data)->path);
}
