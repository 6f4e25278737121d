#include "engine/cache/db.h"

#include "executor/cas/digest_cache.h"
#include "executor/lock_file.h"

#include <errno.h>
#include <sys/vfs.h>
#include <unistd.h>

enum { BUSY_SLEEP_MS = 10, READER_TIMEOUT_MS = 30000, WAIT_NOTICE_MS = 5000, MAX_OPEN_ATTEMPTS = 100 };

struct Db {
    sqlite3 *connection;
    char *path;
    int queue_lock_fd; /* or -1 */
    bool is_writer;
    bool uses_autocommit; /* no transaction spans statements */
    void (*on_long_wait)(const char *lock_owner);
    GRecMutex lock;
    GHashTable *statements;
    GError *failure;
    int failure_status;
};

static bool check_status(Db *db, int status)
{
    if (status == SQLITE_OK || status == SQLITE_ROW || status == SQLITE_DONE)
        return true;
    bool is_corrupt = status == SQLITE_CORRUPT || status == SQLITE_NOTADB;
    db->failure_status = db->failure ? db->failure_status : status;
    if (!db->failure)
        error_set(&db->failure, ERROR_SYSTEM, "cannot use %s: %s%s", db->path, sqlite3_errmsg(db->connection),
                  is_corrupt
                      ? "\n  the index is corrupt; `xpflow verify --repair` backs it up and creates a new one"
                      : "");
    return false;
}

static bool report_failure(const Db *db, GError **err)
{
    if (db->failure)
        g_propagate_error(err, g_error_copy(db->failure));
    return !db->failure;
}

/* SQLite's write-ahead log needs memory shared between processes, which network file systems do not
 * provide. */
static bool is_on_network_file_system(const char *path)
{
    static const uint32_t file_system_types[] = {
        0x6969,     /* NFS */
        0x517b,     /* SMB */
        0xff534d42, /* CIFS */
        0xfe534d42, /* SMB 2 */
        0x0bd00bd0, /* Lustre */
        0x47504653, /* GPFS */
        0x19830326, /* BeeGFS */
        0x00c36400, /* Ceph */
        0x5346414f, /* AFS */
        0x01021997, /* 9p */
        0x65735546, /* FUSE, as with sshfs */
    };
    g_autofree char *directory = g_path_get_dirname(path);
    struct statfs file_system = {0};
    statfs(directory, &file_system);
    for (size_t i = 0; i < G_N_ELEMENTS(file_system_types); i++)
        if ((uint32_t)file_system.f_type == file_system_types[i])
            return true;
    return false;
}

static void finalize_statement(gpointer statement)
{
    sqlite3_finalize(statement);
}

static int on_database_busy(void *user_data, int call_count)
{
    const Db *db = user_data;
    if (!db->is_writer && call_count >= READER_TIMEOUT_MS / BUSY_SLEEP_MS)
        return false;
    if (db->on_long_wait && call_count == WAIT_NOTICE_MS / BUSY_SLEEP_MS)
        db->on_long_wait("another process that has the index open");
    g_usleep((gulong)MIN(call_count + 1, BUSY_SLEEP_MS) * 1000);
    return true;
}

/* Replaces the connection. `parameters` are those of an SQLite URI. */
static int connect_to_file(Db *db, int flags, const char *parameters, const char *setup_sql)
{
    g_autofree char *escaped = g_uri_escape_string(db->path, "/:", TRUE);
    g_autofree char *uri = g_strconcat("file:", escaped, "?", parameters, NULL);
    sqlite3_close(db->connection);
    int status = sqlite3_open_v2(uri, &db->connection, flags | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX, NULL);
    if (status != SQLITE_OK)
        return status;
    sqlite3_busy_handler(db->connection, on_database_busy, db);
    return sqlite3_exec(db->connection, setup_sql, NULL, NULL, NULL);
}

static int copy_to_private_database(Db *db)
{
    sqlite3 *copy = NULL;
    int status = sqlite3_open_v2(":memory:", &copy, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL);
    sqlite3_backup *backup =
        status == SQLITE_OK ? sqlite3_backup_init(copy, "main", db->connection, "main") : NULL;
    if (backup) {
        sqlite3_backup_step(backup, -1);
        status = sqlite3_backup_finish(backup);
    }
    g_hash_table_remove_all(db->statements);
    sqlite3_close(db->connection);
    db->connection = copy;
    return backup ? status : SQLITE_NOMEM;
}

static bool has_write_ahead_log(const Db *db)
{
    g_autofree char *wal_path = g_strconcat(db->path, "-wal", NULL);
    g_autofree char *shared_memory_path = g_strconcat(db->path, "-shm", NULL);
    return access(wal_path, F_OK) == 0 && access(shared_memory_path, F_OK) == 0;
}

/* SQLite reads a database in WAL mode through two more files, which exist only while it is in use. This user
 * cannot create them, or would lock the owner out by doing so. Without them the main file is complete, so it
 * is copied. SQLITE_BUSY means that a writer started or finished meanwhile. */
static int connect_read_only(Db *db, bool is_network_path)
{
    static const char probe_sql[] = "PRAGMA schema_version";
    if (has_write_ahead_log(db)) {
        int status = connect_to_file(db, SQLITE_OPEN_READONLY, "readonly_shm=1", probe_sql);
        return status == SQLITE_CANTOPEN || status == SQLITE_READONLY ? SQLITE_BUSY : status;
    }
    if (is_network_path &&
        connect_to_file(db, SQLITE_OPEN_READONLY, "readonly_shm=1", probe_sql) == SQLITE_OK)
        return SQLITE_OK;
    struct stat before = {0}, after = {0};
    stat(db->path, &before);
    int status = connect_to_file(db, SQLITE_OPEN_READONLY, "immutable=1", probe_sql);
    status = status == SQLITE_OK ? copy_to_private_database(db) : status;
    stat(db->path, &after);
    return compute_stat_hash(&before) == compute_stat_hash(&after) && !has_write_ahead_log(db) ? status
                                                                                               : SQLITE_BUSY;
}

static int connect_read_write(Db *db, bool is_network_path)
{
    enum { FLAGS = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE };
    if (is_network_path)
        return connect_to_file(db, FLAGS, "", "PRAGMA journal_mode = TRUNCATE; PRAGMA synchronous = FULL");
    int status = connect_to_file(db, FLAGS, "", "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL");
    /* A full disk has no space for the shared-memory file, which an exclusive connection does not need. */
    return status == SQLITE_IOERR || status == SQLITE_FULL
               ? connect_to_file(db, FLAGS, "", "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL")
               : status;
}

static bool is_read_only(const char *path)
{
    g_autofree char *directory = g_path_get_dirname(path);
    return access(path, F_OK) == 0 && (access(path, W_OK) != 0 || access(directory, W_OK) != 0);
}

Db *db_open(const char *path, bool is_writer, GError **err)
{
    bool is_network_path = is_on_network_file_system(path), is_read_only_path = is_read_only(path);
    if ((is_read_only_path && is_writer) || (access(path, R_OK) != 0 && errno == EACCES && path[0] == '/')) {
        error_set(err, ERROR_SYSTEM, "cannot %s %s: %s", is_writer ? "write" : "read", path,
                  g_strerror(EACCES));
        return NULL;
    }
    Db *db = g_new(Db, 1);
    *db = (Db){.path = g_strdup(path),
               .queue_lock_fd = -1,
               .is_writer = is_writer,
               .uses_autocommit = is_network_path && !is_writer,
               .statements = g_hash_table_new_full(NULL, NULL, NULL, finalize_statement)};
    g_rec_mutex_init(&db->lock);
    /* Two processes that create the index concurrently get SQLITE_BUSY without a call of the busy handler. */
    int status = SQLITE_BUSY;
    for (int attempt = 0; status == SQLITE_BUSY && attempt < MAX_OPEN_ATTEMPTS; attempt++) {
        if (attempt > 0)
            g_usleep(BUSY_SLEEP_MS * 1000UL);
        status = is_read_only_path ? connect_read_only(db, is_network_path)
                                   : connect_read_write(db, is_network_path);
    }
    check_status(db, status);
    if (report_failure(db, err))
        return db;
    db_close(db);
    return NULL;
}

void db_set_wait_callback(Db *db, void (*callback)(const char *lock_owner))
{
    db->on_long_wait = callback;
}

void db_set_queue_lock(Db *db, int lock_fd)
{
    db->queue_lock_fd = lock_fd;
}

GRecMutexLocker *db_defer_commits(Db *db)
{
    return g_rec_mutex_locker_new(&db->lock);
}

bool db_is_unwritable(const Db *db)
{
    return db->failure && (db->failure_status == SQLITE_READONLY || db->failure_status == SQLITE_FULL ||
                           db->failure_status == SQLITE_IOERR);
}

void db_clear_failure(Db *db)
{
    g_autoptr(GRecMutexLocker) locker = g_rec_mutex_locker_new(&db->lock);
    sqlite3_exec(db->connection, "ROLLBACK", NULL, NULL, NULL);
    g_clear_error(&db->failure);
}

bool db_switch_to_copy(Db *db, GError **err)
{
    db_clear_failure(db);
    check_status(db, copy_to_private_database(db));
    return report_failure(db, err);
}

void db_close(Db *db)
{
    if (!db)
        return;
    g_hash_table_unref(db->statements);
    sqlite3_close(db->connection);
    g_rec_mutex_clear(&db->lock);
    g_clear_error(&db->failure);
    g_free(db->path);
    g_free(db);
}

bool db_commit(Db *db, GError **err)
{
    g_autoptr(GRecMutexLocker) locker = g_rec_mutex_locker_new(&db->lock);
    if (!db->failure && !sqlite3_get_autocommit(db->connection))
        check_status(db, sqlite3_exec(db->connection, "COMMIT", NULL, NULL, NULL));
    return report_failure(db, err);
}

bool db_execute_script(Db *db, const char *sql, GError **err)
{
    g_autoptr(GRecMutexLocker) locker = g_rec_mutex_locker_new(&db->lock);
    if (!db->failure)
        check_status(db, sqlite3_exec(db->connection, sql, NULL, NULL, NULL));
    return report_failure(db, err);
}

bool db_try_begin_write(Db *db)
{
    g_autoptr(GRecMutexLocker) locker = g_rec_mutex_locker_new(&db->lock);
    sqlite3_busy_handler(db->connection, NULL, NULL);
    bool has_transaction =
        db_commit(db, NULL) && sqlite3_exec(db->connection, "BEGIN IMMEDIATE", NULL, NULL, NULL) == SQLITE_OK;
    sqlite3_busy_handler(db->connection, on_database_busy, db);
    return has_transaction;
}

/* SQLite polls for its write lock, so without the queue a busy writer would starve the others. */
static void begin_transaction(Db *db)
{
    lock_file_acquire(db->queue_lock_fd, LOCK_INDEX_QUEUE, LOCK_EXCLUSIVE);
    check_status(db,
                 sqlite3_exec(db->connection, db->is_writer ? "BEGIN IMMEDIATE" : "BEGIN", NULL, NULL, NULL));
    lock_file_release(db->queue_lock_fd, LOCK_INDEX_QUEUE);
}

static sqlite3_stmt *prepare_statement(Db *db, const char *sql)
{
    if (!db->failure && !db->uses_autocommit && sqlite3_get_autocommit(db->connection))
        begin_transaction(db);
    sqlite3_stmt *statement = NULL;
    /* Removed from `statements` while in use, so that a nested query can have the same `sql`. */
    if (!db->failure && !g_hash_table_steal_extended(db->statements, sql, NULL, (gpointer *)&statement))
        check_status(
            db, sqlite3_prepare_v3(db->connection, sql, -1, SQLITE_PREPARE_PERSISTENT, &statement, NULL));
    return statement;
}

static int bind_parameter(sqlite3_stmt *statement, int parameter_index, char type, va_list *args)
{
    if (type == 'i' || type == 'I' || type == 'n') {
        int64_t number = type == 'n' ? va_arg(*args, int) : va_arg(*args, int64_t);
        return type == 'I' && number == 0 ? sqlite3_bind_null(statement, parameter_index)
                                          : sqlite3_bind_int64(statement, parameter_index, number);
    }
    if (type == 'f')
        return sqlite3_bind_double(statement, parameter_index, va_arg(*args, double));
    const void *data = va_arg(*args, const void *);
    if (type == 's')
        return sqlite3_bind_text(statement, parameter_index, data, -1, SQLITE_STATIC);
    if (type == 'd')
        return sqlite3_bind_blob(statement, parameter_index, data, sizeof(Digest), SQLITE_STATIC);
    return sqlite3_bind_blob64(statement, parameter_index, data ? data : "", va_arg(*args, size_t),
                               SQLITE_STATIC);
}

static Query start_query(Db *db, const char *sql, const char *types, va_list *args)
{
    g_rec_mutex_lock(&db->lock);
    Query query = {db, prepare_statement(db, sql), sql};
    for (int i = 0; query.statement && types[i]; i++)
        check_status(db, bind_parameter(query.statement, i + 1, types[i], args));
    return query;
}

#define START_QUERY(query) \
    va_list args; \
    va_start(args, types); \
    Query query = start_query(db, sql, types, &args); \
    va_end(args)

Query db_query(Db *db, const char *sql, const char *types, ...)
{
    START_QUERY(query);
    return query;
}

bool query_next(Query *query)
{
    int status = query->db->failure ? SQLITE_DONE : sqlite3_step(query->statement);
    return check_status(query->db, status) && status == SQLITE_ROW;
}

void query_close(Query *query)
{
    if (!query->db)
        return;
    if (query->statement) {
        sqlite3_reset(query->statement);
        g_hash_table_insert(query->db->statements, (gpointer)query->sql, query->statement);
    }
    g_rec_mutex_unlock(&query->db->lock);
    *query = (Query){0};
}

int64_t db_execute_statement(Db *db, const char *sql, const char *types, ...)
{
    START_QUERY(query);
    query_next(&query);
    int64_t id = sqlite3_last_insert_rowid(db->connection);
    query_close(&query);
    return id;
}

int64_t db_query_int(Db *db, const char *sql, const char *types, ...)
{
    START_QUERY(query);
    int64_t number = query_next(&query) ? query_get_int(&query, 0) : 0;
    query_close(&query);
    return number;
}

GArray *query_collect_ids(Query query)
{
    GArray *ids = g_array_new(FALSE, FALSE, sizeof(int64_t));
    while (query_next(&query))
        g_array_append_val(ids, (int64_t){query_get_int(&query, 0)});
    query_close(&query);
    return ids;
}

const void *query_get_blob(const Query *query, int column, size_t *size)
{
    sqlite3_value *value = sqlite3_column_value(query->statement, column);
    const void *data = sqlite3_value_blob(value);
    *size = (size_t)sqlite3_value_bytes(value);
    return data;
}

GBytes *query_copy_bytes(const Query *query, int column)
{
    size_t size = 0;
    const void *data = query_get_blob(query, column, &size);
    return g_bytes_new(data, size);
}

bool query_get_digest(const Query *query, int column, Digest *digest)
{
    size_t size = 0;
    const void *data = query_get_blob(query, column, &size);
    if (size == sizeof *digest)
        memcpy(digest, data, size);
    return size == sizeof *digest;
}
