/* side_output_recording.c: records what a completed attempt wrote, listed and read. */
#include "engine/cache/side_outputs.h"

#include "engine/cache/sqlite_journals.h"
#include "executor/secret_set.h"

static SecretSet *read_task_secrets(const Task *task)
{
    g_autoptr(GArray) secrets = g_array_new(FALSE, FALSE, sizeof(KeyValue));
    for (const char *const *name = task->secrets; *name; name++)
        if (g_getenv(*name))
            g_array_append_val(secrets, ((KeyValue){*name, g_getenv(*name)}));
    return secret_set_new((KeyValueList){(const KeyValue *)secrets->data, secrets->len});
}

GHashTable *store_side_outputs(const Project *project, const Task *task, const Action *action,
                               const JobResult *job_result)
{
    GHashTable *contents = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    g_autoptr(SecretSet) secrets = job_result->side_outputs ? read_task_secrets(task) : NULL;
    Entry entry;
    for (EntryReader reader = entry_reader_open(job_result->side_outputs);
         entry_reader_next(&reader, &entry);) {
        if (!is_safe_relative_path(entry.path))
            continue;
        /* Without a copy, the writer runs again when a reader needs the file, so a failure is no error. */
        FileDigest content = {.kind = CONTENT_MISSING};
        g_autofree char *path = project_get_path(project, entry.path);
        bool is_stored = file_digest_is_file(&entry.content) && action->outputs.count > 0 &&
                         entry.tag != SIDE_OUTPUT_UPDATED && !is_logger_metadata(entry.path) &&
                         !secret_set_matches_file(secrets, path) &&
                         store_put_path(project->store, path, STORE_COPY, &content, NULL);
        if (!is_stored && entry.content.kind != CONTENT_MISSING)
            content = side_output_read_content(project, entry.path);
        g_hash_table_insert(contents, (gpointer)entry.path, g_memdup2(&content, sizeof content));
    }
    return contents;
}

/* The task's own entries are excluded, so that the instances of a sweep share one row. */
static Digest store_listing(const InstanceView *view, const JobResult *job_result)
{
    g_autoptr(GByteArray) listing = g_byte_array_new();
    Entry entry;
    for (EntryReader reader = entry_reader_open(job_result->project_deps);
         entry_reader_next(&reader, &entry);)
        if (is_typed_listing(entry.tag))
            entries_append(listing, &(Entry){.tag = DEPENDENCY_LISTING, .path = entry.path});
    if (listing->len == 0)
        return (Digest){0};
    for (EntryReader reader = entry_reader_open(job_result->listed_paths);
         entry_reader_next(&reader, &entry);) {
        const SidePath *path = side_output_index_find_path(view->side_outputs->index, entry.path);
        if (!path || !is_own_entry(view, path) || (!job_result->side_outputs && is_resume_marker(view, path)))
            entries_append(listing, &(Entry){ENTRY_DEFAULT, entry.content, entry.path});
    }
    Digest digest = compute_digest(listing->data, listing->len);
    db_execute_statement(view->side_outputs->project->db, "INSERT OR IGNORE INTO listings VALUES (?, ?)",
                         "db", &digest, listing->data, (size_t)listing->len);
    return digest;
}

static bool has_any_consumer(const SidePath *path)
{
    for (guint i = 0; i < path->readers->len; i++)
        if (((const SideReader *)path->readers->pdata[i])->is_consumer)
            return true;
    return false;
}

void detect_contention(SideOutputs *side_outputs, const SidePath *path)
{
    if (path->writes->len < 2 || path->has_in_place_write || !has_any_consumer(path))
        return;
    g_autoptr(GHashTable) instances = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < path->writes->len; i++) {
        const SideWriter *writer = ((const SideWrite *)path->writes->pdata[i])->writer;
        uint32_t instance =
            writer && writer->is_current ? side_outputs_find_instance(side_outputs, writer) : NO_INDEX;
        if (instance != NO_INDEX)
            g_hash_table_add(instances, GUINT_TO_POINTER(instance));
    }
    if (g_hash_table_size(instances) < 2)
        return;
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, instances);
    for (gpointer instance = NULL; g_hash_table_iter_next(&iterator, &instance, NULL);)
        side_outputs->is_serialized[side_outputs->graph->instances[GPOINTER_TO_UINT(instance)].task] = true;
    const Workflow *workflow = side_outputs->graph->workflow;
    for (uint32_t task = 0; task < workflow->task_count; task++)
        side_outputs->is_serialized[task] |=
            side_path_find_reader(path, workflow->name, workflow->tasks[task].id) != NULL;
}

/* Each attempt's copy was stored when it completed, and may contain the bytes of the other. */
static void detect_concurrent_writes(const InstanceView *view, const SidePath *path, SideWrite *write,
                                     int64_t first_id)
{
    SideOutputs *side_outputs = view->side_outputs;
    if (!file_digest_is_file(&write->content) || write->is_in_place)
        return;
    bool is_ambiguous = attempt_writes_has_conflict(view->attempt_writes, path->path);
    side_outputs->has_conflict_with_other_run |= is_ambiguous;
    for (guint i = path->writes->len - 1; i-- > 0;) {
        SideWrite *other = path->writes->pdata[i];
        if (other->id < first_id)
            break;
        if (!other->writer || !other->writer->is_added)
            continue; /* another run checks its own writes */
        side_output_index_mark_ambiguous(side_outputs->index, other);
        is_ambiguous = true;
    }
    if (!is_ambiguous)
        return;
    side_output_index_mark_ambiguous(side_outputs->index, write);
    side_outputs->needs_another_pass |=
        has_any_consumer(path) && !path->has_in_place_write &&
        !side_path_find_reader(path, write->writer->workflow, write->writer->task);
}

const SideWriter *record_side_outputs(InstanceView *view, int64_t attempt, const JobResult *job_result,
                                      GHashTable *contents, int64_t first_concurrent_write_id)
{
    SideOutputs *side_outputs = view->side_outputs;
    Digest listing = store_listing(view, job_result);
    if (g_hash_table_size(contents) == 0 && digest_equal(&listing, &(Digest){0}) &&
        !(job_result->is_untraced && job_result->changed_project))
        return NULL;
    g_autofree char *instance = graph_format_path(side_outputs->graph, view->instance);
    const SideWriter *writer = side_output_index_add_writer(
        side_outputs->index, &(SideWriter){.attempt_id = attempt,
                                           .run_id = side_outputs->run_id,
                                           .workflow = side_outputs->graph->workflow->name,
                                           .task = view_get_task(view)->id,
                                           .instance = instance,
                                           .is_untraced = job_result->is_untraced,
                                           .is_current = true,
                                           .listing = listing});
    g_autoptr(GHashTable) read_files = g_hash_table_new(g_str_hash, g_str_equal);
    Entry entry;
    for (EntryReader reader = entry_reader_open(job_result->project_deps);
         entry_reader_next(&reader, &entry);)
        if (entry.tag == DEPENDENCY_PATH && file_digest_is_file(&entry.content))
            g_hash_table_add(read_files, (gpointer)entry.path);
    for (EntryReader reader = entry_reader_open(job_result->side_outputs);
         entry_reader_next(&reader, &entry);) {
        const FileDigest *content = g_hash_table_lookup(contents, entry.path);
        /* Temporary files with random names would only fill the index. */
        if (!content || (entry.tag == SIDE_OUTPUT_CREATED && content->kind == CONTENT_MISSING &&
                         !side_output_index_find_path(side_outputs->index, entry.path)))
            continue;
        struct stat status;
        g_autofree char *absolute_path = project_get_path(side_outputs->project, entry.path);
        g_autofree char *target =
            content->kind == SIDE_OUTPUT_SYMLINK ? g_file_read_link(absolute_path, NULL) : NULL;
        SideWrite *write = side_output_index_add_write(
            side_outputs->index,
            &(SideWrite){.writer = writer,
                         .path = entry.path,
                         .symlink_target = target,
                         .tag = entry.tag,
                         .is_in_place = entry.tag == SIDE_OUTPUT_UPDATED ||
                                        has_pending_journal(side_outputs->project, entry.path) ||
                                        (entry.tag == SIDE_OUTPUT_REPLACED && file_digest_is_file(content) &&
                                         g_hash_table_contains(read_files, entry.path)),
                         .content = *content,
                         .mode =
                             lstat(absolute_path, &status) == 0 ? status.st_mode & ACCESSPERMS : S_IRWXU});
        const SidePath *path = side_output_index_find_path(side_outputs->index, entry.path);
        detect_concurrent_writes(view, path, write, first_concurrent_write_id);
        detect_contention(side_outputs, path);
    }
    return writer;
}

void record_side_read(InstanceView *view, SidePath *path)
{
    ExpectedWrite expected = view_find_expected_write(view, path);
    const SideWrite *upstream = view_find_upstream_write(view, path).write;
    bool is_consumer =
        expected.write ? expected.is_unique && expected.write->content.kind != CONTENT_DIRECTORY
                       : upstream && is_accumulated_write(path, upstream) &&
                             !side_path_find_write(path, view->own_writer) &&
                             !(is_logger_metadata(path->path) && is_concurrent_log_write(view, path->path));
    side_output_index_add_reader(
        view->side_outputs->index, path,
        (SideReader){view->side_outputs->graph->workflow->name, view_get_task(view)->id, is_consumer});
    /* Matching an ambiguous copy proves nothing: it may contain a concurrent writer's bytes. */
    view->side_outputs->needs_another_pass |= is_consumer && expected.write && expected.write->is_ambiguous;
    detect_contention(view->side_outputs, path);
}
