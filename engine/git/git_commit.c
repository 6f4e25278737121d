#include "engine/git/git_commit.h"

#include "engine/git/git_status.h"
#include "engine/git/shared_clone.h"
#include "executor/cas/entries.h"
#include "support/files.h"

#include <sys/stat.h>
#include <unistd.h>

struct Commit {
    Repository *repository;
    char *id, *prefix;
    GHashTable *entries;    /* GitTreeEntry by path */
    GHashTable *submodules; /* Commit by path; NULL for one that cannot be read */
};

static Commit *open_repository_commit(const char *root, const char *id, const char *prefix)
{
    g_autoptr(Repository) repository = repository_new(root);
    GHashTable *entries = repository_list_commit(repository, id);
    if (!entries)
        return NULL;
    Commit *commit = g_new(Commit, 1);
    *commit = (Commit){g_steal_pointer(&repository), g_strdup(id), g_strdup(prefix), entries,
                       g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)commit_close)};
    return commit;
}

Commit *commit_open(const char *project_root, const char *id, const char *prefix)
{
    g_autofree char *root = id ? repository_find_root(project_root) : NULL;
    return root ? open_repository_commit(root, id, prefix) : NULL;
}

void commit_close(Commit *commit)
{
    if (!commit)
        return;
    g_hash_table_unref(commit->submodules);
    g_hash_table_unref(commit->entries);
    repository_free(commit->repository);
    g_free(commit->id);
    g_free(commit->prefix);
    g_free(commit);
}

/* From its work tree, or from where git stores a submodule that is not checked out. */
static Commit *open_submodule(Commit *commit, const char *path, const GitTreeEntry *entry)
{
    Commit *submodule = NULL;
    if (g_hash_table_lookup_extended(commit->submodules, path, NULL, (gpointer *)&submodule))
        return submodule;
    const char *root = repository_get_root(commit->repository);
    g_autofree char *work_tree = g_build_filename(root, path, NULL);
    if (!(submodule = open_repository_commit(work_tree, entry->object_id, ""))) {
        g_autofree char *git_directory = find_common_git_directory(root);
        g_autofree char *module_directory = g_build_filename(git_directory, "modules", path, NULL);
        submodule = open_repository_commit(module_directory, entry->object_id, "");
    }
    g_hash_table_insert(commit->submodules, g_strdup(path), submodule);
    return submodule;
}

/* Sets `*commit` to the submodule that has the entry, if one does. */
static const GitTreeEntry *find_entry(Commit **commit, const char *project_path)
{
    g_autofree char *path = *commit ? get_work_tree_path((*commit)->prefix, project_path) : NULL;
    if (!path)
        return NULL;
    const GitTreeEntry *entry = g_hash_table_lookup((*commit)->entries, path);
    for (char *slash = entry ? NULL : strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
        g_autofree char *parent = g_strndup(path, (size_t)(slash - path));
        const GitTreeEntry *parent_entry = g_hash_table_lookup((*commit)->entries, parent);
        if (parent_entry && parent_entry->mode == TREE_MODE_SUBMODULE) {
            *commit = open_submodule(*commit, parent, parent_entry);
            return find_entry(commit, slash + 1);
        }
    }
    return entry && entry->mode != TREE_MODE_SUBMODULE ? entry : NULL;
}

bool commit_has_path(Commit *commit, const char *path)
{
    return find_entry(&commit, path);
}

static GBytes *read_path(Commit *commit, const char *path)
{
    const GitTreeEntry *entry = find_entry(&commit, path);
    return entry ? repository_read_blob(commit->repository, entry->object_id) : NULL;
}

GBytes *commit_read_file(Commit *commit, const char *path, const Digest *digest)
{
    g_autoptr(GBytes) bytes = read_path(commit, path);
    return digest_matches_bytes(bytes, digest) ? g_steal_pointer(&bytes) : NULL;
}

bool commit_has_lfs_pointer(Commit *commit, const char *path, const Digest *digest)
{
    g_autoptr(GBytes) bytes = read_path(commit, path);
    g_autofree char *header = g_strconcat(
        "version https://git-lfs.github.com/spec/v1\noid sha256:", digest_format_hex(digest).text, NULL);
    return bytes && g_bytes_get_size(bytes) > strlen(header) &&
           memcmp(g_bytes_get_data(bytes, NULL), header, strlen(header)) == 0;
}

GBytes *commit_read_lfs_file(Commit *commit, const char *path, const Digest *digest, size_t max_size)
{
    if (!commit_has_lfs_pointer(commit, path, digest))
        return NULL;
    find_entry(&commit, path);
    g_autofree char *git_directory = find_common_git_directory(repository_get_root(commit->repository));
    DigestHex hex = digest_format_hex(digest);
    g_autofree char *object =
        g_strdup_printf("%s/lfs/objects/%.2s/%.2s/%s", git_directory, hex.text, hex.text + 2, hex.text);
    g_autoptr(GBytes) bytes = files_read_with_limit(object, max_size, NULL);
    return digest_matches_bytes(bytes, digest) ? g_steal_pointer(&bytes) : NULL;
}

static bool write_blob(GBytes *blob, unsigned mode, const char *destination, GError **err)
{
    size_t size = 0;
    const char *data = g_bytes_get_data(blob, &size);
    if (mode == TREE_MODE_SYMLINK) {
        g_autofree char *target = g_strndup(data, size);
        return files_create_parent_directory(destination, err) &&
               ((target && symlink(target, destination) == 0) ||
                fail_errno(err, "cannot create symlink %s", destination));
    }
    return files_write(destination, data, size, err) &&
           (mode != TREE_MODE_EXECUTABLE || chmod(destination, 0755) == 0 ||
            fail_errno(err, "cannot make %s executable", destination));
}

/* As git does, refuse the paths by which a crafted tree could write outside the work tree. */
static bool is_safe_path(const Commit *commit, const char *path)
{
    g_autofree char *parent = g_strdup(path);
    for (char *slash; (slash = strrchr(parent, '/'));) {
        *slash = '\0';
        if (g_hash_table_contains(commit->entries, parent))
            return false;
    }
    return is_safe_relative_path(path) && !is_git_metadata_path(path);
}

static bool check_out_entry(Commit *commit, const char *path, const char *directory, GPtrArray *warnings,
                            GError **err)
{
    const GitTreeEntry *entry = g_hash_table_lookup(commit->entries, path);
    g_autofree char *destination = g_build_filename(directory, path, NULL);
    if (entry->mode == TREE_MODE_SUBMODULE) {
        Commit *submodule = open_submodule(commit, path, entry);
        if (submodule)
            return commit_check_out(submodule, destination, &(CheckoutOptions){.warnings = warnings}, err);
        g_ptr_array_add(warnings, g_strdup_printf("submodule %s is not available, so it has only the files "
                                                  "that the tasks used",
                                                  path));
        return files_create_directory(destination, err);
    }
    g_autoptr(GBytes) blob = repository_read_blob(commit->repository, entry->object_id);
    if (!blob)
        g_ptr_array_add(warnings, g_strdup_printf("git does not have the committed contents of %s", path));
    return !blob || write_blob(blob, entry->mode, destination, err);
}

bool commit_check_out(Commit *commit, const char *directory, const CheckoutOptions *options, GError **err)
{
    if (!files_create_directory(directory, err))
        return false;
    g_autoptr(GByteArray) sparse_paths = g_byte_array_new();
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, commit->entries);
    for (const char *path = NULL; g_hash_table_iter_next(&iterator, (gpointer *)&path, NULL);) {
        if (repository_is_sparse_path(commit->repository, path))
            g_byte_array_append(sparse_paths, (const guint8 *)path, (guint)strlen(path) + 1);
        else if (is_safe_path(commit, path) &&
                 !check_out_entry(commit, path, directory, options->warnings, err))
            return false;
    }
    g_autoptr(GBytes) sparse_list = g_bytes_new(sparse_paths->data, sparse_paths->len);
    SharedClone clone = {.source = repository_get_root(commit->repository),
                         .commit = commit->id,
                         .branch = options->branch,
                         .remote = options->remote,
                         .sparse_paths = sparse_list};
    g_autoptr(GError) error = NULL;
    if (!create_shared_clone(directory, &clone, &error))
        g_ptr_array_add(options->warnings,
                        g_strdup_printf("%s is not a git checkout: %s", directory, error->message));
    return true;
}
