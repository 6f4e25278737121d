#include "executor/cas/tree.h"

#include "support/error.h"

#include <dirent.h>
#include <stdlib.h>

typedef struct {
    struct dirent **entries;
    int count; /* negative if the directory cannot be read */
} Listing;

typedef struct Ancestor {
    dev_t device;
    ino_t inode;
    const struct Ancestor *parent;
} Ancestor;

typedef struct {
    GString *path;
    size_t root_length;
    GPtrArray *paths;
    TreeAnomalies *anomalies;
} Walk;

char get_content_kind(const struct stat *status)
{
    if (S_ISREG(status->st_mode))
        return status->st_mode & S_IXUSR ? CONTENT_EXECUTABLE : CONTENT_FILE;
    return S_ISDIR(status->st_mode) ? CONTENT_DIRECTORY : CONTENT_OTHER;
}

static void listing_clear(Listing *listing)
{
    for (int i = 0; i < listing->count; i++)
        free(listing->entries[i]);
    free(listing->entries);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Listing, listing_clear)

static int compare_entries(const struct dirent **a, const struct dirent **b)
{
    return strcmp((*a)->d_name, (*b)->d_name);
}

static bool remove_entry(Listing *listing, const char *name)
{
    for (struct dirent **entry = listing->entries, **end = entry + listing->count; entry < end; entry++) {
        if ((*entry)->d_name[0] != name[0] || !g_str_equal((*entry)->d_name, name))
            continue;
        free(*entry);
        memmove(entry, entry + 1, (size_t)((char *)end - (char *)(entry + 1)));
        listing->count--;
        return true;
    }
    return false;
}

static Listing scan_directory(const char *directory)
{
    Listing listing = {0};
    if ((listing.count = scandir(directory, &listing.entries, NULL, compare_entries)) <= 0)
        return listing;
    remove_entry(&listing, ".");
    remove_entry(&listing, "..");
    remove_entry(&listing, "__pycache__");
    if (remove_entry(&listing, STATE_DIRECTORY)) {
        remove_entry(&listing, RESULTS_DIRECTORY);
        remove_entry(&listing, ".git");
    }
    return listing;
}

GPtrArray *tree_list_names(const char *directory)
{
    g_auto(Listing) listing = scan_directory(directory);
    GPtrArray *names = listing.count < 0 ? NULL : g_ptr_array_new_full((guint)listing.count, g_free);
    for (int i = 0; i < listing.count; i++)
        g_ptr_array_add(names, g_strdup(listing.entries[i]->d_name));
    return names;
}

static char get_entry_kind(const char *directory, const struct dirent *entry)
{
    int type = entry->d_type;
    if (type == DT_UNKNOWN) {
        g_autofree char *path = g_strconcat(directory, "/", entry->d_name, NULL);
        struct stat status;
        if (lstat(path, &status) == 0)
            type = IFTODT(status.st_mode);
    }
    if (type == DT_DIR)
        return CONTENT_DIRECTORY;
    return type == DT_REG ? CONTENT_FILE : type == DT_LNK ? LISTED_SYMLINK : CONTENT_OTHER;
}

GBytes *tree_list_entries(const char *directory)
{
    g_auto(Listing) listing = scan_directory(directory);
    if (listing.count < 0)
        return NULL;
    GByteArray *entries = g_byte_array_new();
    for (int i = 0; i < listing.count; i++) {
        char kind = get_entry_kind(directory, listing.entries[i]);
        entries_append(entries, &(Entry){ENTRY_DEFAULT, {.kind = kind}, listing.entries[i]->d_name});
    }
    return g_byte_array_free_to_bytes(entries);
}

static bool is_ancestor(const Ancestor *ancestor, const struct stat *status)
{
    while (ancestor && (ancestor->inode != status->st_ino || ancestor->device != status->st_dev))
        ancestor = ancestor->parent;
    return ancestor;
}

/* Returns false if the file at `walk->path` is excluded from the tree. */
static bool stat_tree_entry(Walk *walk, const Ancestor *ancestors, struct stat *status)
{
    if (lstat(walk->path->str, status) != 0)
        return false;
    walk->anomalies->has_special_files |= get_content_kind(status) == CONTENT_OTHER;
    bool is_symlink = S_ISLNK(status->st_mode);
    bool is_broken = (is_symlink && stat(walk->path->str, status) != 0) || is_ancestor(ancestors, status);
    if (is_symlink && is_broken && !walk->anomalies->broken_symlink)
        walk->anomalies->broken_symlink = g_strdup(walk->path->str);
    return !is_broken && get_content_kind(status) != CONTENT_OTHER;
}

static bool walk_directory(Walk *walk, const Ancestor *ancestors, GError **err)
{
    g_auto(Listing) listing = scan_directory(walk->path->str);
    if (listing.count < 0)
        return fail_input_errno(err, "cannot list %s", walk->path->str);
    size_t length = g_string_append_c(walk->path, '/')->len;
    for (int i = 0; i < listing.count; i++) {
        g_string_append(g_string_truncate(walk->path, length), listing.entries[i]->d_name);
        struct stat status = {0};
        if (listing.entries[i]->d_type != DT_REG && !stat_tree_entry(walk, ancestors, &status))
            continue;
        g_ptr_array_add(walk->paths, g_strdup(walk->path->str + walk->root_length + 1));
        if (S_ISDIR(status.st_mode) &&
            !walk_directory(walk, &(Ancestor){status.st_dev, status.st_ino, ancestors}, err))
            return false;
    }
    return true;
}

void tree_anomalies_clear(TreeAnomalies *anomalies)
{
    g_clear_pointer(&anomalies->broken_symlink, g_free);
}

GPtrArray *tree_walk_paths(const char *directory, TreeAnomalies *anomalies, GError **err)
{
    g_auto(TreeAnomalies) ignored = {0};
    g_autoptr(GString) path = g_string_new(directory);
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    Walk walk = {.path = path,
                 .root_length = path->len,
                 .paths = paths,
                 .anomalies = anomalies ? anomalies : &ignored};
    struct stat root_status = {0};
    stat(directory, &root_status);
    if (!walk_directory(&walk, &(Ancestor){root_status.st_dev, root_status.st_ino, NULL}, err))
        return NULL;
    return g_steal_pointer(&paths);
}
