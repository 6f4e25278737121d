#include "engine/cache/source_migration.h"

#include "engine/cache/source_archive.h"

#include <errno.h>
#include <sys/statvfs.h>
#include <unistd.h>

typedef struct {
    const Project *project;
    GHashTable
        *unchecked_digests; /* the Digests for which no source has been found that all readers can read */
} Migration;

/* Format 1 did check the mode of the file itself, so for a deleted file its directory decides. */
static bool is_safe_source(const Project *project, const char *path)
{
    bool is_deleted = faccessat(project->root_fd, path, F_OK, 0) != 0 && errno == ENOENT;
    g_autofree char *directory = g_path_get_dirname(path);
    return source_archive_can_store_path(project, is_deleted ? directory : path);
}

static void check_source(const Migration *migration, const char *path, const Digest *digest)
{
    if (g_hash_table_contains(migration->unchecked_digests, digest) &&
        is_safe_source(migration->project, path))
        g_hash_table_remove(migration->unchecked_digests, digest);
}

static void check_entries(const Migration *migration, const char *directory, GBytes *entries)
{
    Entry entry;
    for (EntryReader reader = entry_reader_open(entries); entry_reader_next(&reader, &entry);) {
        g_autofree char *path = g_build_filename(directory, entry.path, NULL);
        check_source(migration, path, &entry.content.digest);
    }
}

static void check_traced_files(const Migration *migration)
{
    g_auto(Query) row = db_query(migration->project->db, "SELECT entries FROM observations", "");
    while (query_next(&row)) {
        g_autoptr(GBytes) entries = query_copy_bytes(&row, 0);
        check_entries(migration, "", entries);
    }
}

static void check_declared_inputs(const Migration *migration)
{
    g_auto(Query) row =
        db_query(migration->project->db,
                 "SELECT DISTINCT json_extract(file.value, '$.path'), json_extract(file.value, '$.digest'),"
                 "  json_extract(file.value, '$.kind')"
                 " FROM results, json_each(iif(json_valid(action), action, '{}'), '$.files') AS file",
                 "");
    while (query_next(&row)) {
        Digest digest;
        const char *path = query_get_text(&row, 0), *hex = query_get_text(&row, 1),
                   *kind = query_get_text(&row, 2);
        if (!path || !hex || !kind || !digest_parse_hex(hex, &digest))
            continue;
        check_source(migration, path, &digest);
        g_autoptr(GBytes) tree =
            *kind == CONTENT_DIRECTORY ? source_archive_read_bytes(migration->project->db, &digest) : NULL;
        check_entries(migration, path, tree);
    }
}

static GHashTable *load_unchecked_digests(Db *db)
{
    GHashTable *digests = g_hash_table_new_full(digest_hash_key, digest_key_equal, g_free, NULL);
    g_auto(Query) row = db_query(db,
                                 "SELECT digest FROM unchecked_copies EXCEPT SELECT params FROM runs"
                                 " EXCEPT SELECT git_deleted FROM runs",
                                 "");
    for (Digest digest; query_next(&row);)
        if (query_get_digest(&row, 0, &digest))
            g_hash_table_add(digests, g_memdup2(&digest, sizeof digest));
    return digests;
}

/* When root migrates another user's project, the blob and any new directory for it must be that user's. */
static bool change_blob_owner(const Store *store, const Digest *digest, const struct stat *index_status,
                              GError **err)
{
    g_autofree char *path = store_format_blob_path(store, digest);
    struct stat status;
    for (char *slash; (slash = strrchr(path, '/')) && !g_str_has_suffix(path, STATE_DIRECTORY); *slash = '\0')
        if (lstat(path, &status) == 0 && status.st_uid == 0 &&
            lchown(path, index_status->st_uid, index_status->st_gid) != 0)
            return fail_errno(err, "cannot change the owner of %s", path);
    return true;
}

static bool restrict_copies(Project *project, GHashTable *digests, const struct stat *index_status,
                            GError **err)
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, digests);
    for (const Digest *digest = NULL; g_hash_table_iter_next(&iterator, (gpointer *)&digest, NULL);)
        if (!source_archive_restrict_copy(project, digest, err) ||
            (geteuid() != index_status->st_uid &&
             !change_blob_owner(project->store, digest, index_status, err)))
            return false;
    /* The blobs are on disk before the deletion of the rows is committed. */
    return g_hash_table_size(digests) == 0 || store_sync_blobs(project->store, err);
}

/* On a full disk the migration waits, so that `gc` can still open the project. */
static bool can_migrate(const Project *project, struct stat *index_status)
{
    enum { RESERVED_BYTES = 1 << 20 };
    g_autofree char *path = project_get_path(project, PROJECT_INDEX);
    struct statvfs file_system;
    return stat(path, index_status) == 0 && (geteuid() == index_status->st_uid || geteuid() == 0) &&
           access(path, W_OK) == 0 && statvfs(path, &file_system) == 0 &&
           file_system.f_bavail * file_system.f_frsize >=
               2 * (uint64_t)index_status->st_size + RESERVED_BYTES;
}

bool migrate_source_archive(Project *project, GError **err)
{
    Db *db = project->db;
    struct stat index_status;
    if (!db_query_int(db, "SELECT 1 FROM unchecked_copies LIMIT 1", "") ||
        !can_migrate(project, &index_status) || !db_try_begin_write(db))
        return project->access == PROJECT_WRITE || db_commit(db, err);
    g_autoptr(GHashTable) unchecked_digests = load_unchecked_digests(db);
    Migration migration = {project, unchecked_digests};
    check_traced_files(&migration);
    check_declared_inputs(&migration);
    if (!restrict_copies(project, unchecked_digests, &index_status, err))
        return fail_with_context(err, "while restricting the copies of private files in %s", PROJECT_INDEX);
    db_execute_statement(db, "DELETE FROM unchecked_copies", "");
    /* Until the checkpoint, the main file still has the old pages. */
    return db_commit(db, err) && db_execute_script(db, "PRAGMA wal_checkpoint(TRUNCATE)", err);
}
