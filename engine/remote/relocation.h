/* relocation.h: an installer writes absolute paths into some files of an environment, such as pyvenv.cfg. Two
 * such files match if they differ only in the environment's prefix, the project's root and $HOME. */
#pragma once

#include "engine/cache/project.h"

/* The digest of the file at the normalized `path` with those directories replaced. False unless the file is
 * of that kind, and has the contents `expected`. */
bool compute_relocated_digest(const Project *project, const char *path, const FileDigest *expected,
                              Digest *digest);

/* An entry for each such file of a portable dependency set: its recorded kind, that digest and its portable
 * path. NULL if there is none. */
GBytes *list_relocatable_files(const Project *project, GBytes *portable_set);
