/* installation.h: an environment that is built on this machine, in a directory named by its digest.
 *
 * Users hold a shared lock on DIRECTORY.lock, and a build or a removal holds it exclusively. A build writes
 * the record last, so a directory without one is the remains of a failed or killed build. */
#pragma once

#include "executor/environment/build.h"
#include "executor/environment/file_manifest.h"

#define INSTALLATION_RECORD "installation.json"

typedef struct {
    const EnvironmentKind *kind;
    char *directory;
    char *prefix;           /* NULL for a container */
    char *source_directory; /* what activation saw as the directory of the specification */
    const char *image;      /* for a container */
    json_t *record;
    json_t *variables; /* what activation exports */
    FileManifest *manifest;
    int lock_fd;
} Installation;

typedef struct {
    const char *root;
    const EnvironmentSupplier *supplier; /* or NULL */
    EnvironmentListener listener;
} InstallationOptions;

/* Builds the environment if necessary, or waits for the process that is building it. */
Installation *installation_acquire(const Environment *environment, const InstallationOptions *options,
                                   GError **err);
void installation_release(Installation *installation); /* accepts NULL */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Installation, installation_release)

/* Makes the next installation_acquire() build it again. */
void installation_invalidate(const Installation *installation);

/* Reads the record in `directory`, without locking. NULL unless its build completed. */
Installation *installation_open(const char *directory);
/* The directory for the environment with this id. */
char *installation_format_directory(const EnvironmentKind *kind, const char *id);
/* Opens the lock file of `directory`, or returns -1 with errno set. */
int installation_open_lock(const char *directory);
