/* index_maintenance.h: lists, checks and deletes the rows of the index, for gc and verify. */
#pragma once

#include "engine/cache/db.h"

#include <jansson.h>

typedef enum { TABLE_RESULTS, TABLE_ATTEMPTS, TABLE_RUNS, TABLE_DEPENDENCY_SETS, TABLE_COPIES } IndexTable;

/* An array of int64_t. */
GArray *index_list_row_ids(Db *db, IndexTable table);
void index_delete_row(Db *db, IndexTable table, int64_t id);

typedef struct {
    int64_t id;
    Digest digest;
    bool has_digest; /* false only in a corrupt row */
    uint64_t size;
} CopyRow;

/* A cursor over the source archive. */
Query index_query_copies(Db *db);
bool index_next_copy(Query *cursor, CopyRow *row);
void index_delete_copy(Db *db, const Digest *digest);

void index_clear_digest_cache(Db *db);
/* Marks a result whose blobs are missing as not reusable. */
void index_mark_result_lost(Db *db, int64_t result_id);

/* An object from a table's name to its number of dangling rows, for the tables that have any. */
json_t *index_count_dangling_rows(Db *db);
/* Also sets `pruned` for each run that loses a result. */
void index_delete_dangling_rows(Db *db);

/* Reads every table. Returns the first error that SQLite finds, or NULL; db_commit() reports a failed read.
 */
char *index_check_integrity(Db *db);
/* Commits, and compacts the file if over a quarter of it is free. That needs disk space, and may fail. */
void index_compact_file(Db *db);
