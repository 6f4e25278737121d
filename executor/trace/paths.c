#include "executor/trace/paths.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

bool is_path_within(const char *path, const char *directory)
{
    size_t length = strlen(directory);
    return strncmp(path, directory, length) == 0 && (path[length] == '/' || !path[length]);
}

bool is_project_relative_path(const char *path)
{
    return path[0] != '/' && !is_path_within(path, "..");
}

char *get_absolute_path(const char *root, const char *path)
{
    return path[0] == '/' ? g_strdup(path) : g_strconcat(root, "/", path, NULL);
}

char *resolve_symlinks(const char *root, const char *path)
{
    g_autofree char *absolute_path = get_absolute_path(root, path);
    char real_path[PATH_MAX];
    return realpath(absolute_path, real_path) ? normalize_path(root, ".", real_path) : NULL;
}

char *join_path(const char *directory, const char *entry_name)
{
    return g_str_equal(directory, ".") ? g_strdup(entry_name) : g_build_filename(directory, entry_name, NULL);
}

char *build_relative_path(const char *root, const char *path)
{
    GString *relative = g_string_new(NULL);
    g_autofree char *common = g_strdup(root);
    for (; !is_path_within(path, common); *strrchr(common, '/') = '\0')
        g_string_append(relative, relative->len ? "/.." : "..");
    const char *suffix = path + strlen(common);
    return g_string_free(g_string_append(relative, g_str_equal(suffix, "/") ? "" : suffix), FALSE);
}

static void move_to_parent_directory(const char *root, GString *path)
{
    g_autofree char *absolute_path = get_absolute_path(root, path->str);
    struct stat status;
    /* The parent of a symlink is the parent of its target. */
    g_autofree char *real_path = lstat(absolute_path, &status) == 0 && S_ISLNK(status.st_mode)
                                     ? resolve_symlinks(root, path->str)
                                     : NULL;
    if (real_path)
        g_string_assign(path, g_str_equal(real_path, ".") ? "" : real_path);
    const char *slash = strrchr(path->str, '/');
    if (path->len == 0 || g_str_equal(slash ? slash + 1 : path->str, ".."))
        g_string_append(path, path->len ? "/.." : "..");
    else
        g_string_truncate(path, slash ? (gsize)MAX(slash - path->str, 1) : 0);
}

char *normalize_path(const char *root, const char *base, const char *path)
{
    GString *normalized = g_string_sized_new(100);
    g_string_assign(normalized, path[0] == '/' ? "/" : g_str_equal(base, ".") ? "" : base);
    for (const char *component = path; *component; component += *component == '/') {
        size_t length = strcspn(component, "/");
        if (length == 2 && component[0] == '.' && component[1] == '.') {
            move_to_parent_directory(root, normalized);
        } else if (length > 1 || (length == 1 && component[0] != '.')) {
            if (normalized->len && normalized->str[normalized->len - 1] != '/')
                g_string_append_c(normalized, '/');
            g_string_append_len(normalized, component, (gssize)length);
        }
        if (g_str_equal(normalized->str, root))
            g_string_truncate(normalized, 0);
        component += length;
    }
    return g_string_free(normalized->len ? normalized : g_string_append_c(normalized, '.'), FALSE);
}

void *lookup_enclosing_path(GHashTable *table, const char *path, size_t *matched_length)
{
    char directory[2 * PATH_MAX];
    if (g_hash_table_size(table) == 0 || g_strlcpy(directory, path, sizeof directory) >= sizeof directory)
        return NULL;
    for (char *end = directory + strlen(directory); end && end > directory; end = strrchr(directory, '/')) {
        *end = '\0';
        void *value = g_hash_table_lookup(table, directory);
        if (value && matched_length)
            *matched_length = (size_t)(end - directory);
        if (value)
            return value;
    }
    return NULL;
}
