/* read_verifier.h: proves that a task read only the old contents of a file that is edited while it runs.
 *
 * That holds if, after the task's last open(), the file was seen unchanged at a moment when none of the
 * task's processes had it open or mapped; or if the inode that the task opened was replaced without being
 * written. */
#pragma once

#include "executor/trace/access_record.h"
#include "executor/trace/dependencies.h"

typedef struct ReadVerifier ReadVerifier;

ReadVerifier *read_verifier_new(const FileContext *file_context);
void read_verifier_free(ReadVerifier *verifier);

/* `thread` is about to open the file for reading. */
void read_verifier_add_read(ReadVerifier *verifier, AccessRecord *record, int thread);
/* The task is about to write or remove the file. */
void read_verifier_remove_read(ReadVerifier *verifier, AccessRecord *record);

/* `timeout_ms` for poll(), shortened so that it ends when the next scan is due. -1 is no timeout. */
int read_verifier_limit_timeout(const ReadVerifier *verifier, int timeout_ms);
bool read_verifier_is_due(const ReadVerifier *verifier);
/* Sets `reads_verified` for the unchanged files that no descendant of the process `ancestor_pid` has open. */
void read_verifier_scan_processes(ReadVerifier *verifier, int ancestor_pid);
/* After the attempt: sets `reads_verified` for the files whose inode was never written. */
void read_verifier_finish_attempt(ReadVerifier *verifier);
