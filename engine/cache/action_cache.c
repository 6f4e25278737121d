#include "engine/cache/action_cache_internal.h"

#include "support/json_read.h"
#include "support/units.h"

enum { MAX_LISTED_CHANGES = 3 };

ActionCache *action_cache_new(const ActionCacheOptions *options)
{
    ActionCache *cache = g_new0(ActionCache, 1);
    uint32_t task_count = options->graph->workflow->task_count;
    WriteJournal *journal = options->run_id ? write_journal_open(options->project, options->run_id) : NULL;
    cache->side_outputs = (SideOutputs){
        .project = options->project,
        .graph = options->graph,
        .results = options->results,
        .validator = options->validator,
        .index = side_output_index_load(options->project, journal),
        .journal = journal,
        .conflicted_instances = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .run_id = options->run_id,
        .start_time = get_unix_seconds(),
        .is_writer = g_new0(bool, task_count),
        .has_upstream_writer = g_new0(bool, task_count),
        .is_serialized = g_new0(bool, task_count),
        .has_edit_backups = g_new0(bool, task_count),
        .pending_restores = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_hash_table_unref),
        .notices = g_ptr_array_new_with_free_func(g_free)};
    cache->package_changes = package_changes_new(options->project);
    cache->initial_result_id = cache->side_outputs.index->last_loaded_result;
    cache->has_side_writers = cache->side_outputs.index->writers->len > 0;
    g_autoptr(GList) paths = g_hash_table_get_values(cache->side_outputs.index->paths);
    for (const GList *item = paths; item; item = item->next)
        detect_contention(&cache->side_outputs, item->data);
    return cache;
}

void action_cache_free(ActionCache *cache)
{
    if (!cache)
        return;
    package_changes_free(cache->package_changes);
    side_output_index_free(cache->side_outputs.index);
    write_journal_close(cache->side_outputs.journal);
    g_hash_table_unref(cache->side_outputs.conflicted_instances);
    g_free(cache->side_outputs.has_upstream_writer);
    g_free(cache->side_outputs.has_edit_backups);
    g_free(cache->side_outputs.is_writer);
    g_free(cache->side_outputs.is_serialized);
    g_clear_pointer(&cache->side_outputs.instance_numbers, g_hash_table_unref);
    g_hash_table_unref(cache->side_outputs.pending_restores);
    g_ptr_array_unref(cache->side_outputs.notices);
    g_free(cache);
}

/* Sets `is_writer` for the task of `instance`, also if `result` only supersedes one with side outputs. */
static void register_writer(SideOutputs *side_outputs, uint32_t instance, const Result *result)
{
    const Workflow *workflow = side_outputs->graph->workflow;
    uint32_t writer_task = side_outputs->graph->instances[instance].task;
    if (side_outputs->is_writer[writer_task] ||
        !(side_output_index_find_writer(side_outputs->index, result->id) ||
          side_output_index_has_task(side_outputs->index, workflow->name, workflow->tasks[writer_task].id)))
        return;
    side_outputs->is_writer[writer_task] = true;
    for (uint32_t i = 0; i < workflow->task_count; i++) {
        uint32_t task = workflow->order[i];
        IndexList needs = workflow->tasks[task].needs;
        for (const uint32_t *need = needs.items; need < needs.items + needs.count; need++)
            side_outputs->has_upstream_writer[task] |=
                side_outputs->is_writer[*need] || side_outputs->has_upstream_writer[*need];
    }
}

void action_cache_register_result(ActionCache *cache, uint32_t instance, const Result *result)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&cache->lock);
    register_writer(&cache->side_outputs, instance, result);
}

/* Why a result cannot be used. */
typedef struct {
    GString *text; /* NULL while there is no change */
    unsigned change_count;
    char *first_path;
} ChangeList;

static void clear_changes(ChangeList *changes)
{
    if (changes->text)
        g_string_free(changes->text, TRUE);
    g_free(changes->first_path);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ChangeList, clear_changes)

/* Takes ownership of `description`. */
static void add_change(ChangeList *changes, char *description)
{
    if (!changes->text)
        changes->text = g_string_new(description);
    else if (strstr(changes->text->str, description))
        changes->change_count--;
    else if (changes->change_count <= MAX_LISTED_CHANGES)
        g_string_append_printf(changes->text, ", %s",
                               changes->change_count < MAX_LISTED_CHANGES ? description : "and more");
    changes->change_count++;
    g_free(description);
}

static void add_dependency_change(ChangeList *changes, const Entry *recorded, const FileDigest *current)
{
    char tag = g_ascii_tolower(recorded->tag);
    bool has_path =
        tag != DEPENDENCY_VARIABLE && tag != DEPENDENCY_PROGRAM && tag != DEPENDENCY_PARTIAL_LISTING;
    if (has_path && !changes->first_path)
        changes->first_path = g_strdup(recorded->path);
    add_change(changes, describe_dependency_change(recorded, current));
}

static int compare_dependencies(const void *left, const void *right)
{
    const Entry *a = left, *b = right;
    return a->tag != b->tag ? a->tag - b->tag : strcmp(a->path, b->path);
}

static void validate_dependency_set(InstanceView *view, int64_t set_id, GArray *disk_changes,
                                    const char *const *upgrades, GHashTable *side_paths, ChangeList *changes)
{
    g_autoptr(GTree) changed = g_tree_new(compare_dependencies);
    for (guint i = 0; disk_changes && i < disk_changes->len; i++) {
        DependencyChange *change = &g_array_index(disk_changes, DependencyChange, i);
        g_tree_insert(changed, &change->recorded, change);
        if (validate_dependency(view, &change->recorded, false, side_paths))
            continue;
        if (upgrades && upgrades[i])
            add_change(changes, g_strdup(upgrades[i]));
        else
            add_dependency_change(changes, &change->recorded, &change->current);
    }
    if (changes->change_count > 0 ||
        !view->side_outputs->has_upstream_writer[view->side_outputs->graph->instances[view->instance].task])
        return;
    g_autoptr(GArray) entries =
        dependency_validator_get_project_entries(view->side_outputs->validator, set_id);
    for (guint i = 0; i < entries->len; i++) {
        const Entry *entry = &g_array_index(entries, Entry, i);
        if (!g_tree_lookup(changed, entry) && !validate_dependency(view, entry, true, side_paths))
            add_dependency_change(changes, entry, &(FileDigest){.kind = CONTENT_FILE});
    }
}

/* Best effort: the result is valid without these files, and each attempt restores those that it reads. */
static void restore_after_hit(InstanceView *view, GHashTable *side_paths)
{
    restore_overwritten_outputs(view);
    if (view->side_outputs->is_serialized[view->side_outputs->graph->instances[view->instance].task])
        return;
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, side_paths);
    for (SidePath *path = NULL; g_hash_table_iter_next(&iterator, (gpointer *)&path, NULL);)
        if (!is_logger_path(path->path) && !side_path_find_write(path, view->own_writer))
            restore_expected_state(view, path, NULL);
}

static void validate_result(ActionCache *cache, const CacheLookup *lookup, const Result *result,
                            ChangeList *changes)
{
    SideOutputs *side_outputs = &cache->side_outputs;
    const int64_t set_ids[] = {result->project_deps, result->system_deps};
    GArray *disk_changes[G_N_ELEMENTS(set_ids)] = {0};
    const char *remote_packages =
        lookup->remote_entry ? json_get_string_field(lookup->remote_entry->origin, "packages") : NULL;
    bool matches_disk = true;
    for (size_t i = 0; i < G_N_ELEMENTS(set_ids); i++) {
        if (set_ids[i] == 0 || set_ids[i] == lookup->satisfied_sets->ids[i])
            continue;
        if (!(disk_changes[i] = dependency_validator_get_changes(side_outputs->validator, set_ids[i])))
            add_change(changes, g_strdup("the record of traced dependencies is missing"));
        else if (disk_changes[i]->len == 0)
            lookup->satisfied_sets->ids[i] = set_ids[i];
        else
            matches_disk = false;
    }
    if (!matches_disk || g_atomic_int_get(&cache->has_side_writers) ||
        result->id > cache->initial_result_id) {
        g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&cache->lock);
        if (!matches_disk || result->id > cache->initial_result_id ||
            side_outputs->has_upstream_writer[side_outputs->graph->instances[lookup->instance].task])
            action_cache_follow_other_runs(cache, result->id);
        SideOutputMark mark = side_output_index_get_mark(side_outputs->index);
        g_auto(InstanceView) view = {
            .side_outputs = side_outputs,
            .instance = lookup->instance,
            .own_writer = lookup->remote_entry
                              ? add_shared_writers(side_outputs, lookup->instance, lookup->remote_entry, 0)
                              : side_output_index_find_writer(side_outputs->index, result->id),
            .project_dependencies = result->project_deps};
        register_writer(side_outputs, lookup->instance, result);
        bool is_affected =
            !matches_disk || view.own_writer || result->id <= side_outputs->index->last_format_1_result ||
            side_outputs->has_upstream_writer[side_outputs->graph->instances[lookup->instance].task];
        g_autoptr(GHashTable) side_paths = is_affected ? g_hash_table_new(NULL, NULL) : NULL;
        for (size_t i = 0; is_affected && i < G_N_ELEMENTS(set_ids); i++)
            validate_dependency_set(&view, set_ids[i], disk_changes[i],
                                    package_changes_describe(cache->package_changes, result->id,
                                                             remote_packages, disk_changes[i]),
                                    side_paths, changes);
        char *missing_output_reason =
            is_affected && changes->change_count == 0 ? validate_side_outputs(&view, result->id) : NULL;
        if (missing_output_reason)
            add_change(changes, missing_output_reason);
        if (lookup->remote_entry)
            side_output_index_roll_back(side_outputs->index, mark);
        else if (is_affected && changes->change_count == 0 && side_outputs->run_id)
            restore_after_hit(&view, side_paths);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(set_ids); i++)
        g_clear_pointer(&disk_changes[i], g_array_unref);
}

/* The store has no copy of a file outside the project. If another attempt has overwritten one since `result`
 * was produced, returning to `result` would give downstream tasks that attempt's bytes. */
static void validate_external_writes(const SideOutputs *side_outputs, const Result *result,
                                     ChangeList *changes)
{
    const Project *project = side_outputs->project;
    g_autoptr(GBytes) set = result->project_deps
                                ? dependency_validator_load_set(side_outputs->validator, result->project_deps)
                                : NULL;
    Entry entry;
    for (EntryReader reader = entry_reader_open(set); entry_reader_next(&reader, &entry);) {
        if (entry.tag != DEPENDENCY_EXTERNAL_WRITE)
            continue;
        FileDigest current =
            evaluate_dependency(&(FileContext){project->root, project->digest_cache}, entry.tag, entry.path);
        entry.tag = DEPENDENCY_WRITTEN;
        if (current.kind != CONTENT_MISSING && !file_digest_equal(&entry.content, &current))
            add_dependency_change(changes, &entry, &current);
    }
}

static bool try_reuse_result(ActionCache *cache, const CacheLookup *lookup, const Result *result,
                             ChangeList *closest)
{
    g_auto(ChangeList) changes = {0};
    if (!lookup->latest || result->id != lookup->latest->id || lookup->remote_entry)
        validate_external_writes(&cache->side_outputs, result, &changes);
    if (changes.change_count == 0)
        validate_result(cache, lookup, result, &changes);
    if (changes.change_count == 0 && lookup->use_result(result, lookup->user_data))
        return true;
    if (changes.change_count == 0)
        changes.text = g_string_new("the stored result is missing or corrupt");
    if (!closest->text || changes.change_count < closest->change_count) {
        ChangeList previous = *closest;
        *closest = changes;
        changes = previous;
    }
    return false;
}

const Result *action_cache_lookup(ActionCache *cache, const CacheLookup *lookup, char **reason)
{
    g_auto(ChangeList) closest = {0};
    const Result *latest = lookup->latest;
    if (latest && latest->is_reusable && digest_equal(&latest->key, lookup->key) &&
        try_reuse_result(cache, lookup, latest, &closest))
        return latest;
    g_autoptr(GPtrArray) results =
        lookup->is_latest_only
            ? NULL
            : results_find_reusable(cache->side_outputs.project->db, lookup->key, lookup->arena);
    for (guint i = 0; results && i < results->len; i++) {
        const Result *result = results->pdata[i];
        if (!(latest && result->id == latest->id) && try_reuse_result(cache, lookup, result, &closest))
            return result;
    }
    if (reason && closest.text)
        *reason = g_strdup(closest.text->str);
    if (lookup->change_count)
        *lookup->change_count = closest.change_count;
    if (reason && lookup->changed_path)
        *lookup->changed_path = g_steal_pointer(&closest.first_path);
    return NULL;
}

Result *action_cache_insert(ActionCache *cache, uint32_t instance, NewResult result,
                            const JobResult *job_result)
{
    SideOutputs *side_outputs = &cache->side_outputs;
    result.outputs = job_result->outputs;
    result.seconds = job_result->seconds;
    result.project_deps = dependency_validator_store_set(side_outputs->validator, job_result->project_deps);
    result.system_deps = dependency_validator_store_set(side_outputs->validator, job_result->system_deps);
    if (!g_atomic_int_get(&cache->has_side_writers))
        return results_insert_row(side_outputs->project->db, &result);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&cache->lock);
    /* Another run must not find the result without its side outputs. */
    g_autoptr(GRecMutexLocker) transaction = db_defer_commits(side_outputs->project->db);
    Result *inserted = results_insert_row(side_outputs->project->db, &result);
    side_output_index_link_result(side_outputs->index, inserted->id, result.attempt_id);
    register_writer(side_outputs, instance, inserted);
    return inserted;
}

void action_cache_invalidate(ActionCache *cache, const Digest *key, const char *reason)
{
    results_invalidate_key(cache->side_outputs.project->db, key, reason);
}

bool action_cache_drain_changes(ActionCache *cache, GPtrArray *notices)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&cache->lock);
    while (cache->side_outputs.notices->len > 0)
        g_ptr_array_add(notices, g_ptr_array_steal_index(cache->side_outputs.notices, 0));
    bool changed_project = cache->side_outputs.changed_project;
    cache->side_outputs.changed_project = false;
    return changed_project;
}

void action_cache_request_another_pass(ActionCache *cache)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&cache->lock);
    cache->side_outputs.needs_another_pass = true;
}

bool action_cache_needs_another_pass(ActionCache *cache)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&cache->lock);
    return cache->side_outputs.needs_another_pass;
}

bool action_cache_has_conflict_with_other_run(ActionCache *cache)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&cache->lock);
    return cache->side_outputs.has_conflict_with_other_run;
}

int64_t action_cache_get_initial_result_id(const ActionCache *cache)
{
    return cache->initial_result_id;
}
