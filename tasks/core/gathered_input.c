#include "tasks/core/gathered_input.h"

#include "support/csv.h"

#include <string.h>

/* NAME.missing.csv is beside NAME.index.csv, and has a column for each param. */
static bool read_missing_instances(GatheredInput *gathered, const char *index_path, GError **err)
{
    if (!g_str_has_suffix(index_path, ".index.csv"))
        return true;
    g_autofree char *path =
        g_strdup_printf("%.*smissing.csv", (int)(strlen(index_path) - strlen("index.csv")), index_path);
    if (!g_file_test(path, G_FILE_TEST_EXISTS))
        return true;
    g_autoptr(GPtrArray) rows = csv_read_file(path, err);
    if (!rows || rows->len < 2)
        return rows;
    char **header = rows->pdata[0];
    gathered->missing_count = rows->len - 1;
    gathered->missing_values = g_new(char **, gathered->missing_count);
    for (size_t i = 0; i < gathered->missing_count; i++) {
        gathered->missing_values[i] = g_new0(char *, gathered->param_count + 1);
        for (size_t param = 0; param < gathered->param_count; param++) {
            size_t column = 0;
            while (header[column] && !g_str_equal(header[column], gathered->params[param]))
                column++;
            gathered->missing_values[i][param] =
                g_strdup(header[column] ? ((char **)rows->pdata[i + 1])[column] : "");
        }
    }
    return true;
}

GatheredInput *gathered_input_read_index(const char *path, GError **err)
{
    g_autoptr(GPtrArray) rows = csv_read_file(path, err);
    if (!rows)
        return NULL;
    size_t column_count = rows->len ? g_strv_length(rows->pdata[0]) : 0;
    if (column_count == 0 || !g_str_equal(((char **)rows->pdata[0])[column_count - 1], "path")) {
        error_set(err, ERROR_INPUT, "%s:1: the last column of an index must be 'path'", path);
        return NULL;
    }
    GatheredInput *gathered = g_new0(GatheredInput, 1);
    gathered->count = rows->len - 1;
    gathered->param_count = column_count - 1;
    gathered->paths = g_new0(char *, rows->len);
    gathered->values = g_new0(char **, rows->len);
    gathered->params = g_steal_pointer(&rows->pdata[0]);
    g_clear_pointer(&gathered->params[column_count - 1], g_free);
    for (size_t i = 0; i < gathered->count; i++) {
        gathered->values[i] = g_steal_pointer(&rows->pdata[i + 1]);
        gathered->paths[i] = g_steal_pointer(&gathered->values[i][column_count - 1]);
    }
    if (!read_missing_instances(gathered, path, err))
        g_clear_pointer(&gathered, gathered_input_free);
    return gathered;
}

/* Returns, for each component of paths[0], whether any path differs there. Sets `*depth` to the component
 * count; deeper components always differ. */
static bool *find_differing_components(char **paths, guint *depth)
{
    g_auto(GStrv) first = g_strsplit(paths[0], "/", -1);
    *depth = g_strv_length(first);
    bool *differs = g_new0(bool, *depth + 1); /* indexed by 1-based distance from the last component */
    for (char **path = paths; *path; path++) {
        g_auto(GStrv) other = g_strsplit(*path, "/", -1);
        guint other_depth = g_strv_length(other);
        for (guint distance = 1; distance <= *depth; distance++)
            differs[distance] |= distance > other_depth ||
                                 !g_str_equal(first[*depth - distance], other[other_depth - distance]);
    }
    return differs;
}

/* Names each file by its differing path components: the file name for a/svd.csv and a/ease.csv, the directory
 * for svd/scores.csv and ease/scores.csv. */
static void derive_names_from_paths(const GatheredInput *gathered)
{
    guint first_depth = 0;
    g_autofree bool *differs = find_differing_components(gathered->paths, &first_depth);
    for (size_t i = 0; i < gathered->count; i++) {
        g_auto(GStrv) components = g_strsplit(gathered->paths[i], "/", -1);
        GString *name = g_string_new(NULL);
        for (guint depth = g_strv_length(components), distance = depth; distance > 0; distance--)
            if (distance > first_depth || differs[distance])
                g_string_append_printf(name, "%s%s", name->len ? "/" : "", components[depth - distance]);
        if (g_str_has_suffix(name->str, ".csv"))
            g_string_truncate(name, name->len - strlen(".csv"));
        gathered->values[i][0] = g_string_free(name, FALSE);
    }
}

GatheredInput *gathered_input_parse_list(const char *list)
{
    GatheredInput *gathered = g_new0(GatheredInput, 1);
    bool is_single_path = list && g_file_test(list, G_FILE_TEST_EXISTS);
    gathered->paths = g_strsplit(list ? list : "", ",", is_single_path ? 1 : -1);
    gathered->count = g_strv_length(gathered->paths);
    gathered->param_count = gathered->count > 1;
    gathered->params = g_strsplit(gathered->param_count ? "name" : "", ",", -1);
    gathered->values = g_new0(char **, gathered->count + 1);
    for (size_t i = 0; i < gathered->count; i++)
        gathered->values[i] = g_new0(char *, 2);
    if (gathered->param_count)
        derive_names_from_paths(gathered);
    return gathered;
}

void gathered_input_free(GatheredInput *gathered)
{
    for (size_t i = 0; i < gathered->count; i++)
        g_strfreev(gathered->values[i]);
    g_free(gathered->values);
    for (size_t i = 0; i < gathered->missing_count; i++)
        g_strfreev(gathered->missing_values[i]);
    g_free(gathered->missing_values);
    g_strfreev(gathered->paths);
    g_strfreev(gathered->params);
    g_free(gathered);
}
