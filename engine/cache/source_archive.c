#include "engine/cache/source_archive.h"

#include "engine/cache/index_maintenance.h"
#include "executor/cas/permissions.h"

Digest source_archive_store_bytes(Db *db, const void *data, size_t size)
{
    Digest digest = compute_digest(data, size);
    db_execute_statement(db, "INSERT OR IGNORE INTO copies VALUES (?, ?)", "db", &digest, data, size);
    return digest;
}

bool source_archive_contains(Db *db, const Digest *digest)
{
    return db_query_int(db, "SELECT 1 FROM copies WHERE digest = ?", "d", digest);
}

GBytes *source_archive_read_bytes(Db *db, const Digest *digest)
{
    g_auto(Query) row = db_query(db, "SELECT bytes FROM copies WHERE digest = ?", "d", digest);
    g_autoptr(GBytes) bytes = query_next(&row) ? query_copy_bytes(&row, 0) : NULL;
    return digest_matches_bytes(bytes, digest) ? g_steal_pointer(&bytes) : NULL;
}

/* The mask that the index needs to contain `path`. `index_status` is set unless that is MASK_PUBLIC. */
static mode_t get_index_mask(const Project *project, const char *path, struct stat *index_status)
{
    g_autofree char *source = project_get_path(project, path);
    g_autofree char *state_directory = project_get_path(project, STATE_DIRECTORY);
    mode_t mask = permissions_get_copy_mask(source, state_directory);
    if (mask == MASK_PUBLIC)
        return mask;
    if (fstatat(project->root_fd, PROJECT_INDEX, index_status, 0) != 0) {
        *index_status = (struct stat){.st_mode = ACCESSPERMS};
        return MASK_OWNER_ONLY;
    }
    return index_status->st_gid == permissions_get_creation_group(state_directory) ? mask : MASK_OWNER_ONLY;
}

bool source_archive_can_store_path(const Project *project, const char *path)
{
    struct stat index_status, directory_status;
    mode_t mask = get_index_mask(project, path, &index_status);
    /* The directory counts too, so that restricting the index does not make private sources exportable. */
    return mask == MASK_PUBLIC ||
           (fstatat(project->root_fd, STATE_DIRECTORY, &directory_status, 0) == 0 &&
            !((index_status.st_mode | directory_status.st_mode) & mask & (S_IRGRP | S_IROTH)));
}

void source_archive_restrict_index(const Project *project, const char *path)
{
    static const char *const index_paths[] = {PROJECT_INDEX, PROJECT_INDEX "-wal", PROJECT_INDEX "-shm",
                                              PROJECT_INDEX "-journal"};
    g_autofree char *source = project_get_path(project, path);
    struct stat index_status;
    /* A pipe, such as /dev/stdin, has no mode that a user chose. */
    mode_t mask = g_file_test(source, G_FILE_TEST_IS_REGULAR) ? get_index_mask(project, path, &index_status)
                                                              : MASK_PUBLIC;
    if (mask == MASK_PUBLIC)
        return;
    for (size_t i = 0; i < G_N_ELEMENTS(index_paths); i++) {
        g_autofree char *index_path = project_get_path(project, index_paths[i]);
        permissions_apply_mask(index_path, index_status.st_mode & S_IWGRP ? MASK_GROUP_ONLY : mask);
    }
}

bool source_archive_restrict_copy(Project *project, const Digest *digest, GError **err)
{
    g_autoptr(GBytes) bytes = source_archive_read_bytes(project->db, digest);
    Digest stored_digest;
    if (!bytes)
        return true;
    if (!store_put_masked_bytes(project->store, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes),
                                MASK_OWNER_ONLY, &stored_digest, err))
        return false;
    /* Otherwise the bytes would stay in a free page of the file. */
    db_query_int(project->db, "PRAGMA secure_delete = ON", "");
    index_delete_copy(project->db, digest);
    return true;
}

void source_archive_mark_secret(Db *db, const Digest *digest, const char *masked_text)
{
    db_execute_statement(
        db,
        "INSERT INTO secret_files VALUES (?1, ?2)"
        " ON CONFLICT (digest) DO UPDATE SET masked = ?2 WHERE ?2 IS NOT NULL AND masked IS NOT ?2",
        "ds", digest, masked_text);
}

bool source_archive_is_secret(Db *db, const Digest *digest)
{
    return db_query_int(db, "SELECT 1 FROM secret_files WHERE digest = ?", "d", digest);
}

char *source_archive_read_masked_text(Db *db, const Digest *digest)
{
    g_auto(Query) row = db_query(db, "SELECT masked FROM secret_files WHERE digest = ?", "d", digest);
    return query_next(&row) ? g_strdup(query_get_text(&row, 0)) : NULL;
}
