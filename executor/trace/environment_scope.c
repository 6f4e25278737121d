#include "executor/trace/environment_scope.h"

#include "executor/trace/paths.h"

#include <errno.h>

static bool is_in_image(const EnvironmentScope *scope, const char *path)
{
    if (!scope || !scope->image_root || is_path_within(path, "/proc") || is_path_within(path, "/dev/shm"))
        return false;
    for (const char *const *mount = scope->mounts; *mount; mount++)
        if (is_path_within(path, *mount))
            return false;
    return true;
}

bool environment_scope_contains(const EnvironmentScope *scope, const char *path)
{
    return scope && (scope->prefix ? is_path_within(path, scope->directory) : is_in_image(scope, path));
}

bool environment_scope_is_ancestor(const EnvironmentScope *scope, const char *path)
{
    return scope && scope->prefix && is_path_within(scope->directory, path);
}

char *environment_scope_map_path(const EnvironmentScope *scope, const char *path)
{
    return is_in_image(scope, path) ? g_strconcat(scope->image_root, path, NULL) : NULL;
}

int environment_scope_stat_path(const EnvironmentScope *scope, const char *path, struct stat *status)
{
    g_autofree char *mapped_path = environment_scope_map_path(scope, path);
    return lstat(mapped_path ? mapped_path : path, status) == 0 ? 0 : errno;
}

int environment_scope_check_access(EnvironmentScope *scope, const char *path, unsigned flags)
{
    if (!scope || !scope->prefix || !is_path_within(path, scope->prefix))
        return 0;
    if (!scope->altered_path && !scope->is_intact(scope->user, path, flags & ACCESS_LISTS))
        scope->altered_path = g_strdup(path);
    if (scope->altered_path)
        return EIO;
    bool is_cache = path[strlen(scope->prefix)] && is_volatile_path(path + strlen(scope->prefix) + 1);
    return (flags & (ACCESS_WRITES | ACCESS_TEST_WRITABLE)) && !is_cache ? EROFS : 0;
}
