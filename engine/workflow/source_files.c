#include "engine/workflow/source_files.h"

#include "engine/workflow/yaml_tree.h"
#include "support/files.h"

typedef struct {
    const char *path;
    GBytes *contents;
    unsigned version;
} SourceFile;

struct SourceFiles {
    bool is_recorded;
    GRecMutex lock; /* guards the rest */
    GTree *files_by_name;
    unsigned version; /* of the newest file */
    Arena arena;
};

static int compare_file_names(gconstpointer a, gconstpointer b, gpointer unused G_GNUC_UNUSED)
{
    return strcmp(a, b);
}

static void clear_source_file(gpointer file)
{
    g_bytes_unref(((SourceFile *)file)->contents);
}

SourceFiles *source_files_new(bool is_recorded)
{
    SourceFiles *files = g_new0(SourceFiles, 1);
    files->is_recorded = is_recorded;
    files->files_by_name = g_tree_new_full(compare_file_names, NULL, NULL, clear_source_file);
    g_rec_mutex_init(&files->lock);
    return files;
}

void source_files_free(SourceFiles *files)
{
    if (!files)
        return;
    g_tree_unref(files->files_by_name);
    g_rec_mutex_clear(&files->lock);
    arena_clear(&files->arena);
    g_free(files);
}

void source_files_add(SourceFiles *files, const char *name, const char *path, GBytes *contents)
{
    g_autoptr(GRecMutexLocker) locker = g_rec_mutex_locker_new(&files->lock);
    size_t size = 0;
    const char *data = g_bytes_get_data(contents, &size);
    SourceFile file = {arena_strdup(&files->arena, path),
                       g_bytes_new_static(arena_strndup(&files->arena, size ? data : "", size), size),
                       ++files->version};
    g_tree_replace(files->files_by_name, arena_strdup(&files->arena, name),
                   arena_copy(&files->arena, &file, sizeof file));
}

bool source_files_contains(SourceFiles *files, const char *name, const char *path)
{
    g_autoptr(GRecMutexLocker) locker = g_rec_mutex_locker_new(&files->lock);
    return files->is_recorded ? g_tree_lookup(files->files_by_name, name) != NULL
                              : g_file_test(path, G_FILE_TEST_IS_REGULAR);
}

const char *source_files_read(SourceFiles *files, const char *name, const char *path, size_t *size,
                              GError **err)
{
    g_autoptr(GRecMutexLocker) locker = g_rec_mutex_locker_new(&files->lock);
    const SourceFile *file = g_tree_lookup(files->files_by_name, name);
    if (!file && files->is_recorded) {
        error_set(err, ERROR_INPUT, "the run has no copy of %s", name);
        return NULL;
    }
    if (!file || (!files->is_recorded && !g_str_equal(file->path, path))) {
        g_autoptr(GBytes) contents = files_read_with_limit(path, YAML_MAX_BYTES, err);
        if (!contents)
            return NULL;
        source_files_add(files, name, path, contents);
        file = g_tree_lookup(files->files_by_name, name);
    }
    const char *text = g_bytes_get_data(file->contents, size);
    return text ? text : "";
}

bool source_files_visit_new(SourceFiles *files, unsigned *version, SourceFileCallback *callback, void *user)
{
    g_autoptr(GRecMutexLocker) locker = g_rec_mutex_locker_new(&files->lock);
    for (GTreeNode *node = *version < files->version ? g_tree_node_first(files->files_by_name) : NULL; node;
         node = g_tree_node_next(node)) {
        const SourceFile *file = g_tree_node_value(node);
        if (file->version > *version && !callback(user, g_tree_node_key(node), file->path, file->contents))
            return false;
    }
    *version = files->version;
    return true;
}

static bool is_file_unchanged(void *user G_GNUC_UNUSED, const char *name G_GNUC_UNUSED, const char *path,
                              GBytes *contents)
{
    g_autoptr(GBytes) current = files_read_with_limit(path, YAML_MAX_BYTES, NULL);
    return current && g_bytes_equal(current, contents);
}

bool source_files_have_changed(SourceFiles *files)
{
    return !source_files_visit_new(files, &(unsigned){0}, is_file_unchanged, NULL);
}
