#include "engine/workflow/glob.h"

#include "executor/cas/tree.h"
#include "support/files.h"

#include <fnmatch.h>

bool glob_is_pattern(const char *text)
{
    return strpbrk(text, "*?[");
}

/* `path` is empty or ends in a slash. */
static void expand_components(const char *path, char **segments, GPtrArray *matches)
{
    const char *segment = segments[0];
    bool any_depth = g_str_equal(segment, "**"), pattern = glob_is_pattern(segment);
    if (any_depth)
        expand_components(path, segments[1] ? segments + 1 : (char *[]){"*", NULL}, matches);
    g_autoptr(GPtrArray) names = pattern ? tree_list_names(*path ? path : ".") : g_ptr_array_new();
    if (!pattern)
        g_ptr_array_add(names, (gpointer)segment);
    for (guint i = 0; names && i < names->len; i++) {
        if (pattern && fnmatch(segment, names->pdata[i], FNM_PERIOD) != 0)
            continue;
        g_autofree char *match = g_strconcat(path, names->pdata[i], NULL);
        g_autofree char *directory = g_strconcat(match, "/", NULL);
        struct stat status;
        if (any_depth && lstat(match, &status) == 0 && S_ISDIR(status.st_mode))
            expand_components(directory, segments, matches);
        else if (!any_depth && segments[1])
            expand_components(directory, segments + 1, matches);
        else if (!any_depth && stat(match, &status) == 0)
            g_ptr_array_add(matches, g_steal_pointer(&match));
    }
}

GPtrArray *glob_expand(const char *pattern)
{
    GPtrArray *matches = g_ptr_array_new_with_free_func(g_free);
    g_auto(GStrv) segments = g_strsplit(pattern, "/", -1);
    if (segments[0])
        expand_components("", segments, matches);
    g_ptr_array_sort(matches, compare_strings);
    for (guint i = matches->len; i-- > 1;)
        if (g_str_equal(matches->pdata[i], matches->pdata[i - 1]))
            g_ptr_array_remove_index(matches, i);
    return matches;
}
