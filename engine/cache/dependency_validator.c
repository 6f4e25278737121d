#include "engine/cache/dependency_validator.h"

#include "executor/cas/file_state.h"
#include "executor/trace/paths.h"
#include "executor/trace/portable_paths.h"

/* The tag in `current_values` for the tree digest of a directory input. */
enum { TAG_TREE = 't' };

struct DependencyValidator {
    Project *project;
    GMutex lock;
    GHashTable *ids;             /* Digest to id */
    GHashTable *changes;         /* id to its array of DependencyChange */
    GHashTable *project_entries; /* id to its array of Entry */
    GHashTable *current_values;  /* tag and path to FileDigest */
    GPtrArray *transient_sets;
    GStringChunk *paths;
    unsigned generation; /* incremented when the cache is cleared; values read before that are not cached */
};

DependencyValidator *dependency_validator_new(Project *project)
{
    DependencyValidator *validator = g_new(DependencyValidator, 1);
    *validator = (DependencyValidator){
        .project = project,
        .ids = g_hash_table_new_full(digest_hash_key, digest_key_equal, g_free, NULL),
        .changes = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref),
        .project_entries = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref),
        .current_values = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
        .transient_sets = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref),
        .paths = g_string_chunk_new(1024)};
    return validator;
}

void dependency_validator_free(DependencyValidator *validator)
{
    if (!validator)
        return;
    g_hash_table_unref(validator->ids);
    g_hash_table_unref(validator->changes);
    g_hash_table_unref(validator->project_entries);
    g_hash_table_unref(validator->current_values);
    g_ptr_array_unref(validator->transient_sets);
    g_string_chunk_free(validator->paths);
    g_free(validator);
}

int64_t dependency_validator_store_set(DependencyValidator *validator, GBytes *set)
{
    size_t size = 0;
    const void *data = set ? g_bytes_get_data(set, &size) : NULL;
    if (size == 0)
        return 0;
    Digest digest = compute_digest(data, size);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&validator->lock);
    int64_t id = (int64_t)GPOINTER_TO_SIZE(g_hash_table_lookup(validator->ids, &digest));
    if (id)
        return id;
    g_autoptr(GBytes) portable = convert_dependencies_to_portable(validator->project->root, set);
    Digest stored_digest = compute_bytes_digest(portable);
    data = g_bytes_get_data(portable, &size);
    g_autoptr(GRecMutexLocker) transaction = db_defer_commits(validator->project->db);
    id = db_query_int(validator->project->db, "SELECT id FROM observations WHERE digest = ?", "d",
                      &stored_digest);
    if (!id)
        id = db_execute_statement(validator->project->db,
                                  "INSERT INTO observations (digest, entries) VALUES (?, ?)", "db",
                                  &stored_digest, data, size);
    g_hash_table_insert(validator->ids, g_memdup2(&digest, sizeof digest), GSIZE_TO_POINTER(id));
    return id;
}

GBytes *load_portable_dependency_set(Db *db, int64_t id, Digest *digest)
{
    g_auto(Query) query = db_query(db, "SELECT entries, digest FROM observations WHERE id = ?", "i", id);
    g_autoptr(GBytes) set =
        query_next(&query) && query_get_digest(&query, 1, digest) ? query_copy_bytes(&query, 0) : NULL;
    return digest_matches_bytes(set, digest) ? g_steal_pointer(&set) : NULL;
}

GBytes *load_dependency_set(Db *db, int64_t id)
{
    g_autoptr(GBytes) set = load_portable_dependency_set(db, id, &(Digest){0});
    return expand_dependencies(".", set);
}

int64_t dependency_validator_add_transient_set(DependencyValidator *validator, GBytes *set)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&validator->lock);
    g_ptr_array_add(validator->transient_sets, g_bytes_ref(set));
    return FIRST_TRANSIENT_ID + validator->transient_sets->len - 1;
}

GBytes *dependency_validator_load_set(DependencyValidator *validator, int64_t id)
{
    if (id < FIRST_TRANSIENT_ID)
        return load_dependency_set(validator->project->db, id);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&validator->lock);
    guint64 index = (guint64)(id - FIRST_TRANSIENT_ID);
    return index < validator->transient_sets->len ? g_bytes_ref(validator->transient_sets->pdata[index])
                                                  : NULL;
}

static bool get_current_value(DependencyValidator *validator, char tag, const char *path, FileDigest *content,
                              GError **err)
{
    g_autofree char *key = g_strconcat((char[]){tag, '\0'}, path, NULL);
    g_mutex_lock(&validator->lock);
    const FileDigest *cached_value = g_hash_table_lookup(validator->current_values, key);
    unsigned generation = validator->generation;
    if (cached_value)
        *content = *cached_value;
    g_mutex_unlock(&validator->lock);
    if (cached_value)
        return true;
    FileState tree;
    if (tag == TAG_TREE && !file_state_read(validator->project->digest_cache, path, &tree, err))
        return false;
    *content =
        tag == TAG_TREE
            ? tree.content
            : evaluate_dependency(&(FileContext){validator->project->root, validator->project->digest_cache},
                                  tag, path);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&validator->lock);
    if (generation == validator->generation)
        g_hash_table_insert(validator->current_values, g_steal_pointer(&key),
                            g_memdup2(content, sizeof *content));
    return true;
}

bool dependency_validator_hash_path(DependencyValidator *validator, const char *path, FileDigest *content,
                                    GError **err)
{
    *content = file_state_read_shallow(validator->project->digest_cache, path).content;
    return file_digest_is_file(content) || content->kind == CONTENT_MISSING ||
           get_current_value(validator, TAG_TREE, path, content, err);
}

static const char *intern_path(DependencyValidator *validator, const char *path)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&validator->lock);
    return g_string_chunk_insert_const(validator->paths, path);
}

/* Returns a new reference, or NULL. */
static GArray *find_cached_array(DependencyValidator *validator, GHashTable *table, int64_t id,
                                 unsigned *generation)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&validator->lock);
    GArray *array = g_hash_table_lookup(table, GSIZE_TO_POINTER(id));
    *generation = validator->generation;
    return array ? g_array_ref(array) : NULL;
}

static GArray *cache_array(DependencyValidator *validator, GHashTable *table, int64_t id, unsigned generation,
                           GArray *array)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&validator->lock);
    if (generation == validator->generation)
        g_hash_table_insert(table, GSIZE_TO_POINTER(id), g_array_ref(array));
    return array;
}

GArray *dependency_validator_get_changes(DependencyValidator *validator, int64_t id)
{
    unsigned generation = 0;
    GArray *changes = find_cached_array(validator, validator->changes, id, &generation);
    g_autoptr(GBytes) set = changes ? NULL : dependency_validator_load_set(validator, id);
    if (!set)
        return changes;
    changes = g_array_new(FALSE, FALSE, sizeof(DependencyChange));
    DependencyChange change;
    for (EntryReader reader = entry_reader_open(set); entry_reader_next(&reader, &change.recorded);) {
        if (get_current_value(validator, change.recorded.tag, change.recorded.path, &change.current, NULL) &&
            dependency_is_satisfied(&change.recorded, &change.current))
            continue;
        change.recorded.path = intern_path(validator, change.recorded.path);
        g_array_append_val(changes, change);
    }
    return cache_array(validator, validator->changes, id, generation, changes);
}

bool is_project_dependency(const Entry *dependency)
{
    return dependency->tag != DEPENDENCY_OUTPUT_PATH && dependency_tag_has_path(dependency->tag) &&
           is_project_relative_path(dependency->path);
}

GArray *dependency_validator_get_project_entries(DependencyValidator *validator, int64_t id)
{
    unsigned generation = 0;
    GArray *entries = find_cached_array(validator, validator->project_entries, id, &generation);
    if (entries)
        return entries;
    entries = g_array_new(FALSE, FALSE, sizeof(Entry));
    g_autoptr(GBytes) set = id ? dependency_validator_load_set(validator, id) : NULL;
    Entry entry;
    for (EntryReader reader = entry_reader_open(set); entry_reader_next(&reader, &entry);) {
        if (!is_project_dependency(&entry))
            continue;
        entry.path = intern_path(validator, entry.path);
        g_array_append_val(entries, entry);
    }
    return cache_array(validator, validator->project_entries, id, generation, entries);
}

void dependency_validator_clear_cache(DependencyValidator *validator)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&validator->lock);
    validator->generation++;
    if (g_hash_table_size(validator->changes) + g_hash_table_size(validator->current_values) == 0)
        return;
    g_hash_table_remove_all(validator->changes);
    g_hash_table_remove_all(validator->current_values);
}
