/* portable_paths.h: the stored form of a dependency set, which keeps its meaning for another user.
 *
 * A path under $HOME is stored as //HOME/REST. A path in the environment of a program that the task found on
 * PATH is stored as //PATH/PROGRAM/REST. No normalized path starts with two slashes, so sets without these
 * forms load unchanged. A prefix that the task contains literally is marked by a DEPENDENCY_LITERAL_PREFIX
 * entry, and stays absolute. */
#pragma once

#include "executor/trace/dependencies.h"

/* Both return a new reference, and accept NULL. */
GBytes *convert_dependencies_to_portable(const char *root, GBytes *set);
GBytes *expand_dependencies(const char *root, GBytes *set);

/* `text` (get_dependency_text()) as a DEPENDENCY_PORTABLE_* tag hashes it. */
char *convert_text_to_portable(char tag, const char *text);
/* $HOME without trailing slashes; NULL if it is unset, relative or the root directory. */
char *get_home_directory(void);
