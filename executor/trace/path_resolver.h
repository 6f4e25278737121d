/* path_resolver.h: resolves a traced call's path component by component, as the kernel is about to. */
#pragma once

#include "executor/trace/environment_scope.h"

typedef struct {
    GString *path; /* absolute and free of symlinks */
    int error;     /* of lstat() on `path`, or 0 */
    struct stat status;
    size_t blocked_length; /* if a directory above `path` cannot be entered, the length of its path; else 0 */
    bool left_project;     /* reached from the project through "..", so it moves with the project */
} ResolvedPath;

typedef struct {
    /* Optional: called before each lstat(). */
    void (*prepare_lookup)(void *user_data, const ResolvedPath *next);
    /* Optional: called for each symlink that is followed, and for each directory that ".." leaves. */
    void (*visit_component)(void *user_data, const ResolvedPath *component, bool is_last);
    void *user_data;
} ResolverCallbacks;

typedef struct {
    int thread;       /* what /proc/self means */
    const char *base; /* the directory that a relative `path` starts in: absolute and free of symlinks */
    bool base_left_project;
    const char *path;
    bool follow_last;
    const EnvironmentScope *scope; /* or NULL */
} PathRequest;

typedef struct PathResolver PathResolver;

PathResolver *path_resolver_new(const char *root);
void path_resolver_free(PathResolver *resolver);

/* Sets `result`, whose `path` the caller has allocated. False if `request` resolves to no path in the file
 * system, as /dev/stdin does when it is a pipe. */
bool resolve_path(PathResolver *resolver, const PathRequest *request, const ResolverCallbacks *callbacks,
                  ResolvedPath *result);
/* The task is about to remove or rename the directory at the absolute `path`. */
void path_resolver_invalidate(PathResolver *resolver, const char *path);
