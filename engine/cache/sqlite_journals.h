/* sqlite_journals.h: an SQLite database and its journal files are one side output. A journal restored by
 * itself would corrupt the database. */
#pragma once

#include "engine/cache/project.h"

/* The database that `path` is the -journal, -wal or -shm file of by its name; or NULL. */
char *get_journal_database(const char *path);
/* True if some of the database's contents are in a journal file. */
bool has_pending_journal(const Project *project, const char *database);
/* Returns `side_outputs` (job.h), with each write of a journal replaced by an update of its database. */
GBytes *merge_journal_writes(const Project *project, GBytes *side_outputs);
