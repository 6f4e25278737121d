/* ignore_checker.h: whether git ignores a file, in whichever repository contains it. One thread at a time. */
#pragma once

#include "engine/git/repository.h"

typedef struct IgnoreChecker IgnoreChecker;

IgnoreChecker *ignore_checker_new(const char *project_root);
void ignore_checker_free(IgnoreChecker *checker);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(IgnoreChecker, ignore_checker_free)

/* `path` is absolute or relative to the project. A file also counts as ignored if it is reached through an
 * ignored symlink, or is in a nested repository that the project's repository ignores. */
IgnoreStatus ignore_checker_get_status(IgnoreChecker *checker, const char *path);
/* Traced paths have their symlinks resolved. If git ignores the symlink at `path`, whose parents are real
 * directories, whatever is at or below its target counts as ignored from now on. */
void ignore_checker_add_symlink(IgnoreChecker *checker, const char *path);
