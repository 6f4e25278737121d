#include "executor/remote/client/result_import.h"

#include "executor/cas/output_list.h"
#include "executor/remote/client/blob_locality.h"
#include "executor/remote/client/write_back.h"
#include "executor/remote/protocol/file_metadata.h"
#include "executor/trace/paths.h"

enum { MAX_MAPPED_SETS = 64 };

static FileContext get_local_file_context(const Pool *pool)
{
    return (FileContext){pool->context.root, pool->context.digests};
}

/* Many tasks have the same system dependencies, so their mapping is cached. */
static MappedDependencies *map_system_dependencies(Pool *pool, const RemoteResult *result)
{
    Digest parts[] = {compute_bytes_digest(result->job_result->system_deps),
                      compute_digest(result->home, result->home ? strlen(result->home) : 0)};
    Digest key = compute_digest(parts, sizeof parts);
    g_mutex_lock(&pool->lock);
    MappedDependencies *mapped = g_hash_table_lookup(pool->mapped_sets, &key);
    mapped = mapped ? mapped_dependencies_ref(mapped) : NULL;
    g_mutex_unlock(&pool->lock);
    if (mapped)
        return mapped;
    FileContext local = get_local_file_context(pool);
    mapped = mapped_dependencies_new(&local, result->job_result->system_deps, result->home);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pool->lock);
    if (g_hash_table_size(pool->mapped_sets) >= MAX_MAPPED_SETS)
        g_hash_table_remove_all(pool->mapped_sets);
    g_hash_table_insert(pool->mapped_sets, g_memdup2(&key, sizeof key), mapped_dependencies_ref(mapped));
    return mapped;
}

/* Appends an entry to `modified` for each project path in `dependencies` that is no longer as the task found
 * it. Like a local run, this checks only the contents of files, unless `check_all`. The paths in `changes`
 * have been checked for write conflicts instead. */
static void find_modified_paths(const Pool *pool, GBytes *dependencies, GBytes *changes, bool check_all,
                                GByteArray *modified)
{
    g_autoptr(GHashTable) written_paths = g_hash_table_new(g_str_hash, g_str_equal);
    Entry entry;
    for (EntryReader reader = entry_reader_open(changes); entry_reader_next(&reader, &entry);)
        if (entry.tag != ENTRY_METADATA)
            g_hash_table_add(written_paths, (gpointer)entry.path);
    FileContext local = get_local_file_context(pool);
    for (EntryReader reader = entry_reader_open(dependencies); entry_reader_next(&reader, &entry);) {
        if (!dependency_tag_has_path(entry.tag) || !is_project_relative_path(entry.path) ||
            g_hash_table_contains(written_paths, entry.path) ||
            (!check_all && (entry.tag != DEPENDENCY_PATH || !file_digest_is_file(&entry.content))))
            continue;
        FileDigest current = evaluate_dependency(&local, entry.tag, entry.path);
        if (current.kind != CONTENT_OTHER && !dependency_is_satisfied(&entry, &current))
            entries_append(modified, &(Entry){ENTRY_DEFAULT, {.kind = CONTENT_MISSING}, entry.path});
    }
}

/* The task read its mirror, so it read only the old contents of a project file that was edited locally. */
static void add_modified_inputs(JobResult *job_result, GBytes *modified)
{
    EntryReader reader = entry_reader_open(modified);
    Entry first;
    if (job_result->uncacheable_reason || !entry_reader_next(&reader, &first))
        return;
    if (!job_result->modified_input) {
        job_result->modified_input = g_strdup(first.path);
        job_result->read_only_old_contents = true;
    }
    GByteArray *all = job_result->modified_inputs ? g_bytes_unref_to_array(job_result->modified_inputs)
                                                  : g_byte_array_new();
    g_byte_array_append(all, g_bytes_get_data(modified, NULL), (guint)g_bytes_get_size(modified));
    job_result->modified_inputs = g_byte_array_free_to_bytes(all);
}

static void report_differences(RemoteWorker *worker, const char *software_path, const char *data_path)
{
    Pool *pool = worker->pool;
    g_mutex_lock(&pool->lock);
    bool is_new_software = software_path && !worker->has_software_warning;
    bool is_new_data = data_path && g_hash_table_add(pool->warned_paths, g_strdup(data_path));
    worker->has_software_warning |= is_new_software;
    g_mutex_unlock(&pool->lock);
    if (is_new_software)
        pool_report_notice(pool,
                           "the worker %s has other software than this machine, such as %s; its results are "
                           "cached as if they were produced here",
                           worker->name, software_path);
    if (is_new_data)
        pool_report_notice(
            pool,
            "%s is outside the project and is not the same on the worker %s, so tasks that use "
            "it there are not cached; declare it under `inputs` to have it sent",
            data_path, worker->name);
}

static bool import_dependencies(RemoteWorker *worker, RemoteResult *result, bool is_reattached)
{
    Pool *pool = worker->pool;
    JobResult *job_result = result->job_result;
    FileContext local = get_local_file_context(pool);
    g_autoptr(MappedDependencies) project =
        mapped_dependencies_new(&local, job_result->project_deps, result->home);
    g_autoptr(MappedDependencies) system = map_system_dependencies(pool, result);
    GByteArray *list = g_byte_array_new();
    find_modified_paths(pool, project->dependencies, result->changes, is_reattached, list);
    if (is_reattached)
        find_modified_paths(pool, system->dependencies, result->changes, true, list);
    g_autoptr(GBytes) modified = g_byte_array_free_to_bytes(list);
    job_result->changed_project = g_bytes_get_size(modified) > 0;
    if (is_reattached && (job_result->changed_project || job_result->modified_input))
        return false;
    const char *data_path = project->differing_data ? project->differing_data : system->differing_data;
    if (data_path && !job_result->uncacheable_reason)
        job_result->uncacheable_reason =
            g_strdup_printf("the task used %s on a worker, where that is not the same as here", data_path);
    /* Such a failure may be the worker's, and repairing the worker would not invalidate it. */
    if (job_result->status == JOB_FAILED && system->differing_software && !job_result->uncacheable_reason)
        job_result->uncacheable_reason =
            g_strdup("the task failed on a worker whose software is not the same as here");
    add_modified_inputs(job_result, modified);
    report_differences(worker, system->differing_software, data_path);
    g_bytes_unref(job_result->project_deps);
    g_bytes_unref(job_result->system_deps);
    job_result->project_deps = g_bytes_ref(project->dependencies);
    job_result->system_deps = g_bytes_ref(system->dependencies);
    return true;
}

static void import_failure(const Pool *pool, const Job *job, const RemoteResult *result)
{
    FileContext local = get_local_file_context(pool);
    g_autofree char *local_only_path = find_existing_external_path(&local, result->missing_paths);
    if (local_only_path) {
        g_autofree char *message = result->job_result->message;
        result->job_result->message =
            g_strdup_printf("%s; the task looked for %s, which is outside the project and so is not on the "
                            "worker: declare it under `inputs` and use {in.NAME}",
                            message, local_only_path);
    }
    g_autofree char *directory = g_strconcat(job->log_prefix, ".files", NULL);
    EntryReader reader = entry_reader_open(result->partial_outputs);
    Entry partial_outputs;
    if (entry_reader_next(&reader, &partial_outputs))
        store_extract_content(pool->context.store, &partial_outputs.content, directory, NULL);
}

bool import_remote_result(RemoteWorker *worker, const Job *job, RemoteResult *result, bool is_reattached)
{
    Pool *pool = worker->pool;
    JobResult *job_result = result->job_result;
    if (job_result->status != JOB_DONE)
        import_failure(pool, job, result);
    /* A failed trial is cached on its dependencies, like a result. */
    bool has_dependencies =
        job_result->status == JOB_DONE ||
        (job_result->status == JOB_FAILED && job_result->project_deps && job_result->system_deps);
    if (has_dependencies && !import_dependencies(worker, result, is_reattached))
        return false;
    output_list_grant_access(pool->context.store, job_result->outputs);
    Entry output;
    for (EntryReader reader = entry_reader_open(job_result->outputs); entry_reader_next(&reader, &output);)
        blob_locality_add_output(worker, &output.content);
    g_autoptr(GError) error = NULL;
    job_result->changed_project |= result->changes && g_bytes_get_size(result->changes) > 0;
    if (!write_back_apply_changes(&pool->context, result->changes, &error))
        job_result_set_failure(job_result, JOB_FAILED, "%s", error->message);
    return true;
}
