/* db.h: one SQLite connection for all threads, with cached statements and batched commits. The first error is
 * sticky: later statements do nothing, and db_commit() reports it. */
#pragma once

#include "executor/cas/digest.h"

#include <sqlite3.h>

typedef struct Db Db;

/* With `is_writer`, the connection holds the write lock from its first statement to each commit. A reader
 * uses a snapshot, or autocommit on a network file system, where a snapshot would block the writer. A reader
 * needs no write access, and without it creates no files. */
Db *db_open(const char *path, bool is_writer, GError **err);
void db_close(Db *db); /* without committing; accepts NULL */

/* A writer waits for other connections without a timeout. `callback` is called after WAIT_NOTICE_MS. */
void db_set_wait_callback(Db *db, void (*callback)(const char *lock_owner));

/* Makes the writers that share the project's lock file take turns. */
void db_set_queue_lock(Db *db, int lock_fd);
/* Until the locker is freed no other thread commits, so other processes see these statements as one. */
GRecMutexLocker *db_defer_commits(Db *db);

/* Whether the failure came from a lack of write access or of disk space. */
bool db_is_unwritable(const Db *db);
/* Rolls back, and clears the stored error. */
void db_clear_failure(Db *db);
/* The same, and continues with an in-memory copy of the database. No query may be in use. */
bool db_switch_to_copy(Db *db, GError **err);

/* Runs statements that have no parameters, and starts no transaction for them. */
bool db_execute_script(Db *db, const char *sql, GError **err);
bool db_commit(Db *db, GError **err);
/* Commits, and starts a write transaction. Returns false if another connection is writing. */
bool db_try_begin_write(Db *db);

/* A statement in use. It locks the connection, so declare it `g_auto(Query)` and keep its scope short. */
typedef struct {
    Db *db;
    sqlite3_stmt *statement;
    const char *sql;
} Query;

/* `sql` must be a string literal. `types` has a letter for each parameter: i int64_t, n int, f double, s
 * string, d const Digest *, b pointer and size_t. A NULL string or digest, and an I (int64_t) of 0, are NULL.
 * Pointer arguments must outlive the query. */
Query db_query(Db *db, const char *sql, const char *types, ...);
bool query_next(Query *query);
void query_close(Query *query);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Query, query_close)

/* Runs a statement that returns no rows. Returns the rowid of the last inserted row. */
int64_t db_execute_statement(Db *db, const char *sql, const char *types, ...);
/* The first column of the first row, or 0. */
int64_t db_query_int(Db *db, const char *sql, const char *types, ...);

/* The first column of every row, as an array of int64_t. Closes `query`. */
GArray *query_collect_ids(Query query);

/* Returned pointers are valid until the next query_next(). */
static inline int64_t query_get_int(const Query *query, int column)
{
    return sqlite3_column_int64(query->statement, column);
}

static inline double query_get_double(const Query *query, int column)
{
    return sqlite3_column_double(query->statement, column);
}

static inline const char *query_get_text(const Query *query, int column)
{
    return (const char *)sqlite3_column_text(query->statement, column);
}

const void *query_get_blob(const Query *query, int column, size_t *size);
GBytes *query_copy_bytes(const Query *query, int column); /* a copy */
bool query_get_digest(const Query *query, int column, Digest *digest);
