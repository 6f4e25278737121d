/* mirror_tree.c: materializes paths, directory listings and entire trees in a mirror. */
#include "executor/cas/tree.h"
#include "executor/remote/worker/mirror_internal.h"
#include "executor/trace/paths.h"
#include "support/files.h"

#include <unistd.h>

char *join_project_path(const char *directory, const char *child)
{
    return g_str_equal(directory, ".") ? g_strdup(child) : g_strconcat(directory, "/", child, NULL);
}

MirrorEntry *mirror_add_entry(Mirror *mirror, const char *path, char kind)
{
    MirrorEntry *entry = g_new(MirrorEntry, 1);
    *entry = (MirrorEntry){.content.kind = kind, .is_complete = kind != CONTENT_DIRECTORY};
    g_hash_table_insert(mirror->entries, g_strdup(path), entry);
    return entry;
}

static char get_file_kind(const char *file)
{
    struct stat status;
    return lstat(file, &status) == 0 ? get_content_kind(&status) : CONTENT_MISSING;
}

/* True for a special file, such as a socket, that the running task created with an untraced system call. */
static bool is_new_special_file(const Mirror *mirror, const char *file)
{
    struct stat status;
    if (lstat(file, &status) != 0 || get_content_kind(&status) != CONTENT_OTHER)
        return false;
    return status.st_ctim.tv_sec != mirror->start_time.tv_sec
               ? status.st_ctim.tv_sec > mirror->start_time.tv_sec
               : status.st_ctim.tv_nsec >= mirror->start_time.tv_nsec;
}

static bool create_directory(const char *file, GError **err)
{
    return get_file_kind(file) == CONTENT_DIRECTORY ||
           (files_remove(file, err) && files_create_directory(file, err));
}

static bool create_symlink(const Mirror *mirror, const char *file, const char *encoded_target, GError **err)
{
    g_autofree char *target = symlink_target_decode(mirror->root, encoded_target);
    return files_remove(file, err) &&
           (symlink(target, file) == 0 || fail_errno(err, "cannot create %s", file));
}

/* Makes the mirror's `path` match `original`, and records that as its entry. */
static MirrorEntry *materialize_entry(Mirror *mirror, const char *path, MirrorEntry original, bool is_input,
                                      GError **err)
{
    g_autofree char *file = get_absolute_path(mirror->root, path);
    bool is_created = true;
    if (original.metadata.symlink_target) {
        is_created = create_symlink(mirror, file, original.metadata.symlink_target, err);
    } else if (file_digest_is_file(&original.content)) {
        is_created = (is_input ? mirror_create_input_file : mirror_create_file)(mirror, path, &original, err);
    } else if (original.content.kind == CONTENT_DIRECTORY) {
        original.content = (FileDigest){.kind = CONTENT_DIRECTORY};
        original.metadata.mode |= S_IRWXU; /* the mirror itself writes there */
        is_created = create_directory(file, err) && (chmod(file, original.metadata.mode) == 0 ||
                                                     fail_errno(err, "cannot set the mode of %s", file));
    } else {
        original.content = (FileDigest){.kind = CONTENT_MISSING};
        is_created = get_file_kind(file) == CONTENT_MISSING || is_new_special_file(mirror, file) ||
                     files_remove(file, err);
    }
    if (!is_created)
        return NULL;
    original.is_complete = original.content.kind != CONTENT_DIRECTORY;
    MirrorEntry *entry = mirror_add_entry(mirror, path, original.content.kind);
    *entry = original;
    return entry;
}

bool mirror_prune_directory(const Mirror *mirror, const char *directory, GHashTable *retained, GError **err)
{
    g_autofree char *directory_file = get_absolute_path(mirror->root, directory);
    g_autoptr(GPtrArray) children = files_list_directory(directory_file);
    for (guint i = 0; children && i < children->len; i++) {
        const char *child = children->pdata[i];
        g_autofree char *path = join_project_path(directory, child),
                        *file = get_absolute_path(mirror->root, path);
        if (!(retained && g_hash_table_contains(retained, child)) &&
            !g_hash_table_contains(mirror->entries, path) && !g_str_equal(path, STATE_DIRECTORY) &&
            !g_str_equal(child, "__pycache__") && !is_new_special_file(mirror, file) &&
            !files_remove(file, err))
            return false;
    }
    return true;
}

/* The action has the permissions of another task's output. Those of a project file require a query. */
static bool has_known_mode(const ActionFile *input)
{
    return is_path_within(input->source, RESULTS_DIRECTORY);
}

/* `input` is NULL for a parent directory of one. */
static bool materialize_input_path(Mirror *mirror, const char *path, const FileDigest *content,
                                   const ActionFile *input, GError **err)
{
    if (g_hash_table_contains(mirror->entries, path))
        return true;
    MirrorEntry original = {.content = *content,
                            .metadata.mode = content->kind == CONTENT_FILE ? 0644 : 0755};
    MirrorEntry current = {0};
    if (input && has_known_mode(input))
        original.metadata.mode &= ~input->mask;
    else if (input && !mirror_query_path(mirror, QUERY_DIGEST, path, &current, err))
        return false;
    else if (input)
        original.metadata.mode =
            current.content.kind == content->kind ? current.metadata.mode : original.metadata.mode & S_IRWXU;
    return materialize_entry(mirror, path, original, true, err);
}

static void prefetch_input_modes(Mirror *mirror, const ActionFile *input, EntryReader reader)
{
    Entry item;
    for (int i = 0; !has_known_mode(input) && i < PROTOCOL_MAX_DIGESTS && entry_reader_next(&reader, &item);
         i++) {
        g_autofree char *path = join_project_path(input->source, item.path);
        metadata_cache_prefetch(mirror->metadata_cache, QUERY_DIGEST, path);
    }
}

static bool materialize_input_tree(Mirror *mirror, const ActionFile *input, GError **err)
{
    g_autoptr(GBytes) tree = store_get_bytes(mirror->store, &input->content.digest, err);
    g_autoptr(GPtrArray) directories = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(directories, g_strdup(input->source));
    EntryReader reader = entry_reader_open(tree);
    for (size_t index = 0;; index++) {
        if (index % PROTOCOL_MAX_DIGESTS == 0)
            prefetch_input_modes(mirror, input, reader);
        Entry item;
        if (!entry_reader_next(&reader, &item))
            break;
        g_autofree char *path = join_project_path(input->source, item.path);
        if (!materialize_input_path(mirror, path, &item.content, input, err))
            return false;
        if (item.content.kind == CONTENT_DIRECTORY)
            g_ptr_array_add(directories, g_steal_pointer(&path));
    }
    for (guint i = 0; tree && i < directories->len; i++) {
        MirrorEntry *entry = g_hash_table_lookup(mirror->entries, directories->pdata[i]);
        entry->is_listed = entry->is_complete = true;
        if (!mirror_prune_directory(mirror, directories->pdata[i], NULL, err))
            return false;
    }
    return tree;
}

void mirror_prefetch_input(Mirror *mirror, const ActionFile *input)
{
    if (!has_known_mode(input))
        metadata_cache_prefetch(mirror->metadata_cache, QUERY_DIGEST, input->source);
}

/* The action implies that the parents of an input are directories, so they need no query. */
bool mirror_materialize_input(Mirror *mirror, const ActionFile *input, GError **err)
{
    for (const char *slash = input->source; (slash = strchr(slash, '/')); slash++) {
        g_autofree char *parent = g_strndup(input->source, (gsize)(slash - input->source));
        if (!materialize_input_path(mirror, parent, &(FileDigest){.kind = CONTENT_DIRECTORY}, NULL, err))
            return false;
    }
    return materialize_input_path(mirror, input->source, &input->content, input, err) &&
           (input->content.kind != CONTENT_DIRECTORY || materialize_input_tree(mirror, input, err));
}

MirrorEntry *mirror_materialize_path(Mirror *mirror, const char *path, GError **err)
{
    MirrorEntry *entry = g_hash_table_lookup(mirror->entries, path);
    if (entry)
        return entry;
    g_autofree char *directory = g_path_get_dirname(path), *file = get_absolute_path(mirror->root, path);
    const MirrorEntry *parent = mirror_materialize_path(mirror, directory, err);
    if (!parent)
        return NULL;
    if (parent->is_complete || (parent->is_listed && get_file_kind(file) == CONTENT_MISSING))
        return mirror_add_entry(mirror, path, CONTENT_MISSING);
    MirrorEntry original = {0};
    return mirror_query_path(mirror, QUERY_STAT, path, &original, err)
               ? materialize_entry(mirror, path, original, false, err)
               : NULL;
}

/* A listing needs only the name and the type. A symlink gets its real target afterwards. */
static bool create_directory_entry(const char *file, char kind, GError **err)
{
    if (kind == CONTENT_DIRECTORY)
        return create_directory(file, err);
    return file_digest_is_file(&(FileDigest){.kind = get_file_kind(file)}) ||
           (files_remove(file, err) && files_write(file, "", 0, err));
}

bool mirror_materialize_listing(Mirror *mirror, const char *directory, MirrorEntry *entry, GError **err)
{
    if (entry->is_listed || entry->is_complete)
        return true;
    EntryReader reader =
        entry_reader_open(metadata_cache_get(mirror->metadata_cache, QUERY_LISTING, directory, err));
    Entry child;
    if (!entry_reader_next(&reader, &child))
        return false;
    g_autoptr(GHashTable) children = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) symlinks = g_ptr_array_new_with_free_func(g_free);
    while (entry_reader_next(&reader, &child)) {
        g_autofree char *path = join_project_path(directory, child.path);
        g_autofree char *file = get_absolute_path(mirror->root, path);
        g_hash_table_add(children, (gpointer)child.path);
        if (g_hash_table_contains(mirror->entries, path) || g_str_equal(path, STATE_DIRECTORY))
            continue;
        if (!create_directory_entry(file, child.content.kind, err))
            return false;
        if (child.content.kind == CONTENT_OTHER) {
            metadata_cache_prefetch(mirror->metadata_cache, QUERY_STAT, path);
            g_ptr_array_add(symlinks, g_steal_pointer(&path));
        }
    }
    entry->is_listed = true;
    if (!mirror_prune_directory(mirror, directory, children, err))
        return false;
    for (guint i = 0; i < symlinks->len; i++)
        if (!mirror_materialize_path(mirror, symlinks->pdata[i], err))
            return false;
    return true;
}

/* Materializes the listing of `path` and the metadata of its entries, in few round trips. Returns the paths
 * of the entries, or NULL on failure. */
static GPtrArray *materialize_children(Mirror *mirror, const char *path, MirrorEntry *entry, GError **err)
{
    if (!mirror_materialize_listing(mirror, path, entry, err))
        return NULL;
    g_autofree char *directory = get_absolute_path(mirror->root, path);
    g_autoptr(GPtrArray) children = tree_list_names(directory),
                         paths = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; children && i < children->len; i++) {
        g_ptr_array_add(paths, join_project_path(path, children->pdata[i]));
        if (!g_hash_table_contains(mirror->entries, paths->pdata[i]))
            metadata_cache_prefetch(mirror->metadata_cache, QUERY_STAT, paths->pdata[i]);
    }
    for (guint i = 0; i < paths->len; i++)
        if (!mirror_materialize_path(mirror, paths->pdata[i], err))
            return NULL;
    return g_steal_pointer(&paths);
}

bool mirror_materialize_children(Mirror *mirror, const char *path, MirrorEntry *entry, GError **err)
{
    g_autoptr(GPtrArray) paths = materialize_children(mirror, path, entry, err);
    return paths != NULL;
}

/* Each of `paths` must have an entry. */
static bool prefetch_blobs(Mirror *mirror, const GPtrArray *paths, GError **err)
{
    g_autoptr(GArray) contents = g_array_new(FALSE, FALSE, sizeof(FileDigest));
    for (guint i = 0; i < paths->len; i++) {
        const MirrorEntry *entry = g_hash_table_lookup(mirror->entries, paths->pdata[i]);
        if (entry->contents_state == CONTENTS_PLACEHOLDER && entry->has_digest)
            g_array_append_val(contents, entry->content);
    }
    return mirror->coordinator.fetch_blobs(mirror->coordinator.user, contents, err);
}

bool mirror_materialize_tree(Mirror *mirror, const char *path, MirrorEntry *entry, GError **err)
{
    if (entry->is_complete)
        return mirror_load_contents(mirror, path, entry, err);
    g_autoptr(GPtrArray) paths = materialize_children(mirror, path, entry, err);
    if (!paths || !prefetch_blobs(mirror, paths, err))
        return false;
    for (guint i = 0; i < paths->len; i++)
        if (!mirror_materialize_tree(mirror, paths->pdata[i],
                                     g_hash_table_lookup(mirror->entries, paths->pdata[i]), err))
            return false;
    entry->is_complete = !g_str_equal(path, "."); /* whose listing omits results/ and .git/ */
    return true;
}
