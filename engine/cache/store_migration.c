#include "engine/cache/store_migration.h"

#include "support/files.h"

#include <unistd.h>

#define FORMAT_FILE STATE_DIRECTORY "/store-format"
#define FORMAT_TEXT "2\n"

typedef struct {
    const Project *project;
    char *store_directory;
    GHashTable *masks; /* Digest to the least strict mask of its sources */
} Migration;

static mode_t get_mask(const Migration *migration, const Digest *digest)
{
    gpointer mask = NULL;
    return g_hash_table_lookup_extended(migration->masks, digest, NULL, &mask) ? GPOINTER_TO_UINT(mask)
                                                                               : MASK_OWNER_ONLY;
}

static void add_source(const Migration *migration, const char *path, const Digest *digest)
{
    mode_t mask = get_mask(migration, digest) & permissions_get_copy_mask(path, migration->store_directory);
    g_hash_table_insert(migration->masks, g_memdup2(digest, sizeof *digest), GUINT_TO_POINTER(mask));
}

static void add_output(const Migration *migration, const char *directory, const Entry *output)
{
    g_autofree char *path = g_build_filename(directory, output->path, NULL);
    add_source(migration, path, &output->content.digest);
    g_autoptr(GBytes) tree = output->content.kind == CONTENT_DIRECTORY
                                 ? store_get_bytes(migration->project->store, &output->content.digest, NULL)
                                 : NULL;
    Entry file;
    for (EntryReader reader = entry_reader_open(tree); entry_reader_next(&reader, &file);) {
        g_autofree char *file_path = g_build_filename(path, file.path, NULL);
        if (file_digest_is_file(&file.content))
            add_source(migration, file_path, &file.content.digest);
    }
}

static void find_sources(const Migration *migration)
{
    const Project *project = migration->project;
    g_auto(Query) result =
        db_query(project->db, "SELECT workflow, path, outputs FROM latest WHERE published", "");
    for (Entry output; query_next(&result);) {
        g_autofree char *directory = g_build_filename(
            project->root, RESULTS_DIRECTORY, query_get_text(&result, 0), query_get_text(&result, 1), NULL);
        g_autoptr(GBytes) outputs = query_copy_bytes(&result, 2);
        for (EntryReader reader = entry_reader_open(outputs); entry_reader_next(&reader, &output);)
            add_output(migration, directory, &output);
    }
    g_auto(Query) run = db_query(project->db, "SELECT DISTINCT file, definition FROM runs", "");
    for (Digest definition; query_next(&run);) {
        g_autofree char *path = project_get_path(project, query_get_text(&run, 0));
        if (query_get_digest(&run, 1, &definition))
            add_source(migration, path, &definition);
    }
}

bool migrate_store_permissions(const Project *project, GError **err)
{
    g_autofree char *format_file = project_get_path(project, FORMAT_FILE);
    if (access(format_file, F_OK) == 0 || faccessat(project->root_fd, STATE_DIRECTORY, W_OK, 0) != 0)
        return true;
    g_autoptr(GArray) digests = store_list_blobs(project->store);
    g_autofree char *store_directory = project_get_path(project, PROJECT_STORE);
    g_autoptr(GHashTable) masks = g_hash_table_new_full(digest_hash_key, digest_key_equal, g_free, NULL);
    const Migration migration = {project, store_directory, masks};
    if (digests->len > 0)
        find_sources(&migration);
    if (!db_commit(project->db, err))
        return false;
    bool is_complete = true;
    for (guint i = 0; i < digests->len; i++) {
        const Digest *digest = &g_array_index(digests, Digest, i);
        g_autofree char *path = store_format_blob_path(project->store, digest);
        is_complete &= permissions_apply_mask(path, get_mask(&migration, digest));
    }
    /* Another user's blobs wait for that user's next command; a full disk only repeats the work. */
    if (is_complete)
        files_write(format_file, FORMAT_TEXT, strlen(FORMAT_TEXT), NULL);
    return true;
}
