#include "executor/trace/path_state.h"

#include "executor/cas/tree.h"
#include "executor/trace/paths.h"

#include <errno.h>

PathState build_path_state(int error, const struct stat *status)
{
    if (error == ENOENT || error == ENOTDIR)
        return (PathState){.type = FILE_MISSING, .content.kind = CONTENT_MISSING};
    if (error)
        return (PathState){.type = FILE_INACCESSIBLE, .content.kind = CONTENT_OTHER};
    return (PathState){.type = S_ISREG(status->st_mode)   ? FILE_REGULAR
                               : S_ISDIR(status->st_mode) ? FILE_DIRECTORY
                               : S_ISLNK(status->st_mode) ? FILE_SYMLINK
                                                          : FILE_SPECIAL,
                       .content.kind = get_content_kind(status),
                       .mode = status->st_mode & ALLPERMS,
                       .size = (uint64_t)status->st_size,
                       .inode = status->st_ino ^ ((uint64_t)status->st_dev << 40),
                       .stat_hash = compute_stat_hash(status),
                       .mtime_ns = get_mtime_ns(status)};
}

PathState read_path_state(const FileContext *file_context, const char *path)
{
    g_autofree char *absolute_path = get_absolute_path(file_context->root, path);
    struct stat status;
    int error = lstat(absolute_path, &status) == 0 ? 0 : errno;
    return build_path_state(error, &status);
}

void hash_path_state(const FileContext *file_context, const char *path, PathState *state)
{
    if (state->is_hashed || (state->type != FILE_REGULAR && state->type != FILE_SYMLINK))
        return;
    state->is_hashed = true;
    state->content = evaluate_dependency(
        file_context, state->type == FILE_SYMLINK ? DEPENDENCY_SYMLINK : DEPENDENCY_PATH, path);
}
