/* source_archiver.h: copies the sources of a run's results into the index, and marks files with secrets. */
#pragma once

#include "engine/cache/results.h"
#include "engine/git/git_status.h"
#include "executor/job.h"
#include "executor/secret_set.h"

typedef struct SourceArchiver SourceArchiver;

/* Borrows its arguments. `secrets` may be NULL, and `git` need not have been read yet. */
SourceArchiver *source_archiver_new(Project *project, const GitStatus *git, const SecretSet *secrets);
void source_archiver_free(SourceArchiver *archiver);

/* Thread-safe. Returns true if the result used a committed file that was edited after `git` was read as
 * clean.
 */
bool source_archiver_add_result(SourceArchiver *archiver, const Job *job, const JobResult *job_result,
                                const Result *result);
/* Copies a file that the workflow was read from. It is needed to read the run's workflow again, so one that
 * could hold a credential is copied too, for its owner alone. Thread-safe. */
void source_archiver_add_definition(SourceArchiver *archiver, const char *path, GBytes *bytes,
                                    const Digest *digest);
