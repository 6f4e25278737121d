/* path_state.h: reads a PathState from the file system. */
#pragma once

#include "executor/trace/access_record.h"
#include "executor/trace/dependencies.h"

/* From the result of lstat(): `error` is its errno or 0. Nothing is hashed. */
PathState build_path_state(int error, const struct stat *status);
/* Calls lstat() on the normalized `path`. */
PathState read_path_state(const FileContext *file_context, const char *path);
/* Hashes a regular file's contents or a symlink's target, unless `state` has the digest already. */
void hash_path_state(const FileContext *file_context, const char *path, PathState *state);
