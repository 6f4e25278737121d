#include "executor/ignore.h"

#include <fnmatch.h>
#include <glib.h>
#include <string.h>

/* True if `pattern` matches the leading components of `path`. */
static bool match_components(char **pattern, char **path)
{
    if (!*pattern || (!**pattern && !pattern[1]))
        return true;
    if (g_str_equal(*pattern, "**"))
        return (pattern[1] && match_components(pattern + 1, path)) ||
               (*path && (!pattern[1] || match_components(pattern, path + 1)));
    return *path && fnmatch(*pattern, *path, 0) == 0 && match_components(pattern + 1, path + 1);
}

static bool match_path(const char *pattern, const char *path)
{
    g_auto(GStrv) pattern_components = g_strsplit(pattern, "/", -1);
    g_auto(GStrv) path_components = g_strsplit(path, "/", -1);
    return match_components(pattern_components, path_components);
}

/* NULL if `path` is not under `directory`. */
static const char *skip_directory(const char *path, const char *directory)
{
    size_t length = directory ? strlen(directory) : 0;
    while (length > 0 && directory[length - 1] == '/')
        length--;
    return directory && strncmp(path, directory, length) == 0 && path[length] == '/' ? path + length + 1
                                                                                     : NULL;
}

static bool match_pattern(const char *pattern, const char *root, const char *absolute_path)
{
    if (pattern[0] == '/')
        return match_path(pattern, absolute_path);
    g_autofree char *base = g_strdup(g_str_has_prefix(pattern, "~/") ? g_getenv("HOME") : root);
    const char *slash = strchr(pattern, '/');
    g_autofree char *recursive_pattern = slash && slash[1] ? NULL : g_strconcat("**/", pattern, NULL);
    if (g_str_has_prefix(pattern, "~/") || g_str_has_prefix(pattern, "./"))
        pattern += 2;
    else if (recursive_pattern)
        pattern = recursive_pattern;
    for (; base && g_str_has_prefix(pattern, "../"); pattern += strlen("../")) {
        g_autofree char *child = base;
        base = g_path_get_dirname(child);
    }
    const char *relative_path = skip_directory(absolute_path, base);
    return relative_path && match_path(pattern, relative_path);
}

bool is_path_ignored(const char *const *patterns, const char *root, const char *path)
{
    if (!patterns || !*patterns)
        return false;
    g_autofree char *absolute_path = g_canonicalize_filename(path, root);
    for (; *patterns; patterns++)
        if (match_pattern(*patterns, root, absolute_path))
            return true;
    return false;
}
