/* shared_state.c: recognizes the log directories and databases that the instances of a sweep share. Every
 * instance changes them, so as ordinary dependencies they would keep the sweep outdated forever. */
#include "engine/cache/side_outputs.h"

#include "engine/cache/sqlite_journals.h"

static bool writes_logger_state(const InstanceView *view)
{
    for (guint i = 0; view->own_writer && i < view->own_writer->writes->len; i++)
        if (is_logger_path(((const SideWrite *)view->own_writer->writes->pdata[i])->path))
            return true;
    return false;
}

static bool is_created_by_own_task(const InstanceView *view, const SidePath *path)
{
    for (guint i = path ? path->writes->len : 0; i-- > 0;) {
        const SideWrite *write = path->writes->pdata[i];
        if (write->tag == SIDE_OUTPUT_CREATED)
            return view_is_own_task(view, write->writer);
    }
    return false;
}

bool is_own_entry(const InstanceView *view, const SidePath *path)
{
    return is_created_by_own_task(view, path) &&
           side_path_get_last_write(path)->content.kind != CONTENT_MISSING;
}

static bool writes_in_parent(InstanceView *view, const char *path)
{
    g_autofree char *parent = g_path_get_dirname(path);
    return view_has_write_under(view, parent);
}

/* A clean run may start the instance before any such writer. */
static bool is_peer_writer(InstanceView *view, const SideWriter *writer)
{
    return view_is_own_task(view, writer) ||
           (writer && g_str_equal(writer->workflow, view->side_outputs->graph->workflow->name) &&
            !view_is_upstream(view, writer));
}

static bool is_written_only_by_peers(InstanceView *view, const SidePath *path, int64_t after_id)
{
    for (guint i = 0; i < path->writes->len; i++) {
        const SideWrite *write = path->writes->pdata[i];
        if (write->id > after_id && !is_peer_writer(view, write->writer))
            return false;
    }
    return true;
}

static bool is_from_killed_attempt(const InstanceView *view, const char *path, double change_time)
{
    bool has_similar_write = false;
    for (guint i = 0; !has_similar_write && i < view->own_writer->writes->len; i++)
        has_similar_write =
            differ_only_in_digits(path, ((const SideWrite *)view->own_writer->writes->pdata[i])->path);
    return has_similar_write &&
           db_query_int(
               view->side_outputs->project->db,
               "SELECT 1 FROM runs JOIN attempts ON run = runs.id WHERE workflow = ?1 AND task = ?2"
               " AND status IN ('killed', 'running') AND state IN ('killed', 'running')"
               " AND attempts.started <= ?3 + 1 AND ?3 < coalesce((SELECT min(started) FROM runs AS later"
               " WHERE later.id > runs.id), 1e18) AND runs.id != ?4",
               "ssfi", view->side_outputs->graph->workflow->name, view_get_task(view)->id, change_time,
               view->side_outputs->run_id);
}

/* 0 if `path` does not exist. */
static double get_change_time(const InstanceView *view, const char *path)
{
    struct stat status;
    return stat_project_path(view->side_outputs->project, path, &status)
               ? (double)status.st_ctim.tv_sec + (double)status.st_ctim.tv_nsec / 1e9
               : 0;
}

/* An attempt's writes are recorded when it completes. If a running one did not change `path` after all, the
 * next run sees the change, as it would had that happened just after this lookup. */
bool is_changed_by_running_attempt(const InstanceView *view, const char *path)
{
    return write_journal_find_running_writes(view->side_outputs->journal, path) ||
           (view->side_outputs->running_count > 0 &&
            get_change_time(view, path) >= view->side_outputs->start_time);
}

static bool is_from_unrecorded_attempt(InstanceView *view, const char *path)
{
    return writes_in_parent(view, path) && (is_changed_by_running_attempt(view, path) ||
                                            is_from_killed_attempt(view, path, get_change_time(view, path)));
}

/* Other instances' transactions create and delete the journal, so only the database itself is validated. */
static bool is_journal_of_own_database(const InstanceView *view, const char *path)
{
    g_autofree char *database_path = get_journal_database(path);
    const SidePath *database =
        database_path ? side_output_index_find_path(view->side_outputs->index, database_path) : NULL;
    return database && database->has_in_place_write && side_path_find_write(database, view->own_writer);
}

/* An attempt that updates a new file may complete before its creator. */
bool is_created_by_task(const SidePath *path)
{
    const SideWriter *first_writer = ((const SideWrite *)path->writes->pdata[0])->writer;
    for (guint i = 0; first_writer && i < path->writes->len; i++) {
        const SideWrite *write = path->writes->pdata[i];
        if (write->tag == SIDE_OUTPUT_CREATED && write->writer &&
            write->writer->run_id == first_writer->run_id)
            return true;
    }
    return false;
}

bool is_shared_entry(InstanceView *view, const char *entry_path)
{
    const SidePath *path = side_output_index_find_path(view->side_outputs->index, entry_path);
    struct stat status;
    bool exists = stat_project_path(view->side_outputs->project, entry_path, &status);
    if (is_journal_of_own_database(view, entry_path))
        return true;
    if (is_logger_path(entry_path) && writes_logger_state(view) &&
        (!exists || !S_ISREG(status.st_mode) ? !path || !exists || view_has_same_upstream_writes(view, path)
                                             : is_logger_metadata(entry_path)))
        return true;
    if (path && !exists && is_created_by_own_task(view, path))
        return true;
    if (!path || (exists && side_path_get_last_write(path)->content.kind == CONTENT_MISSING))
        return is_from_unrecorded_attempt(view, entry_path);
    return writes_in_parent(view, entry_path) && is_created_by_task(path) &&
           is_written_only_by_peers(view, path, 0);
}

/* True if `path` is under a directory that the task created, and that this instance writes in too. */
static bool is_in_own_log_directory(InstanceView *view, const char *path)
{
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
        g_autofree char *directory = g_strndup(path, (gsize)(slash - path));
        if (view_has_write_under(view, directory) &&
            (is_logger_path(directory) ||
             is_created_by_own_task(view, side_output_index_find_path(view->side_outputs->index, directory))))
            return true;
    }
    return false;
}

static bool contains_path(GArray *dependencies, const char *path)
{
    for (guint i = 0; i < dependencies->len; i++)
        if (g_str_equal(g_array_index(dependencies, Entry, i).path, path))
            return true;
    return false;
}

/* A shared file may be a cache of what `producer` computed from sources that its readers never opened. */
static bool has_unchanged_sources(const InstanceView *view, const SideWriter *producer)
{
    const SideOutputs *side_outputs = view->side_outputs;
    if (!producer || producer == view->own_writer)
        return true;
    int64_t set =
        db_query_int(side_outputs->project->db,
                     "SELECT coalesce((SELECT project FROM result_writers JOIN results ON id = result"
                     " WHERE writer = ?), (SELECT project FROM attempts WHERE id = ?))",
                     "ii", producer->id, producer->attempt_id);
    g_autoptr(GArray) changes = dependency_validator_get_changes(side_outputs->validator, set);
    g_autoptr(GArray) own_dependencies =
        dependency_validator_get_project_entries(side_outputs->validator, view->project_dependencies);
    for (guint i = 0; changes && i < changes->len; i++) {
        const Entry *source = &g_array_index(changes, DependencyChange, i).recorded;
        if (!dependency_tag_is_listing(source->tag) &&
            !side_output_index_find_path(side_outputs->index, source->path) &&
            !contains_path(own_dependencies, source->path))
            return false;
    }
    return true;
}

/* True if the instance read what an earlier attempt of its own left, as when it resumes from a checkpoint. */
static bool is_resumed_write(const InstanceView *view, const SideWrite *version)
{
    return version && version->writer != view->own_writer &&
           (side_writers_share_instance(version->writer, view->own_writer) ||
            side_outputs_find_instance(view->side_outputs, version->writer) == view->instance);
}

bool is_resume_marker(const InstanceView *view, const SidePath *path)
{
    return path && (!view->own_writer || view->own_writer->writes->len == 0) &&
           is_resumed_write(view, side_path_get_last_write(path));
}

/* A logger that scans all run directories reads its own earlier one among the others. */
static bool reads_sibling_files(const InstanceView *view)
{
    g_autoptr(GArray) entries =
        dependency_validator_get_project_entries(view->side_outputs->validator, view->project_dependencies);
    for (guint i = 0; i < entries->len; i++) {
        const Entry *entry = &g_array_index(entries, Entry, i);
        const SidePath *path = side_output_index_find_path(view->side_outputs->index, entry->path);
        const SideWrite *version = path && !path->has_in_place_write && file_digest_is_file(&entry->content)
                                       ? side_path_find_content(path, &entry->content)
                                       : NULL;
        if (version && view_is_own_task(view, version->writer) &&
            !side_writers_share_instance(version->writer, view->own_writer))
            return true;
    }
    return false;
}

static bool is_shared_file_change(InstanceView *view, const SidePath *path, const Entry *dependency,
                                  const FileDigest *on_disk)
{
    const SideWrite *first = path->writes->pdata[0],
                    *own_write = side_path_find_write(path, view->own_writer),
                    *version = side_path_find_content(path, &dependency->content);
    const SideWriter *producer = version ? version->writer : first->writer;
    if (own_write && path->has_in_place_write) {
        if (!is_written_only_by_peers(view, path, own_write->id) ||
            !view_has_same_upstream_writes(view, path))
            return false;
        return (!path->was_missing && on_disk->kind != CONTENT_MISSING) ||
               own_write->content.kind == CONTENT_MISSING ||
               (is_created_by_task(path) &&
                (own_write->tag == SIDE_OUTPUT_UPDATED || !is_resumed_write(view, version)) &&
                has_unchanged_sources(view, producer));
    }
    const SideWrite *current = side_path_find_content(path, on_disk);
    return is_in_own_log_directory(view, path->path) && view_is_own_task(view, producer) &&
           (!is_resumed_write(view, version) || (!own_write && reads_sibling_files(view))) &&
           (on_disk->kind == CONTENT_MISSING || (current && view_is_own_task(view, current->writer)) ||
            is_from_unrecorded_attempt(view, path->path)) &&
           has_unchanged_sources(view, producer);
}

/* The attempt inspected the path and then replaced it, without reading the previous contents. */
static bool records_own_final_state(const InstanceView *view, const SidePath *path, const Entry *dependency)
{
    const SideWrite *write = side_path_find_write(path, view->own_writer);
    if (write && dependency->tag == DEPENDENCY_SYMLINK)
        return write->content.kind == SIDE_OUTPUT_SYMLINK &&
               digest_equal(&write->content.digest, &dependency->content.digest) &&
               graph_get_config(view->side_outputs->graph, view->instance)->outputs.count > 0;
    return write && (dependency->tag == DEPENDENCY_CREATED || dependency->tag == DEPENDENCY_OVERWRITTEN);
}

static bool is_replaced_by_task(InstanceView *view, const SidePath *path, const FileDigest *on_disk)
{
    const SideWrite *current = side_path_find_content(path, on_disk);
    if (on_disk->kind == CONTENT_MISSING)
        return is_created_by_task(path);
    return (current && is_peer_writer(view, current->writer)) ||
           is_changed_by_running_attempt(view, path->path);
}

bool is_shared_state_change(InstanceView *view, const Entry *dependency)
{
    const char *entry_path = dependency->path;
    const SidePath *path = side_output_index_find_path(view->side_outputs->index, entry_path);
    if (dependency->tag == DEPENDENCY_WRITTEN || (!path && !view->own_writer))
        return false;
    if (is_journal_of_own_database(view, entry_path))
        return true;
    if (is_logger_metadata(entry_path) && writes_logger_state(view))
        return view_has_same_upstream_writes(view, path);
    FileDigest on_disk = side_output_read_content(view->side_outputs->project, entry_path);
    if (path && records_own_final_state(view, path, dependency) && is_replaced_by_task(view, path, &on_disk))
        return true;
    bool was_directory = path && side_path_get_last_write(path)->content.kind == CONTENT_DIRECTORY;
    /* A directory that the instance only tests for is a marker, and no log. */
    if (was_directory && dependency->tag == DEPENDENCY_PATH &&
        is_resumed_write(view, side_path_get_last_write(path)) && !view_has_write_under(view, entry_path) &&
        !writes_in_parent(view, entry_path) && !is_logger_path(entry_path) &&
        !is_in_own_log_directory(view, entry_path))
        return false;
    if (file_digest_is_file(&dependency->content) && !was_directory)
        return path && view->own_writer && is_shared_file_change(view, path, dependency, &on_disk);
    if (path && is_created_by_own_task(view, path) && is_written_only_by_peers(view, path, 0) &&
        (on_disk.kind == CONTENT_MISSING ||
         (is_own_entry(view, path) && (path->has_in_place_write || side_path_find_content(path, &on_disk)) &&
          (!was_directory || dependency->content.kind == CONTENT_MISSING))))
        return true;
    /* A directory that is still there differs in its permissions, which no logger changes. */
    if ((on_disk.kind == CONTENT_MISSING) == (dependency->content.kind == CONTENT_MISSING))
        return false;
    return is_shared_entry(view, entry_path) || (was_directory && view_has_write_under(view, entry_path) &&
                                                 is_written_only_by_peers(view, path, 0));
}

bool is_concurrent_log_write(InstanceView *view, const char *entry_path)
{
    const SidePath *path = side_output_index_find_path(view->side_outputs->index, entry_path);
    if (is_journal_of_own_database(view, entry_path))
        return true;
    if (is_logger_metadata(entry_path))
        return writes_logger_state(view);
    if (!view->had_concurrent_attempts || (path && view_find_expected_write(view, path).write))
        return false;
    const SideWrite *own_write = path ? side_path_find_write(path, view->own_writer) : NULL;
    return (own_write && own_write->is_in_place) || is_in_own_log_directory(view, entry_path);
}
