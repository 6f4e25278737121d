#include "engine/provenance/project_location.h"

#include "engine/git/git_status.h"
#include "executor/trace/dependencies.h"
#include "executor/trace/paths.h"

#include <string.h>

char *location_get_work_tree_root(const ProjectLocation *location)
{
    size_t length = strlen(location->root),
           prefix_length = location->git_prefix ? strlen(location->git_prefix) : 0;
    return g_strndup(location->root, length - MIN(prefix_length, length));
}

char *location_relativize_path(const ProjectLocation *location, const char *path)
{
    g_autofree char *work_tree_root =
        path[0] == '/' && location->git_prefix ? location_get_work_tree_root(location) : NULL;
    if (!work_tree_root || !is_path_within(path, work_tree_root))
        return g_strdup(path);
    GString *relative = g_string_new(NULL);
    g_autofree char *common_ancestor = g_strdup(location->root);
    for (; !is_path_within(path, common_ancestor); *strrchr(common_ancestor, '/') = '\0')
        g_string_append(relative, "../");
    const char *suffix = path + strlen(common_ancestor);
    return g_string_free(g_string_append(relative, suffix + (*suffix == '/')), FALSE);
}

bool is_software_path(PathClassifier *classifier, const char *path)
{
    return is_git_metadata_path(path) || path_class_is_software(probe_path_class(classifier, path));
}

bool is_source_symlink(PathClassifier *classifier, const Entry *dependency)
{
    return dependency->tag == DEPENDENCY_SYMLINK && file_digest_is_file(&dependency->content) &&
           !is_software_path(classifier, dependency->path);
}

bool path_has_any_extension(const char *path, const char *const *extensions)
{
    const char *dot = strrchr(path, '.');
    for (; dot && *extensions; extensions++)
        if (g_ascii_strcasecmp(dot, *extensions) == 0)
            return true;
    return false;
}
