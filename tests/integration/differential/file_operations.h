/* file_operations.h: an interpreter of file operations, whose output shows all that they observed.
 *
 * An operation is VERB,ARGUMENT or VERB,ARGUMENT,PATH. A path is relative to the current directory, or starts
 * with a base: P/ for the program's directory as an absolute path, E/ for its directory outside the project,
 * and T/ for a new temporary directory. */
#pragma once

#include <stdio.h>

/* What the operations observed but did not print. */
typedef struct {
    unsigned errno_hash;   /* also covers the symlinks that paths passed through */
    unsigned created_mask; /* bit N: operation N, which creates a path only if it is missing, did so */
} Observations;

/* Starts in the parent of `project_directory`, which is relative, and may leave the process in another
 * working directory. */
Observations run_file_operations(const char *project_directory, const char *external_directory,
                                 char *const *operations, size_t count, FILE *output);
