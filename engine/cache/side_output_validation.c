/* side_output_validation.c: compares dependencies with the project as a clean run would have left it. */
#include "engine/cache/side_outputs.h"

static GHashTable *get_listed_entries(InstanceView *view, const char *directory)
{
    if (view->listed_entries)
        return g_hash_table_lookup(view->listed_entries, directory);
    view->listed_entries =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_hash_table_unref);
    g_auto(Query) row =
        db_query(view->side_outputs->project->db, "SELECT entries FROM listings WHERE digest = ?", "d",
                 &view->own_writer->listing);
    GBytes *transient = view->own_writer->transient_listing;
    view->listing = transient ? g_bytes_ref(transient) : query_next(&row) ? query_copy_bytes(&row, 0) : NULL;
    if (!digest_matches_bytes(view->listing, &view->own_writer->listing))
        return NULL;
    Entry entry;
    for (EntryReader reader = entry_reader_open(view->listing); entry_reader_next(&reader, &entry);) {
        if (entry.tag == DEPENDENCY_LISTING) {
            g_hash_table_insert(view->listed_entries, g_strdup(entry.path),
                                g_hash_table_new(g_str_hash, g_str_equal));
            continue;
        }
        g_autofree char *parent = g_path_get_dirname(entry.path);
        GHashTable *kinds = g_hash_table_lookup(view->listed_entries, parent);
        if (kinds)
            g_hash_table_insert(kinds, (gpointer)entry.path, GINT_TO_POINTER(entry.content.kind));
    }
    return g_hash_table_lookup(view->listed_entries, directory);
}

/* An upstream task's run directory need not be restored for an instance that logs in a sibling of it. */
static bool is_upstream_log(InstanceView *view, const SideWrite *write)
{
    g_autofree char *parent = g_path_get_dirname(write->path);
    return write->content.kind == CONTENT_DIRECTORY &&
           (view_has_write_under(view, parent) || view_has_write_under(view, write->path) ||
            side_path_find_write(side_output_index_find_path(view->side_outputs->index, write->path),
                                 view->own_writer));
}

static bool validate_entry(InstanceView *view, const char *entry_path, char recorded_kind, char kind,
                           GHashTable *side_paths)
{
    const SidePath *path = side_output_index_find_path(view->side_outputs->index, entry_path);
    const SideWrite *expected = path ? view_find_expected_write(view, path).write : NULL;
    if (expected && kind == CONTENT_MISSING) {
        if (is_upstream_log(view, expected))
            return true;
        if (recorded_kind == CONTENT_MISSING)
            g_hash_table_add(side_paths, (gpointer)path);
        return recorded_kind != CONTENT_MISSING;
    }
    if (kind == recorded_kind ||
        is_path_ignored(view_get_task(view)->ignore, view->side_outputs->project->root, entry_path))
        return true;
    if (recorded_kind != CONTENT_MISSING && (kind != CONTENT_MISSING || is_resume_marker(view, path)))
        return false;
    return (!expected && path && (is_own_entry(view, path) || view_is_obsolete_file(view, path))) ||
           is_shared_entry(view, entry_path);
}

/* Returns a table from path to kind, or NULL if the directory cannot be read. */
static GHashTable *read_entry_kinds(const Project *project, const Entry *listing)
{
    g_autoptr(GBytes) entries =
        read_listing(&(FileContext){project->root, project->digest_cache}, listing->tag, listing->path);
    GHashTable *kinds = entries ? g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL) : NULL;
    Entry entry;
    for (EntryReader reader = entry_reader_open(entries); entry_reader_next(&reader, &entry);)
        g_hash_table_insert(kinds,
                            g_str_equal(listing->path, ".")
                                ? g_strdup(entry.path)
                                : g_strconcat(listing->path, "/", entry.path, NULL),
                            GINT_TO_POINTER(entry.content.kind));
    return kinds;
}

static char get_entry_kind(GHashTable *kinds, const char *path)
{
    char kind = (char)GPOINTER_TO_INT(g_hash_table_lookup(kinds, path));
    return kind ? kind : (char)CONTENT_MISSING;
}

static bool validate_listing(InstanceView *view, const Entry *listing, bool matches_disk,
                             GHashTable *side_paths)
{
    const GPtrArray *children = g_hash_table_lookup(view->side_outputs->index->children, listing->path);
    if (!is_typed_listing(listing->tag) || (matches_disk ? !children : !view->own_writer))
        return matches_disk;
    g_autoptr(GHashTable) current = read_entry_kinds(view->side_outputs->project, listing);
    GHashTable *recorded = matches_disk ? current : get_listed_entries(view, listing->path);
    if (!recorded || !current)
        return matches_disk;
    bool is_valid = true;
    for (guint i = 0; children && i < children->len; i++) {
        const SidePath *child = children->pdata[i];
        bool was_listed = g_hash_table_contains(recorded, child->path);
        if (!was_listed && !g_hash_table_contains(current, child->path)) {
            is_valid &= validate_entry(view, child->path, CONTENT_MISSING, CONTENT_MISSING, side_paths);
        } else if (was_listed && !view_find_expected_write(view, child).write &&
                   view_is_obsolete_file(view, child) &&
                   !is_path_ignored(view_get_task(view)->ignore, view->side_outputs->project->root,
                                    child->path)) {
            g_hash_table_add(side_paths, (gpointer)child);
            is_valid = false;
        }
    }
    GHashTable *const tables[] = {current, recorded};
    for (size_t i = 0; !matches_disk && i < G_N_ELEMENTS(tables); i++) {
        GHashTableIter iterator;
        g_hash_table_iter_init(&iterator, tables[i]);
        for (gpointer entry_path = NULL; is_valid && g_hash_table_iter_next(&iterator, &entry_path, NULL);)
            is_valid = validate_entry(view, entry_path, get_entry_kind(recorded, entry_path),
                                      get_entry_kind(current, entry_path), side_paths);
    }
    return is_valid;
}

static bool validate_directory(InstanceView *view, const SidePath *path, const SideWrite *expected,
                               const Entry *dependency, bool matches_disk, GHashTable *side_paths)
{
    struct stat status;
    bool was_missing = dependency->content.kind == CONTENT_MISSING && dependency->tag == DEPENDENCY_PATH;
    if (stat_project_path(view->side_outputs->project, path->path, &status))
        return matches_disk ||
               (was_missing && is_upstream_log(view, expected) && view_has_same_upstream_writes(view, path));
    if (!was_missing || is_upstream_log(view, expected))
        return true;
    g_hash_table_add(side_paths, (gpointer)path);
    return false;
}

/* Compares with the writer's version, not with the disk, so that a lookup needs no restore. */
static bool matches_write(const Entry *dependency, const SideWrite *write, bool is_restored,
                          bool matches_disk)
{
    bool is_symlink = write->content.kind == SIDE_OUTPUT_SYMLINK;
    switch (dependency->tag) {
    case DEPENDENCY_PATH:
        return is_symlink ? is_restored && matches_disk
                          : file_digest_equal(&dependency->content, &write->content);
    case DEPENDENCY_SYMLINK:
        return is_symlink ? digest_equal(&dependency->content.digest, &write->content.digest) ||
                                (is_restored && matches_disk)
                          : dependency->content.kind == CONTENT_MISSING;
    case DEPENDENCY_MODE:
    case DEPENDENCY_WRITABLE:
        return !is_restored || matches_disk;
    default:
        return is_restored && matches_disk;
    }
}

bool validate_dependency(InstanceView *view, const Entry *dependency, bool matches_disk,
                         GHashTable *side_paths)
{
    if (!is_project_dependency(dependency) || dependency->tag == DEPENDENCY_WRITTEN)
        return matches_disk;
    if (dependency_tag_is_listing(dependency->tag))
        return validate_listing(view, dependency, matches_disk, side_paths);
    const SidePath *path = side_output_index_find_path(view->side_outputs->index, dependency->path);
    const SideWrite *own_write = path ? side_path_find_write(path, view->own_writer) : NULL;
    /* These record the state in which the attempt left the path, not what it found there. */
    bool is_overwritten =
        own_write && (dependency->tag == DEPENDENCY_OVERWRITTEN || dependency->tag == DEPENDENCY_SYMLINK ||
                      (own_write->tag != SIDE_OUTPUT_CREATED && dependency->content.kind == CONTENT_MISSING));
    const SideWrite *expected = path && !is_overwritten ? view_find_expected_write(view, path).write : NULL;
    if (!expected && path && !own_write && dependency->tag == DEPENDENCY_PATH &&
        is_overwritten_by_other_run(view, path, &dependency->content)) {
        g_hash_table_add(side_paths, (gpointer)path);
        return false;
    }
    if (!expected && path && view_is_obsolete_file(view, path)) {
        if (dependency->content.kind != CONTENT_MISSING)
            g_hash_table_add(side_paths, (gpointer)path);
        return dependency->content.kind == CONTENT_MISSING;
    }
    if (!expected)
        return matches_disk || is_shared_state_change(view, dependency);
    if (expected->content.kind == CONTENT_DIRECTORY)
        return validate_directory(view, path, expected, dependency, matches_disk, side_paths);
    FileDigest on_disk = side_output_read_content(view->side_outputs->project, path->path);
    bool is_restored = file_digest_equal(&on_disk, &expected->content);
    bool is_valid = matches_write(dependency, expected, is_restored, matches_disk);
    if (!is_restored || (!is_valid && dependency->tag == DEPENDENCY_PATH))
        g_hash_table_add(side_paths, (gpointer)path);
    return is_valid;
}

static bool has_consumer(const SideOutputs *side_outputs, const SidePath *path)
{
    const Workflow *workflow = side_outputs->graph->workflow;
    for (guint i = 0; i < path->readers->len; i++) {
        const SideReader *reader = path->readers->pdata[i];
        if (reader->is_consumer && (!g_str_equal(reader->workflow, workflow->name) ||
                                    workflow_find_task(workflow, reader->task, NULL) != NO_INDEX))
            return true;
    }
    return false;
}

/* One step of an accumulated file cannot be restored by itself. */
static bool is_accumulated_write_unrestorable(const SideOutputs *side_outputs, const SidePath *path,
                                              const SideWrite *write)
{
    if (path->was_missing && write->writer->run_id != side_outputs->run_id)
        return side_path_get_last_write(path)->content.kind != CONTENT_MISSING;
    for (guint i = 0; i < path->writes->len; i++) {
        const SideWrite *later = path->writes->pdata[i];
        if (later->writer && later->writer->run_id > write->writer->run_id &&
            (side_writers_share_instance(later->writer, write->writer) ||
             (!later->is_in_place && later->content.kind != CONTENT_MISSING)))
            return true;
    }
    return false;
}

static bool is_write_unrestorable(const SideOutputs *side_outputs, const SidePath *path,
                                  const SideWrite *write)
{
    if (!file_digest_is_file(&write->content) || !has_consumer(side_outputs, path))
        return false;
    if (is_accumulated_write(path, write))
        return is_accumulated_write_unrestorable(side_outputs, path, write);
    if (write->is_ambiguous)
        return !side_path_find_reader(path, write->writer->workflow, write->writer->task);
    if (write->is_downloadable || store_has_blob(side_outputs->project->store, &write->content.digest))
        return false;
    FileDigest on_disk = side_output_read_content(side_outputs->project, path->path);
    return !file_digest_equal(&on_disk, &write->content);
}

/* For a result with no record of its side outputs: a later attempt shows which ones it had. */
static const char *find_overwritten_path(InstanceView *view)
{
    const SideOutputIndex *index = view->side_outputs->index;
    for (guint i = 0; i < index->writers->len; i++) {
        const SideWriter *writer = index->writers->pdata[i];
        for (guint k = 0; side_outputs_find_instance(view->side_outputs, writer) == view->instance &&
                          k < writer->writes->len;
             k++) {
            const char *entry_path = ((const SideWrite *)writer->writes->pdata[k])->path;
            if (has_consumer(view->side_outputs, side_output_index_find_path(index, entry_path)))
                return entry_path;
        }
    }
    return NULL;
}

char *validate_side_outputs(InstanceView *view, int64_t result)
{
    const SideOutputs *side_outputs = view->side_outputs;
    if (graph_get_config(side_outputs->graph, view->instance)->outputs.count == 0)
        return NULL;
    const char *unrestorable_path =
        result <= side_outputs->index->last_format_1_result ? find_overwritten_path(view) : NULL;
    for (guint i = 0; !unrestorable_path && view->own_writer && i < view->own_writer->writes->len; i++) {
        const SideWrite *write = view->own_writer->writes->pdata[i];
        if (is_write_unrestorable(side_outputs, side_output_index_find_path(side_outputs->index, write->path),
                                  write))
            unrestorable_path = write->path;
    }
    return unrestorable_path
               ? g_strdup_printf("the side output %s, which another task reads, cannot be restored",
                                 unrestorable_path)
               : NULL;
}
