#include "executor/packages/package_index.h"

#include "executor/packages/package_kinds.h"
#include "executor/trace/dependencies.h"

#include <sys/stat.h>

/* A sweep can read from a directory for each instance. */
enum { MAX_DIRECTORY_COUNT = 20000 };

typedef struct Database Database;
struct Database {
    const PackageKind *kind;
    char *root;      /* without a trailing slash, and so empty for the root of the file system */
    Database *outer; /* the next one whose root contains this one's */
    OwnerTable *table;
    uint64_t stamp;
    unsigned generation; /* in which `stamp` was read */
};

struct PackageIndex {
    char *project_root, *image_root;
    GHashTable *databases_by_directory; /* the innermost, or NULL */
    GPtrArray *databases;
    unsigned generation;
};

static void database_free(gpointer data)
{
    Database *database = data;
    g_free(database->root);
    owner_table_free(database->table);
    g_free(database);
}

PackageIndex *package_index_new(const char *project_root, const char *image_root)
{
    PackageIndex *index = g_new(PackageIndex, 1);
    *index = (PackageIndex){g_strdup(project_root), g_strdup(image_root ? image_root : ""),
                            g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                            g_ptr_array_new_with_free_func(database_free), 1};
    return index;
}

void package_index_free(PackageIndex *index)
{
    if (!index)
        return;
    g_free(index->project_root);
    g_free(index->image_root);
    g_hash_table_unref(index->databases_by_directory);
    g_ptr_array_unref(index->databases);
    g_free(index);
}

const char *package_index_get_root(const PackageIndex *index)
{
    return index->project_root;
}

void package_index_refresh(PackageIndex *index)
{
    index->generation++;
    if (g_hash_table_size(index->databases_by_directory) < MAX_DIRECTORY_COUNT)
        return;
    g_hash_table_remove_all(index->databases_by_directory);
    g_ptr_array_set_size(index->databases, 0);
}

/* Returns 0 if `root` has no such database. */
static uint64_t read_stamp(const PackageIndex *index, const PackageKind *kind, const char *root)
{
    g_autofree char *marker = g_strconcat(index->image_root, root, "/", kind->marker, NULL);
    struct stat status;
    if (stat(marker, &status) != 0)
        return 0;
    uint64_t change_time = (uint64_t)status.st_ctim.tv_sec * 1000000000U + (uint64_t)status.st_ctim.tv_nsec;
    return ((change_time * 31 + (uint64_t)status.st_size) * 31 + status.st_ino) * 2 + 1;
}

/* `path` is absolute. Returns the innermost database for the directory that contains it. */
static Database *find_database(PackageIndex *index, const char *path)
{
    const char *slash = strrchr(path, '/');
    if (!slash)
        return NULL;
    g_autofree char *directory = g_strndup(path, (size_t)(slash - path));
    Database *database = NULL;
    if (g_hash_table_lookup_extended(index->databases_by_directory, directory, NULL, (gpointer *)&database))
        return database;
    database = find_database(index, directory);
    for (const PackageKind *const *kind = package_kinds; *kind; kind++) {
        if (((*kind)->can_be_root && !(*kind)->can_be_root(directory)) ||
            !read_stamp(index, *kind, directory))
            continue;
        database = g_memdup2(&(Database){.kind = *kind, .root = g_strdup(directory), .outer = database},
                             sizeof *database);
        g_ptr_array_add(index->databases, database);
    }
    g_hash_table_insert(index->databases_by_directory, g_steal_pointer(&directory), database);
    return database;
}

static void update_table(const PackageIndex *index, Database *database)
{
    if (database->generation == index->generation)
        return;
    database->generation = index->generation;
    uint64_t stamp = read_stamp(index, database->kind, database->root);
    if (database->table && stamp == database->stamp)
        return;
    g_autofree char *root = g_strconcat(index->image_root, database->root, *database->root ? "" : "/", NULL);
    /* Each image has its own cached table. */
    g_autofree char *cache_key =
        g_strdup_printf("%s %" G_GUINT64_FORMAT, database->root, *index->image_root ? stamp : 0);
    owner_table_free(database->table);
    database->table = owner_table_open(database->kind->name, database->kind->load, root, cache_key, stamp);
    database->stamp = stamp;
}

const InstalledPackage *package_index_find(PackageIndex *index, const char *path)
{
    g_autofree char *absolute_path =
        path[0] == '/' ? NULL : g_build_filename(index->project_root, path, NULL);
    const char *full_path = absolute_path ? absolute_path : path;
    for (Database *database = find_database(index, full_path); database; database = database->outer) {
        size_t root_length = strlen(database->root);
        /* A project that is itself an R package is not an installed one. */
        if (absolute_path && root_length <= strlen(index->project_root))
            break;
        update_table(index, database);
        const InstalledPackage *package =
            database->kind->find_package(database->table, full_path + root_length + 1);
        if (package)
            return package;
    }
    return NULL;
}

void package_index_add_dependencies(PackageIndex *index, EntryReader set, GPtrArray *packages)
{
    for (Entry entry; entry_reader_next(&set, &entry);) {
        bool is_file = (entry.tag == DEPENDENCY_PATH && file_digest_is_file(&entry.content)) ||
                       entry.tag == DEPENDENCY_METADATA;
        const InstalledPackage *package = is_file ? package_index_find(index, entry.path) : NULL;
        if (package && (packages->len == 0 || packages->pdata[packages->len - 1] != package))
            g_ptr_array_add(packages, (InstalledPackage *)package);
    }
}
