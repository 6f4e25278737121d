/* repository_fixture.h: git repositories of every kind that libgit2 misreads or rejects. */
#pragma once

#include "tests/integration/provenance/provenance_fixture.h"

typedef struct {
    const char *name;
    const char *init_options;
    const char *setup; /* shell code, run in the repository after its commit; fails if unavailable here */
} RepositoryKind;

/* Ends with a zeroed row. */
extern const RepositoryKind repository_kinds[];

/* Commits the project's files as a repository of this kind, with `other/unused.txt` added. False if this
 * machine cannot make one. */
bool create_repository(const TestProject *project, const RepositoryKind *kind);

/* Goes before a command, so that git accepts a repository of any owner. */
#define TRUST_ALL_OWNERS "GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=safe.directory GIT_CONFIG_VALUE_0='*' "

/* The paths under `directory` that contain `marker` and whose modes let other users read them, one per line.
 */
const char *find_public_matches(const TestProject *project, const char *directory, const char *marker);
