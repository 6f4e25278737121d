#include "engine/cache/side_output_index.h"

#include "executor/cas/file_state.h"

#include <fcntl.h>

static GPtrArray *create_array(const SideOutputIndex *index)
{
    GPtrArray *array = g_ptr_array_new();
    g_ptr_array_add(index->arrays, array);
    return array;
}

static SidePath *intern_path(SideOutputIndex *index, const char *relative_path)
{
    SidePath *path = side_output_index_find_path(index, relative_path);
    if (path)
        return path;
    path = ARENA_NEW(&index->arena, SidePath, 1);
    *path = (SidePath){.path = arena_strdup(&index->arena, relative_path),
                       .writes = create_array(index),
                       .readers = create_array(index)};
    g_hash_table_insert(index->paths, (gpointer)path->path, path);
    g_autofree char *parent = g_path_get_dirname(relative_path);
    GPtrArray *siblings = g_hash_table_lookup(index->children, parent);
    if (!siblings)
        g_hash_table_insert(index->children, arena_strdup(&index->arena, parent),
                            siblings = create_array(index));
    g_ptr_array_add(siblings, path);
    return path;
}

static SideWriter *append_writer(SideOutputIndex *index, const SideWriter *source)
{
    SideWriter *writer = arena_copy(&index->arena, source, sizeof *source);
    writer->workflow = arena_strdup(&index->arena, source->workflow);
    writer->task = arena_strdup(&index->arena, source->task);
    writer->instance = arena_strdup(&index->arena, source->instance);
    writer->writes = create_array(index);
    g_ptr_array_add(index->writers, writer);
    g_hash_table_add(index->tasks, writer);
    g_hash_table_insert(index->attempt_writers, GSIZE_TO_POINTER(writer->attempt_id), writer);
    return writer;
}

static SideWrite *append_write(SideOutputIndex *index, const SideWrite *source)
{
    SidePath *path = intern_path(index, source->path);
    SideWrite *write = arena_copy(&index->arena, source, sizeof *source);
    write->path = path->path;
    write->symlink_target = arena_strdup(&index->arena, source->symlink_target);
    index->last_write_id = MAX(index->last_write_id, write->id);
    path->has_in_place_write |= write->is_in_place;
    g_ptr_array_add(path->writes, write);
    if (write->writer)
        g_ptr_array_add(write->writer->writes, write);
    return write;
}

static void append_reader(SideOutputIndex *index, const SidePath *path, SideReader reader)
{
    reader.workflow = arena_strdup(&index->arena, reader.workflow);
    reader.task = arena_strdup(&index->arena, reader.task);
    g_ptr_array_add(path->readers, arena_copy(&index->arena, &reader, sizeof reader));
}

static void load_writers(SideOutputIndex *index)
{
    g_auto(Query) row = db_query(
        index->project->db,
        "SELECT id, attempt, run, workflow, task, instance, untraced, listing FROM side_writers WHERE id > ?",
        "i", index->last_loaded_writer);
    while (query_next(&row)) {
        SideWriter writer = {.id = query_get_int(&row, 0),
                             .attempt_id = query_get_int(&row, 1),
                             .run_id = query_get_int(&row, 2),
                             .workflow = query_get_text(&row, 3),
                             .task = query_get_text(&row, 4),
                             .instance = query_get_text(&row, 5),
                             .is_untraced = query_get_int(&row, 6)};
        query_get_digest(&row, 7, &writer.listing);
        index->last_loaded_writer = writer.id;
        if (!g_hash_table_contains(index->writers_by_id, GSIZE_TO_POINTER(writer.id)))
            g_hash_table_insert(index->writers_by_id, GSIZE_TO_POINTER(writer.id),
                                append_writer(index, &writer));
    }
}

static void load_result_writers(const SideOutputIndex *index)
{
    g_auto(Query) row =
        db_query(index->project->db,
                 "SELECT result, writer, EXISTS (SELECT 1 FROM latest WHERE latest.result ="
                 " result_writers.result AND since NOT NULL) FROM result_writers WHERE result > ?",
                 "i", index->last_loaded_result);
    while (query_next(&row)) {
        SideWriter *writer =
            g_hash_table_lookup(index->writers_by_id, GSIZE_TO_POINTER(query_get_int(&row, 1)));
        if (!writer)
            continue;
        writer->is_current |= query_get_int(&row, 2) != 0;
        g_hash_table_insert(index->result_writers, GSIZE_TO_POINTER(query_get_int(&row, 0)), writer);
    }
}

static void load_writes(SideOutputIndex *index)
{
    g_auto(Query) row =
        db_query(index->project->db,
                 "SELECT id, writer, path, symlink_target, tag, in_place, ambiguous, kind, mode,"
                 " digest FROM side_writes WHERE id > ? ORDER BY id",
                 "i", index->last_loaded_write);
    while (query_next(&row)) {
        SideWrite write = {
            .id = query_get_int(&row, 0),
            .writer = g_hash_table_lookup(index->writers_by_id, GSIZE_TO_POINTER(query_get_int(&row, 1))),
            .path = query_get_text(&row, 2),
            .symlink_target = query_get_text(&row, 3),
            .tag = (char)query_get_int(&row, 4),
            .is_in_place = query_get_int(&row, 5),
            .is_ambiguous = query_get_int(&row, 6),
            .content.kind = (char)query_get_int(&row, 7),
            .mode = (unsigned)query_get_int(&row, 8)};
        query_get_digest(&row, 9, &write.content.digest);
        index->last_loaded_write = write.id;
        index->last_write_id = MAX(index->last_write_id, write.id);
        if (!(write.writer && write.writer->is_added) && write.path && is_safe_relative_path(write.path))
            append_write(index, &write);
    }
}

static void load_readers(SideOutputIndex *index)
{
    g_auto(Query) row =
        db_query(index->project->db, "SELECT path, workflow, task, consumer FROM side_readers", "");
    while (query_next(&row)) {
        const SidePath *path = side_output_index_find_path(index, query_get_text(&row, 0));
        if (path)
            append_reader(
                index, path,
                (SideReader){query_get_text(&row, 1), query_get_text(&row, 2), query_get_int(&row, 3)});
    }
}

/* Concurrent attempts are not recorded in the order in which they wrote, so any write of the last run counts.
 */
static bool is_last_recorded_state(const SidePath *path, const FileDigest *content)
{
    const SideWriter *last_writer = side_path_get_last_write(path)->writer;
    for (guint i = path->writes->len; i-- > 0;) {
        const SideWrite *write = path->writes->pdata[i];
        if (last_writer && (!write->writer || write->writer->run_id != last_writer->run_id))
            return false;
        if (file_digest_equal(&write->content, content))
            return true;
        if (!last_writer)
            return false;
    }
    return false;
}

/* Once a task has updated the file again, the edit can no longer be distinguished from that task's own
 * changes. */
static void detect_external_edits(SideOutputIndex *index, const WriteJournal *journal)
{
    g_autoptr(GList) paths = g_hash_table_get_values(index->paths);
    for (GList *item = paths; item; item = item->next) {
        SidePath *path = item->data;
        if (!path->has_in_place_write || write_journal_find_running_writes(journal, path->path))
            continue;
        SideWrite edit = {.id = index->last_write_id + 1,
                          .path = path->path,
                          .tag = SIDE_OUTPUT_UPDATED,
                          .content = side_output_read_content(index->project, path->path)};
        path->was_missing = edit.content.kind == CONTENT_MISSING;
        if (path->was_missing || is_last_recorded_state(path, &edit.content))
            continue;
        if (index->is_read_only)
            append_write(index, &edit);
        else
            side_output_index_add_write(index, &edit);
    }
}

static guint hash_writer_task(gconstpointer writer)
{
    return g_str_hash(((const SideWriter *)writer)->task);
}

static gboolean have_equal_tasks(gconstpointer a, gconstpointer b)
{
    return side_writers_share_task(a, b);
}

void side_output_index_refresh(SideOutputIndex *index)
{
    g_autoptr(GRecMutexLocker) transaction = db_defer_commits(index->project->db);
    load_writers(index);
    if (index->writers->len > 0) {
        load_result_writers(index);
        load_writes(index);
    }
    index->last_loaded_result = db_query_int(index->project->db, "SELECT max(id) FROM results", "");
}

SideOutputIndex *side_output_index_load(Project *project, WriteJournal *journal)
{
    SideOutputIndex *index = g_new(SideOutputIndex, 1);
    *index = (SideOutputIndex){.project = project,
                               .is_read_only = !journal,
                               .writers_by_id = g_hash_table_new(NULL, NULL),
                               .arrays = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref),
                               .paths = g_hash_table_new(g_str_hash, g_str_equal),
                               .children = g_hash_table_new(g_str_hash, g_str_equal),
                               .tasks = g_hash_table_new(hash_writer_task, have_equal_tasks),
                               .attempt_writers = g_hash_table_new(NULL, NULL),
                               .result_writers = g_hash_table_new(NULL, NULL),
                               .last_format_1_result =
                                   db_query_int(project->db, "SELECT id FROM last_format_1_result", "")};
    index->writers = create_array(index);
    index->transient_writes = create_array(index);
    side_output_index_refresh(index);
    write_journal_read_records(journal);
    if (index->writers->len == 0)
        return index;
    load_readers(index);
    detect_external_edits(index, journal);
    index->last_loaded_write = index->last_write_id;
    return index;
}

void side_output_index_free(SideOutputIndex *index)
{
    if (!index)
        return;
    for (guint i = 0; i < index->writers->len; i++)
        g_bytes_unref(((SideWriter *)index->writers->pdata[i])->transient_listing);
    g_ptr_array_unref(index->arrays);
    g_hash_table_unref(index->paths);
    g_hash_table_unref(index->children);
    g_hash_table_unref(index->attempt_writers);
    g_hash_table_unref(index->tasks);
    g_hash_table_unref(index->writers_by_id);
    g_hash_table_unref(index->result_writers);
    arena_clear(&index->arena);
    g_free(index);
}

SideWriter *side_output_index_add_writer(SideOutputIndex *index, const SideWriter *source)
{
    SideWriter *writer = append_writer(index, source);
    if (writer->is_transient) {
        writer->id = FIRST_TRANSIENT_ID + index->writers->len;
        writer->transient_listing = source->transient_listing ? g_bytes_ref(source->transient_listing) : NULL;
        return writer;
    }
    writer->id = db_execute_statement(
        index->project->db,
        "INSERT INTO side_writers (attempt, run, workflow, task, instance, untraced, listing)"
        " VALUES (?, ?, ?, ?, ?, ?, ?)",
        "Iisssnd", writer->attempt_id, writer->run_id, writer->workflow, writer->task, writer->instance,
        writer->is_untraced, &writer->listing);
    writer->is_added = true;
    g_hash_table_insert(index->writers_by_id, GSIZE_TO_POINTER(writer->id), writer);
    return writer;
}

SideWrite *side_output_index_add_write(SideOutputIndex *index, const SideWrite *source)
{
    SideWrite write = *source;
    if (write.is_transient) {
        write.id = index->last_write_id + 1;
        SideWrite *added = append_write(index, &write);
        g_ptr_array_add(index->transient_writes, added);
        return added;
    }
    write.id = db_execute_statement(
        index->project->db,
        "INSERT INTO side_writes (writer, path, symlink_target, tag, in_place, ambiguous, kind, mode,"
        " digest, stored) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        "Issnnnnndn", write.writer ? write.writer->id : (int64_t)0, write.path, write.symlink_target,
        write.tag, write.is_in_place, write.is_ambiguous, write.content.kind, (int)write.mode,
        &write.content.digest,
        file_digest_is_file(&write.content) && store_has_blob(index->project->store, &write.content.digest));
    return append_write(index, &write);
}

SideOutputMark side_output_index_get_mark(const SideOutputIndex *index)
{
    return (SideOutputMark){index->writers->len, index->transient_writes->len, index->last_write_id};
}

/* The write is the last of its path, and a path that it introduced is the last of its directory. */
static void remove_write(const SideOutputIndex *index, const SideWrite *write)
{
    SidePath *path = side_output_index_find_path(index, write->path);
    g_ptr_array_remove_index(path->writes, path->writes->len - 1);
    path->has_in_place_write = false;
    for (guint i = 0; !path->has_in_place_write && i < path->writes->len; i++)
        path->has_in_place_write = ((const SideWrite *)path->writes->pdata[i])->is_in_place;
    if (path->writes->len > 0)
        return;
    g_autofree char *parent = g_path_get_dirname(path->path);
    GPtrArray *siblings = g_hash_table_lookup(index->children, parent);
    g_ptr_array_remove_index(siblings, siblings->len - 1);
    g_hash_table_remove(index->paths, path->path);
}

void side_output_index_roll_back(SideOutputIndex *index, SideOutputMark mark)
{
    GPtrArray *writes = index->transient_writes, *writers = index->writers;
    while (writes->len > mark.transient_write_count)
        remove_write(index, g_ptr_array_steal_index(writes, writes->len - 1));
    while (writers->len > mark.writer_count) {
        SideWriter *writer = g_ptr_array_steal_index(writers, writers->len - 1);
        g_clear_pointer(&writer->transient_listing, g_bytes_unref);
    }
    index->last_write_id = mark.last_write_id;
}

void side_output_index_add_reader(SideOutputIndex *index, SidePath *path, SideReader reader)
{
    SideReader *existing = side_path_find_reader(path, reader.workflow, reader.task);
    if (existing && (existing->is_consumer || !reader.is_consumer))
        return;
    if (existing)
        existing->is_consumer = true;
    else
        append_reader(index, path, reader);
    db_execute_statement(index->project->db, "INSERT OR REPLACE INTO side_readers VALUES (?, ?, ?, ?)",
                         "sssn", path->path, reader.workflow, reader.task, reader.is_consumer);
}

void side_output_index_update_mode(const SideOutputIndex *index, const SideWrite *write)
{
    struct stat status;
    if (!file_digest_is_file(&write->content) || !stat_project_path(index->project, write->path, &status) ||
        !S_ISREG(status.st_mode) || (status.st_mode & ACCESSPERMS) == write->mode)
        return;
    FileDigest on_disk = side_output_read_content(index->project, write->path);
    if (!digest_equal(&on_disk.digest, &write->content.digest))
        return;
    SideWrite *updated = (SideWrite *)write;
    updated->content = on_disk;
    updated->mode = status.st_mode & ACCESSPERMS;
    if (!index->is_read_only)
        db_execute_statement(index->project->db, "UPDATE side_writes SET kind = ?, mode = ? WHERE id = ?",
                             "nni", on_disk.kind, (int)updated->mode, write->id);
}

void side_output_index_mark_ambiguous(const SideOutputIndex *index, SideWrite *write)
{
    if (!write->is_ambiguous)
        db_execute_statement(index->project->db, "UPDATE side_writes SET ambiguous = 1 WHERE id = ?", "i",
                             write->id);
    write->is_ambiguous = true;
}

void side_output_index_link_result(const SideOutputIndex *index, int64_t result, int64_t attempt)
{
    SideWriter *writer = g_hash_table_lookup(index->attempt_writers, GSIZE_TO_POINTER(attempt));
    if (!writer)
        return;
    db_execute_statement(index->project->db, "INSERT INTO result_writers VALUES (?, ?)", "ii", result,
                         writer->id);
    g_hash_table_insert(index->result_writers, GSIZE_TO_POINTER(result), writer);
}

const SideWrite *side_path_find_write(const SidePath *path, const SideWriter *writer)
{
    if (!writer)
        return NULL;
    /* A shared log has a write for each instance, and an extracted archive a write for each file. */
    const GPtrArray *writes = writer->writes->len < path->writes->len ? writer->writes : path->writes;
    for (guint i = 0; i < writes->len; i++) {
        const SideWrite *write = writes->pdata[i];
        if (write->writer == writer && write->path == path->path)
            return write;
    }
    return NULL;
}

const SideWrite *side_path_find_content(const SidePath *path, const FileDigest *content)
{
    for (guint i = path->writes->len; i-- > 0;) {
        const SideWrite *write = path->writes->pdata[i];
        if (write->writer && file_digest_equal(&write->content, content))
            return write;
    }
    return NULL;
}

SideReader *side_path_find_reader(const SidePath *path, const char *workflow, const char *task)
{
    for (guint i = 0; i < path->readers->len; i++) {
        SideReader *reader = path->readers->pdata[i];
        if (g_str_equal(reader->task, task) && g_str_equal(reader->workflow, workflow))
            return reader;
    }
    return NULL;
}

bool side_writers_share_task(const SideWriter *a, const SideWriter *b)
{
    return a && b && g_str_equal(a->task, b->task) && g_str_equal(a->workflow, b->workflow);
}

bool side_writers_share_instance(const SideWriter *a, const SideWriter *b)
{
    return a && b && g_str_equal(a->instance, b->instance) && g_str_equal(a->workflow, b->workflow);
}

bool stat_project_path(const Project *project, const char *path, struct stat *status)
{
    return fstatat(project->root_fd, path, status, AT_SYMLINK_NOFOLLOW) == 0;
}

FileDigest side_output_read_content(const Project *project, const char *relative_path)
{
    g_autofree char *absolute_path = project_get_path(project, relative_path);
    g_autofree char *target = g_file_read_link(absolute_path, NULL);
    return target ? (FileDigest){SIDE_OUTPUT_SYMLINK, compute_digest(target, strlen(target))}
                  : file_state_read_shallow(project->digest_cache, absolute_path).content;
}

GPtrArray *side_outputs_list_conflicting_workflows(Db *db, const char *workflow)
{
    GPtrArray *workflows = g_ptr_array_new_with_free_func(g_free);
    g_auto(Query) row =
        db_query(db,
                 "WITH versions AS (SELECT DISTINCT workflow, path, digest FROM side_writes JOIN side_writers"
                 " ON side_writers.id = writer WHERE NOT in_place AND kind IN (?2, ?3)"
                 " AND path IN (SELECT path FROM side_readers WHERE consumer) AND writer IN"
                 " (SELECT writer FROM result_writers JOIN latest USING (result)))"
                 " SELECT DISTINCT other.workflow FROM versions AS own JOIN versions AS other USING (path)"
                 " WHERE own.workflow = ?1 AND other.workflow != ?1 AND own.digest != other.digest",
                 "snn", workflow, CONTENT_FILE, CONTENT_EXECUTABLE);
    while (query_next(&row))
        g_ptr_array_add(workflows, g_strdup(query_get_text(&row, 0)));
    return workflows;
}

void side_outputs_list_blobs(Db *db, int64_t result, GArray *digests)
{
    g_auto(Query) row =
        db_query(db, "SELECT digest FROM result_writers JOIN side_writes USING (writer) WHERE result = ?",
                 "i", result);
    for (Digest digest; query_next(&row);)
        if (query_get_digest(&row, 0, &digest))
            g_array_append_val(digests, digest);
}

void side_outputs_visit_stored(Db *db, StoredSideOutputCallback *callback, void *user_data)
{
    g_autoptr(GArray) missing_ids = g_array_new(FALSE, FALSE, sizeof(int64_t));
    Query row = db_query(db,
                         "SELECT id, path, kind, digest FROM side_writes WHERE stored"
                         " AND writer IN (SELECT writer FROM result_writers) ORDER BY id DESC",
                         "");
    while (query_next(&row)) {
        FileDigest content = {.kind = (char)query_get_int(&row, 2)};
        if (query_get_digest(&row, 3, &content.digest) &&
            !callback(query_get_text(&row, 1), &content, user_data))
            g_array_append_val(missing_ids, (int64_t){query_get_int(&row, 0)});
    }
    query_close(&row);
    for (guint i = 0; i < missing_ids->len; i++)
        db_execute_statement(db, "UPDATE side_writes SET stored = 0 WHERE id = ?", "i",
                             g_array_index(missing_ids, int64_t, i));
}

void side_outputs_prune(const Project *project)
{
    Db *db = project->db;
    db_execute_statement(
        db,
        "DELETE FROM side_readers WHERE (workflow, task) NOT IN (SELECT workflow, task FROM attempts"
        " JOIN runs ON runs.id = run)",
        "");
    g_autoptr(GArray) obsolete_ids = g_array_new(FALSE, FALSE, sizeof(int64_t));
    Query row = db_query(db,
                         "SELECT side_writes.id, path FROM side_writes LEFT JOIN side_writers"
                         " ON side_writers.id = writer WHERE attempt IS NULL"
                         " AND path NOT IN (SELECT path FROM side_readers)",
                         "");
    for (struct stat status; query_next(&row);)
        if (!stat_project_path(project, query_get_text(&row, 1), &status))
            g_array_append_val(obsolete_ids, (int64_t){query_get_int(&row, 0)});
    query_close(&row);
    for (guint i = 0; i < obsolete_ids->len; i++)
        db_execute_statement(db, "DELETE FROM side_writes WHERE id = ?", "i",
                             g_array_index(obsolete_ids, int64_t, i));
    db_execute_statement(
        db,
        "DELETE FROM side_writers WHERE attempt IS NULL AND id NOT IN (SELECT writer FROM side_writes"
        " WHERE writer NOT NULL)",
        "");
    db_execute_statement(
        db,
        "DELETE FROM listings WHERE digest NOT IN (SELECT listing FROM side_writers WHERE attempt NOT NULL)",
        "");
}
