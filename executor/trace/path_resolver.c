#include "executor/trace/path_resolver.h"

#include "executor/trace/paths.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

enum { MAX_SYMLINK_COUNT = 40 }; /* the kernel's limit */

typedef enum { DIRECTORY_UNKNOWN, DIRECTORY_KNOWN, DIRECTORY_UNSTABLE } DirectoryState;

struct PathResolver {
    char *root;
    GHashTable *directories; /* absolute path to DirectoryState, which saves an lstat() for each component */
};

typedef struct {
    PathResolver *resolver;
    const PathRequest *request;
    const ResolverCallbacks *callbacks;
    ResolvedPath *result;
    char *expansion;            /* owns `remaining_path` once a symlink has been followed */
    const char *remaining_path; /* the components that are still to be resolved */
    int symlink_count;
} Resolution;

PathResolver *path_resolver_new(const char *root)
{
    PathResolver *resolver = g_new(PathResolver, 1);
    *resolver = (PathResolver){g_strdup(root), g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    for (char *slash = strchr(resolver->root + 1, '/'); slash; slash = strchr(slash + 1, '/'))
        g_hash_table_insert(resolver->directories, g_strndup(resolver->root, (gsize)(slash - resolver->root)),
                            GINT_TO_POINTER(DIRECTORY_KNOWN));
    g_hash_table_insert(resolver->directories, g_strdup(root), GINT_TO_POINTER(DIRECTORY_KNOWN));
    return resolver;
}

void path_resolver_free(PathResolver *resolver)
{
    g_hash_table_unref(resolver->directories);
    g_free(resolver->root);
    g_free(resolver);
}

/* It stays unstable, because another process could look it up again before the call takes effect. */
void path_resolver_invalidate(PathResolver *resolver, const char *path)
{
    g_hash_table_insert(resolver->directories, g_strdup(path), GINT_TO_POINTER(DIRECTORY_UNSTABLE));
}

static void append_component(GString *path, const char *component, size_t length)
{
    if (path->len > 1)
        g_string_append_c(path, '/');
    g_string_append_len(path, component, (gssize)length);
}

static void remove_last_component(GString *path)
{
    g_string_truncate(path, (gsize)MAX(strrchr(path->str, '/') - path->str, 1));
}

/* Skips slashes and "." components. Returns the length of the component at `*rest`, which is 0 at the end. */
static size_t find_component(const char **remaining_path)
{
    while (**remaining_path == '/' || is_path_within(*remaining_path, "."))
        (*remaining_path)++;
    return strcspn(*remaining_path, "/");
}

static void stat_resolved_path(const Resolution *resolution)
{
    ResolvedPath *result = resolution->result;
    if (resolution->callbacks->prepare_lookup)
        resolution->callbacks->prepare_lookup(resolution->callbacks->user_data, result);
    result->error =
        environment_scope_stat_path(resolution->request->scope, result->path->str, &result->status);
}

static void visit_component(const Resolution *resolution, bool is_last)
{
    if (resolution->callbacks->visit_component)
        resolution->callbacks->visit_component(resolution->callbacks->user_data, resolution->result, is_last);
}

static void enter_parent(const Resolution *resolution)
{
    ResolvedPath *result = resolution->result;
    stat_resolved_path(resolution);
    visit_component(resolution, false);
    result->left_project |= g_str_equal(result->path->str, resolution->resolver->root);
    remove_last_component(result->path);
}

/* The call will fail. Naming the whole path, where that is unambiguous, keeps the dependency narrow. */
static void append_unresolved_components(Resolution *resolution)
{
    ResolvedPath *result = resolution->result;
    result->blocked_length = result->path->len;
    if (strstr(resolution->remaining_path, "/.."))
        return;
    for (size_t length = 0; (length = find_component(&resolution->remaining_path));
         resolution->remaining_path += length)
        append_component(result->path, resolution->remaining_path, length);
    result->error = result->error ? result->error : ENOTDIR;
}

/* False for a link in /proc to a pipe, a socket or a deleted file. */
static bool follow_symlink(Resolution *resolution, bool is_last)
{
    ResolvedPath *result = resolution->result;
    char target[PATH_MAX];
    g_autofree char *mapped_path = environment_scope_map_path(resolution->request->scope, result->path->str);
    ssize_t length = readlink(mapped_path ? mapped_path : result->path->str, target, sizeof target - 1);
    if (length <= 0 || resolution->symlink_count++ == MAX_SYMLINK_COUNT)
        return false;
    target[length] = '\0';
    if (is_path_within(result->path->str, "/proc") &&
        (target[strcspn(target, ":/")] == ':' || g_str_has_suffix(target, " (deleted)")))
        return false;
    visit_component(resolution, is_last);
    g_autofree char *previous = resolution->expansion;
    resolution->remaining_path = resolution->expansion =
        g_strconcat(target, resolution->remaining_path, NULL);
    remove_last_component(result->path);
    if (target[0] == '/') {
        g_string_assign(result->path, "/");
        result->left_project = false;
    }
    return true;
}

static bool resolve_components(Resolution *resolution)
{
    ResolvedPath *result = resolution->result;
    GString *path = result->path;
    GHashTable *directories = resolution->resolver->directories;
    for (size_t length = 0; (length = find_component(&resolution->remaining_path));) {
        const char *component = resolution->remaining_path, *next = resolution->remaining_path += length;
        if (is_path_within(component, "..")) {
            enter_parent(resolution);
            continue;
        }
        append_component(path, component, length);
        if (g_str_equal(path->str, "/proc/self") || g_str_equal(path->str, "/proc/thread-self"))
            g_string_printf(path, "/proc/%d", resolution->request->thread);
        bool is_last = find_component(&next) == 0;
        DirectoryState state = GPOINTER_TO_INT(g_hash_table_lookup(directories, path->str));
        if (!is_last && state == DIRECTORY_KNOWN)
            continue;
        stat_resolved_path(resolution);
        bool should_follow = !is_last || resolution->request->follow_last || *resolution->remaining_path;
        if (!result->error && S_ISLNK(result->status.st_mode) && should_follow) {
            if (!follow_symlink(resolution, is_last))
                return false;
        } else if (is_last) {
            return true;
        } else if (result->error || !S_ISDIR(result->status.st_mode)) {
            append_unresolved_components(resolution);
            return true;
        } else if (state == DIRECTORY_UNKNOWN) {
            g_hash_table_insert(directories, g_strdup(path->str), GINT_TO_POINTER(DIRECTORY_KNOWN));
        }
    }
    stat_resolved_path(resolution);
    return true;
}

bool resolve_path(PathResolver *resolver, const PathRequest *request, const ResolverCallbacks *callbacks,
                  ResolvedPath *result)
{
    bool is_absolute = request->path[0] == '/';
    g_string_assign(result->path, is_absolute ? "/" : request->base);
    result->blocked_length = 0;
    result->left_project = !is_absolute && request->base_left_project;
    Resolution resolution = {resolver, request, callbacks, result, .remaining_path = request->path};
    bool is_resolved = resolve_components(&resolution);
    g_free(resolution.expansion);
    return is_resolved;
}
