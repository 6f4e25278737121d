#include "engine/cache/result_sharing.h"

#include "engine/cache/action_cache_internal.h"

static bool load_listing(Db *db, const Digest *digest, SharedResult *shared)
{
    if (digest_equal(digest, &(Digest){0}))
        return true;
    g_auto(Query) row = db_query(db, "SELECT entries FROM listings WHERE digest = ?", "d", digest);
    shared->listing = query_next(&row) ? query_copy_bytes(&row, 0) : NULL;
    return digest_matches_bytes(shared->listing, digest);
}

/* Another project then treats the path as it would after the task's logs were deleted. */
static void add_creation(const InstanceView *view, const char *entry_path, bool allows_file,
                         SharedResult *shared)
{
    const SidePath *path = side_output_index_find_path(view->side_outputs->index, entry_path);
    for (guint i = path ? path->writes->len : 0; i-- > 0;) {
        const SideWrite *write = path->writes->pdata[i];
        if (write->tag != SIDE_OUTPUT_CREATED)
            continue;
        bool is_directory = write->content.kind == CONTENT_DIRECTORY;
        if (write->writer == view->own_writer || !view_is_own_task(view, write->writer) ||
            !(is_directory || (allows_file && file_digest_is_file(&write->content))))
            return;
        bool is_earlier_attempt =
            side_writers_share_instance(write->writer, view->own_writer) ||
            side_outputs_find_instance(view->side_outputs, write->writer) == view->instance;
        SideWrite creation = {
            .path = path->path, .tag = write->tag, .content.kind = write->content.kind, .mode = write->mode};
        shared_result_add_write(
            shared,
            (SharedWrite){creation, is_earlier_attempt ? WRITER_EARLIER_ATTEMPT : WRITER_OTHER_INSTANCE,
                          false});
        return;
    }
}

/* A file that the result read may be a cache of its creator's work, so only that result can vouch for it. */
static void export_writes(const InstanceView *view, SharedResult *shared)
{
    g_autoptr(GHashTable) read_files = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) seen_paths = g_hash_table_new(g_str_hash, g_str_equal);
    const GPtrArray *writes = view->own_writer ? view->own_writer->writes : NULL;
    Entry entry;
    for (EntryReader reader = entry_reader_open(shared->sets[PROJECT_SET]);
         entry_reader_next(&reader, &entry);)
        if (entry.tag == DEPENDENCY_PATH && file_digest_is_file(&entry.content))
            g_hash_table_add(read_files, (gpointer)entry.path);
    for (guint i = 0; writes && i < writes->len; i++) {
        const SideWrite *write = writes->pdata[i];
        g_hash_table_add(seen_paths, (gpointer)write->path);
        add_creation(view, write->path, !g_hash_table_contains(read_files, write->path), shared);
    }
    for (size_t i = 0; i < SET_COUNT; i++)
        for (EntryReader reader = entry_reader_open(shared->sets[i]); entry_reader_next(&reader, &entry);)
            if (is_project_dependency(&entry) && g_hash_table_add(seen_paths, (gpointer)entry.path))
                add_creation(view, entry.path, false, shared);
    for (guint i = 0; writes && i < writes->len; i++) {
        const SideWrite *write = writes->pdata[i];
        bool is_stored = file_digest_is_file(&write->content) && write->tag != SIDE_OUTPUT_UPDATED &&
                         store_has_blob(view->side_outputs->project->store, &write->content.digest);
        shared_result_add_write(shared, (SharedWrite){*write, WRITER_RESULT, is_stored});
    }
}

SharedResult *action_cache_export_result(ActionCache *cache, uint32_t instance, const Result *result)
{
    SideOutputs *side_outputs = &cache->side_outputs;
    g_autoptr(SharedResult) shared = shared_result_new();
    shared->key = result->key;
    shared->outputs = g_bytes_new(result->outputs, result->outputs_size);
    const int64_t set_ids[SET_COUNT] = {result->project_deps, result->system_deps};
    for (size_t i = 0; i < SET_COUNT; i++)
        if (set_ids[i] && !(shared->sets[i] = load_portable_dependency_set(
                                side_outputs->project->db, set_ids[i], &shared->set_digests[i])))
            return NULL;
    if (!g_atomic_int_get(&cache->has_side_writers))
        return g_steal_pointer(&shared);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&cache->lock);
    g_auto(InstanceView) view = {.side_outputs = side_outputs,
                                 .instance = instance,
                                 .own_writer =
                                     side_output_index_find_writer(side_outputs->index, result->id)};
    export_writes(&view, shared);
    shared->is_untraced = view.own_writer && view.own_writer->is_untraced;
    bool is_complete =
        !view.own_writer || load_listing(side_outputs->project->db, &view.own_writer->listing, shared);
    return is_complete ? g_steal_pointer(&shared) : NULL;
}

static bool is_creation_known(const SideOutputs *side_outputs, const SideWriter *writer,
                              const char *entry_path)
{
    const SidePath *path = side_output_index_find_path(side_outputs->index, entry_path);
    return path && is_created_by_task(path) &&
           side_writers_share_task(((const SideWrite *)path->writes->pdata[0])->writer, writer);
}

/* The file in this project does not contain the update. Unless a task wrote it, it counts as edited since. */
static void compare_updated_file(SideOutputs *side_outputs, const SideWrite *write, bool is_transient)
{
    SidePath *path = side_output_index_find_path(side_outputs->index, write->path);
    SideWrite edit = {.path = path->path,
                      .tag = SIDE_OUTPUT_UPDATED,
                      .is_transient = is_transient,
                      .content = side_output_read_content(side_outputs->project, path->path)};
    path->was_missing |= edit.content.kind == CONTENT_MISSING;
    if (edit.content.kind != CONTENT_MISSING && !side_path_find_content(path, &edit.content))
        side_output_index_add_write(side_outputs->index, &edit);
}

/* The run id stays 0, since no attempt in this project wrote the files. */
const SideWriter *add_shared_writers(SideOutputs *side_outputs, uint32_t instance, const SharedResult *shared,
                                     int64_t attempt_id)
{
    g_autofree char *instance_path = graph_format_path(side_outputs->graph, instance);
    const SideWriter *writer = NULL;
    for (WriterRole role = 0; role < WRITER_ROLE_COUNT; role++) {
        bool is_own = role == WRITER_RESULT;
        SideWriter source = {.attempt_id = is_own ? attempt_id : 0,
                             .workflow = side_outputs->graph->workflow->name,
                             .task = graph_get_task(side_outputs->graph, instance)->id,
                             .instance = role == WRITER_OTHER_INSTANCE ? "" : instance_path,
                             .is_untraced = is_own && shared->is_untraced,
                             .is_current = is_own,
                             .is_transient = attempt_id == 0};
        source.transient_listing = is_own && source.is_transient ? shared->listing : NULL;
        if (is_own && shared->listing)
            source.listing = compute_bytes_digest(shared->listing);
        writer = is_own && (shared->listing || shared->is_untraced)
                     ? side_output_index_add_writer(side_outputs->index, &source)
                     : NULL;
        for (guint i = 0; i < shared->writes->len; i++) {
            SharedWrite item = *shared_result_get_write(shared, i);
            if (item.role != role || (!is_own && is_creation_known(side_outputs, &source, item.write.path)))
                continue;
            item.write.writer = writer =
                writer ? writer : side_output_index_add_writer(side_outputs->index, &source);
            item.write.is_transient = source.is_transient;
            item.write.is_downloadable = source.is_transient && item.is_stored;
            side_output_index_add_write(side_outputs->index, &item.write);
            if (item.write.is_in_place)
                compare_updated_file(side_outputs, &item.write, source.is_transient);
        }
    }
    return writer;
}

static Result *insert_rows(Db *db, const SharedResult *shared, const PulledResult *pulled)
{
    Result *result = results_insert_row(db, &pulled->row);
    db_execute_statement(db, "INSERT INTO pulled_results VALUES (?, ?, ?, ?)", "isnn", result->id,
                         pulled->origin, pulled->is_restated, pulled->is_deferred);
    if (shared->listing) {
        Digest digest = compute_bytes_digest(shared->listing);
        db_execute_statement(db, "INSERT OR IGNORE INTO listings VALUES (?, ?)", "db", &digest,
                             g_bytes_get_data(shared->listing, NULL), g_bytes_get_size(shared->listing));
    }
    return result;
}

Result *action_cache_import_result(ActionCache *cache, uint32_t instance, const SharedResult *shared,
                                   const PulledResult *pulled)
{
    SideOutputs *side_outputs = &cache->side_outputs;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&cache->lock);
    /* A result must not be committed without its side outputs. */
    g_autoptr(GRecMutexLocker) transaction = db_defer_commits(side_outputs->project->db);
    Result *result = side_outputs->run_id
                         ? insert_rows(side_outputs->project->db, shared, pulled)
                         : result_new(&pulled->row, FIRST_TRANSIENT_ID + (int64_t)instance + 1);
    const SideWriter *writer = add_shared_writers(side_outputs, instance, shared, pulled->row.attempt_id);
    if (writer && side_outputs->run_id)
        side_output_index_link_result(side_outputs->index, result->id, pulled->row.attempt_id);
    else if (writer)
        g_hash_table_insert(side_outputs->index->result_writers, GSIZE_TO_POINTER(result->id),
                            (gpointer)writer);
    if (side_outputs->index->writers->len > 0)
        g_atomic_int_set(&cache->has_side_writers, TRUE);
    for (guint i = 0; writer && i < writer->writes->len; i++)
        detect_contention(
            side_outputs,
            side_output_index_find_path(side_outputs->index, ((SideWrite *)writer->writes->pdata[i])->path));
    return result;
}

char *results_get_deferred_origin(Db *db, int64_t id)
{
    g_auto(Query) row =
        db_query(db, "SELECT origin FROM pulled_results WHERE result = ? AND deferred", "i", id);
    return query_next(&row) ? g_strdup(query_get_text(&row, 0)) : NULL;
}

void results_mark_downloaded(Db *db, int64_t id)
{
    db_execute_statement(db, "UPDATE pulled_results SET deferred = 0 WHERE result = ?", "i", id);
}
