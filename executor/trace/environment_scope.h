/* environment_scope.h: the files of a task's software environment. The action key covers them, so they are no
 * dependencies. They are read-only, and each one that the task uses is checked against the build. */
#pragma once

#include "executor/trace/access_record.h"

#include <sys/stat.h>

typedef struct {
    const char *directory; /* contains the environment and its bookkeeping; absolute */
    const char *prefix;    /* the installed files; absolute. NULL for a container */
    /* For a running container: its root directory as this process reaches it, and the absolute paths that are
     * the same inside and outside. All other paths are the image's. */
    const char *image_root;
    const char *const *mounts;
    /* False if the absolute `path` is not as the build left it; see file_manifest_matches_path(). */
    bool (*is_intact)(void *user, const char *path, bool is_listed);
    void *user;
    char *altered_path; /* the first for which that was false; the owner frees it */
} EnvironmentScope;

/* In these, `path` is absolute and free of symlinks, and `scope` may be NULL. */
bool environment_scope_contains(const EnvironmentScope *scope, const char *path);
/* realpath() inspects every directory above an environment, and where those are differs between users. */
bool environment_scope_is_ancestor(const EnvironmentScope *scope, const char *path);
/* If `path` is in the image, returns the path by which this process reaches it; otherwise NULL. */
char *environment_scope_map_path(const EnvironmentScope *scope, const char *path);
/* lstat() as the task would see it. Returns the errno, or 0. */
int environment_scope_stat_path(const EnvironmentScope *scope, const char *path, struct stat *status);
/* Call it before an access takes effect. Returns the errno that the call must fail with, or 0. */
int environment_scope_check_access(EnvironmentScope *scope, const char *path, unsigned flags);
