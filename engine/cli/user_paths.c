#include "engine/cli/user_paths.h"

#include "engine/cache/project_root.h"
#include "executor/trace/paths.h"

#include <stdio.h>
#include <unistd.h>

typedef struct {
    const char *root;
    const char *prefix; /* the original working directory, relative to `root`; NULL if it is `root` */
} Location;

static const Location *enter_project(void)
{
    static Location location;
    if (location.root)
        return &location;
    g_autofree char *directory = getcwd(NULL, 0);
    g_autofree char *root = directory ? project_find_root(directory) : NULL;
    location.root = g_intern_string(directory ? directory : ".");
    if (!directory || g_str_equal(root, directory) || chdir(root) != 0)
        return &location;
    location.root = g_intern_string(root);
    location.prefix = g_intern_string(directory + strlen(root) + (root[1] != '\0'));
    g_setenv("PWD", root, TRUE);
    fprintf(stderr, "Using the project in %s\n", root);
    return &location;
}

const char *get_project_root(void)
{
    return enter_project()->root;
}

const char *resolve_user_path(const char *path)
{
    const Location *location = enter_project();
    if (!path || path[0] == '/' || !location->prefix)
        return g_intern_string(path);
    g_autofree char *project_path = normalize_path(location->root, location->prefix, path);
    return g_intern_string(project_path);
}

/* In `text`, as in the result, a comma is escaped with a backslash. */
static void append_resolved_value(GString *override, const char *text)
{
    g_autoptr(GString) value = g_string_new(text);
    g_string_replace(value, "\\,", ",", 0);
    const char *path = resolve_user_path(value->str);
    bool is_path = g_str_has_prefix(text, "./") || g_str_has_prefix(text, "../") ||
                   (text[0] != '/' && strpbrk(text, "./") && access(path, F_OK) == 0);
    if (!is_path) {
        g_string_append(override, text);
        return;
    }
    fprintf(stderr, "note: the --set value %s is %s in the project\n", value->str, path);
    g_string_append(g_string_assign(value, path), g_str_has_suffix(text, "/") ? "/" : "");
    g_string_replace(value, ",", "\\,", 0);
    g_string_append(override, value->str);
}

GStrv resolve_user_overrides(const char *const *overrides)
{
    GStrv resolved = g_strdupv((char **)overrides);
    for (char **item = resolved; enter_project()->prefix && *item; item++) {
        const char *equals = strchr(*item, '=');
        if (!equals)
            continue;
        GString *override = g_string_new_len(*item, equals + 1 - *item);
        g_auto(GStrv) values = g_regex_split_simple("(?<!\\\\),", equals + 1, G_REGEX_RAW, 0);
        for (char **value = values; *value; value++)
            append_resolved_value(g_string_append(override, value == values ? "" : ","), *value);
        g_free(*item);
        *item = g_string_free(override, FALSE);
    }
    return resolved;
}
