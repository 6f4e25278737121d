#include "executor/remote/client/remote_symlinks.h"

#include "executor/cas/tree.h"
#include "executor/trace/path_resolver.h"
#include "executor/trace/paths.h"
#include "support/files.h"

#include <unistd.h>

/* Contains an empty file for each symlink, named by the digest of its path and target. The suffix is the
 * version of that format. */
#define MARKER_DIRECTORY STATE_DIRECTORY "/remote-symlinks-1"

typedef struct {
    const char *root;
    bool is_found;
} SymlinkSearch;

static char *build_marker_path(const char *root, const char *path, const char *target)
{
    g_autofree char *key = g_strconcat(path, "//", target, NULL);
    Digest digest = compute_digest(key, strlen(key));
    return g_build_filename(root, MARKER_DIRECTORY, digest_format_hex(&digest).text, NULL);
}

bool remote_symlink_record(const char *root, const char *path, const char *target, GError **err)
{
    g_autofree char *marker = build_marker_path(root, path, target);
    return access(marker, F_OK) == 0 || files_write(marker, "", 0, err);
}

bool remote_symlink_is_recorded(const char *root, const char *path, const char *target)
{
    g_autofree char *marker = build_marker_path(root, path, target);
    return access(marker, F_OK) == 0;
}

static void check_component(void *user, const ResolvedPath *component, bool is_last G_GNUC_UNUSED)
{
    SymlinkSearch *search = user;
    g_autofree char *path = normalize_path(search->root, ".", component->path->str);
    g_autofree char *target = g_file_read_link(component->path->str, NULL);
    search->is_found |= target && remote_symlink_is_recorded(search->root, path, target);
}

bool remote_symlink_is_traversed(const char *root, const char *path)
{
    g_autofree char *directory = g_build_filename(root, MARKER_DIRECTORY, NULL);
    if (access(directory, F_OK) != 0)
        return false;
    SymlinkSearch search = {.root = root};
    g_autoptr(GString) resolved = g_string_new(NULL);
    PathResolver *resolver = path_resolver_new(root);
    resolve_path(resolver, &(PathRequest){.base = root, .path = path, .follow_last = true},
                 &(ResolverCallbacks){.visit_component = check_component, .user_data = &search},
                 &(ResolvedPath){.path = resolved});
    path_resolver_free(resolver);
    return search.is_found;
}
