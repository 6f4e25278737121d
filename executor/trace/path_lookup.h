/* path_lookup.h: one path argument of a traced call; private to AccessLog. */
#pragma once

#include "executor/trace/access_log.h"

typedef struct {
    AccessLog *log;
    const PathArgument *argument;
    unsigned flags;
    ResolvedPath resolved;
    bool is_ignored; /* through the name of a symlink on the way */
} PathLookup;

static inline void clear_lookup(PathLookup *lookup)
{
    if (lookup->resolved.path)
        g_string_free(lookup->resolved.path, TRUE);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PathLookup, clear_lookup)

/* Sets `resolved`, and records the symlinks on the way. False as for resolve_path(). */
bool resolve_lookup(PathLookup *lookup);
FileType get_file_type(const PathLookup *lookup);
bool is_nonempty_directory(const PathLookup *lookup);
/* Records the access itself, and leaves its effective flags in `lookup`. Returns a filter's errno, or 0. */
int record_lookup(PathLookup *lookup);

/* The path of an AccessRecord. It points into `absolute_path`. */
const char *get_record_path(const AccessLog *log, const char *absolute_path);
/* Records an access to `path`, which was reached through `lookup`, without filtering it. */
void record_access(AccessLog *log, const char *path, const PathState *current, unsigned flags,
                   const PathLookup *lookup);
