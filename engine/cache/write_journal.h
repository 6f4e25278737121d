/* write_journal.h: tells concurrent runs which files each other's attempts are writing. The index learns of a
 * write only when its attempt completes, by which time another run could have used or stored the bytes.
 * The caller serializes all calls, except those of an attempt's observer. */
#pragma once

#include "engine/cache/project.h"
#include "executor/job.h"

/* A run that starts alone deletes it. */
#define WRITE_JOURNAL_PATH STATE_DIRECTORY "/writes-1"

typedef struct WriteJournal WriteJournal;

WriteJournal *write_journal_open(const Project *project, int64_t run_id);
/* These four accept NULL, a journal without records. */
void write_journal_close(WriteJournal *journal);
/* Returns true if other runs have added records. */
bool write_journal_read_records(WriteJournal *journal);
/* The AccessFlags of other runs' attempts that wrote `path` and had not ended when this run began; or 0. */
unsigned write_journal_find_writes(const WriteJournal *journal, const char *path);
/* The same for the attempts that have not ended. */
unsigned write_journal_find_running_writes(const WriteJournal *journal, const char *path);

/* The writes of one attempt of this run. Read the journal's records before creating or querying it. */
typedef struct AttemptWrites AttemptWrites;

AttemptWrites *attempt_writes_new(WriteJournal *journal);
/* Records the end of the attempt. */
void attempt_writes_free(AttemptWrites *writes);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(AttemptWrites, attempt_writes_free)

WriteObserver attempt_writes_get_observer(AttemptWrites *writes);
void attempt_writes_add_replacement(AttemptWrites *writes, const char *path);
/* For an attempt on a worker, which has no observer. `side_outputs` are those of its JobResult. */
void attempt_writes_add_side_outputs(AttemptWrites *writes, GBytes *side_outputs);

/* True if an attempt of another run wrote anything during this one. */
bool attempt_writes_has_concurrent_writer(const AttemptWrites *writes);
/* True if such an attempt wrote `path` too, unless both only updated it in place. */
bool attempt_writes_has_conflict(const AttemptWrites *writes, const char *path);
/* A path with such a conflict that this attempt also read, and for which `is_shared_path` is false; or NULL.
 */
const char *attempt_writes_find_corrupted_read(const AttemptWrites *writes,
                                               bool (*is_shared_path)(const char *path));
