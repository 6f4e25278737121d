#include "executor/environment/file_manifest.h"

#include "executor/cas/file_state.h"
#include "executor/trace/path_classifier.h"
#include "support/files.h"

#include <stdlib.h>

/* The file is an array of these, sorted by `path_hash`. */
typedef struct {
    uint64_t path_hash;
    uint64_t stat_hash; /* without the device and inode, which differ between the clients of a file server */
    uint64_t mode;      /* the type, and whether the owner can execute it */
    Digest digest;      /* of the contents, the target or the names */
} ManifestEntry;

struct FileManifest {
    char *directory;
    GMappedFile *file;
};

static uint64_t hash_bytes(const void *data, size_t size)
{
    uint64_t hash = 0;
    memcpy(&hash, compute_digest(data, size).bytes, sizeof hash);
    return hash;
}

static uint64_t hash_relative_path(const char *directory, const char *path)
{
    const char *suffix = path + strlen(directory);
    return hash_bytes(suffix, strlen(suffix));
}

static ManifestEntry describe_status(const struct stat *status)
{
    const int64_t fields[] = {status->st_size, status->st_mtim.tv_sec, status->st_mtim.tv_nsec,
                              status->st_ctim.tv_sec, status->st_ctim.tv_nsec};
    return (ManifestEntry){.stat_hash = hash_bytes(fields, sizeof fields),
                           .mode = status->st_mode & (S_IFMT | S_IXUSR)};
}

/* Programs add caches, such as byte code, to their own installation. */
static bool is_cache_path(const char *directory, const char *path)
{
    return is_volatile_path(path + strlen(directory) + (path[strlen(directory)] == '/'));
}

static GPtrArray *list_children(const char *directory, const char *path)
{
    g_autoptr(GPtrArray) names = files_list_directory(path);
    GPtrArray *children = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; names && i < names->len; i++) {
        g_autofree char *child = g_build_filename(path, names->pdata[i], NULL);
        if (!is_cache_path(directory, child))
            g_ptr_array_add(children, g_steal_pointer(&child));
    }
    return children;
}

static Digest hash_contents(DigestCache *digest_cache, const char *directory, const char *path, uint64_t mode)
{
    if (S_ISREG(mode))
        return file_state_read_shallow(digest_cache, path).content.digest;
    g_autofree char *target = S_ISLNK(mode) ? g_file_read_link(path, NULL) : NULL;
    g_autoptr(GPtrArray) children = S_ISDIR(mode) ? list_children(directory, path) : NULL;
    g_autoptr(GString) text = g_string_new(target);
    for (guint i = 0; children && i < children->len; i++)
        g_string_append(text, strrchr(children->pdata[i], '/'));
    return compute_digest(text->str, text->len);
}

static bool add_tree(GArray *entries, DigestCache *digest_cache, const char *directory, const char *path,
                     GError **err)
{
    struct stat status;
    if (lstat(path, &status) != 0)
        return fail_errno(err, "cannot read %s", path);
    ManifestEntry entry = describe_status(&status);
    entry.path_hash = hash_relative_path(directory, path);
    entry.digest = hash_contents(digest_cache, directory, path, entry.mode);
    g_array_append_val(entries, entry);
    g_autoptr(GPtrArray) children = S_ISDIR(status.st_mode) ? list_children(directory, path) : NULL;
    for (guint i = 0; children && i < children->len; i++)
        if (!add_tree(entries, digest_cache, directory, children->pdata[i], err))
            return false;
    return true;
}

static int compare_entries(const void *left, const void *right)
{
    uint64_t a = ((const ManifestEntry *)left)->path_hash, b = ((const ManifestEntry *)right)->path_hash;
    return (a > b) - (a < b);
}

bool file_manifest_write(const char *directory, const char *path, GError **err)
{
    g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(ManifestEntry));
    g_autoptr(DigestCache) digest_cache = digest_cache_new(NULL, NULL);
    if (!add_tree(entries, digest_cache, directory, directory, err))
        return false;
    g_array_sort(entries, compare_entries);
    return files_write(path, entries->data, entries->len * sizeof(ManifestEntry), err);
}

FileManifest *file_manifest_open(const char *directory, const char *path)
{
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, NULL);
    size_t size = file ? g_mapped_file_get_length(file) : 0;
    if (size == 0 || size % sizeof(ManifestEntry) != 0)
        return NULL;
    return g_memdup2(&(FileManifest){g_strdup(directory), g_steal_pointer(&file)}, sizeof(FileManifest));
}

void file_manifest_close(FileManifest *manifest)
{
    if (!manifest)
        return;
    g_mapped_file_unref(manifest->file);
    g_free(manifest->directory);
    g_free(manifest);
}

bool file_manifest_matches_path(const FileManifest *manifest, DigestCache *digest_cache, const char *path,
                                bool is_listed)
{
    if (is_cache_path(manifest->directory, path))
        return true;
    const ManifestEntry key = {.path_hash = hash_relative_path(manifest->directory, path)};
    const ManifestEntry *expected =
        bsearch(&key, g_mapped_file_get_contents(manifest->file),
                g_mapped_file_get_length(manifest->file) / sizeof key, sizeof key, compare_entries);
    struct stat status;
    bool exists = lstat(path, &status) == 0;
    if (!exists || !expected)
        return !exists && !expected;
    ManifestEntry actual = describe_status(&status);
    if (actual.mode != expected->mode)
        return false;
    if (actual.stat_hash == expected->stat_hash || (S_ISDIR(actual.mode) && !is_listed))
        return true;
    actual.digest = hash_contents(digest_cache, manifest->directory, path, actual.mode);
    return digest_equal(&actual.digest, &expected->digest);
}

/* Children come first, so that an added file is named and not its directory. */
static char *find_difference_below(const FileManifest *manifest, DigestCache *digest_cache, const char *path)
{
    struct stat status;
    g_autoptr(GPtrArray) children = lstat(path, &status) == 0 && S_ISDIR(status.st_mode)
                                        ? list_children(manifest->directory, path)
                                        : NULL;
    for (guint i = 0; children && i < children->len; i++) {
        char *difference = find_difference_below(manifest, digest_cache, children->pdata[i]);
        if (difference)
            return difference;
    }
    return file_manifest_matches_path(manifest, digest_cache, path, true) ? NULL : g_strdup(path);
}

char *file_manifest_find_difference(const FileManifest *manifest, DigestCache *digest_cache)
{
    return find_difference_below(manifest, digest_cache, manifest->directory);
}
