#include "engine/cache/workflow_names.h"

#include "engine/workflow/workflow.h"
#include "executor/trace/paths.h"

#include <fcntl.h>

typedef enum { FILE_MISSING, FILE_SAME, FILE_OTHER } FileRelation;

static FileRelation compare_files(const Project *project, const char *path, const char *recorded_path)
{
    struct stat status, recorded_status;
    if (g_str_equal(path, recorded_path))
        return FILE_SAME;
    /* A copy that `xpflow init` makes of a shipped workflow continues it. */
    if (strstr(recorded_path, "/share/xpflow/workflows/") ||
        fstatat(project->root_fd, recorded_path, &recorded_status, 0) != 0)
        return FILE_MISSING;
    return fstatat(project->root_fd, path, &status, 0) == 0 && status.st_dev == recorded_status.st_dev &&
                   status.st_ino == recorded_status.st_ino
               ? FILE_SAME
               : FILE_OTHER;
}

static char *format_qualified_name(const char *path)
{
    if (!is_project_relative_path(path)) {
        const char *last_slash = strrchr(path, '/');
        const char *slash = memrchr(path, '/', (size_t)(last_slash - path));
        path = slash ? slash : path;
    }
    g_autofree char *flattened = g_strdelimit(g_strdup(path + strspn(path, "./")), "/", '-');
    return workflow_derive_name(flattened);
}

const char *project_get_workflow_name(const Project *project, const char *file)
{
    g_autofree char *path = normalize_path(project->root, ".", file);
    g_autofree char *base_name = workflow_derive_name(file);
    g_autoptr(GHashTable) used_names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_auto(Query) row = db_query(
        project->db,
        "SELECT workflow, file, folder, max(id) AS last FROM runs GROUP BY workflow ORDER BY last DESC", "");
    while (query_next(&row)) {
        const char *root = query_get_text(&row, 2) ? query_get_text(&row, 2) : project->root;
        g_autofree char *recorded_path = normalize_path(root, ".", query_get_text(&row, 1));
        g_autofree char *recorded_base_name = workflow_derive_name(recorded_path);
        FileRelation relation = compare_files(project, path, recorded_path);
        /* A link with a different base name is a separate workflow. */
        if (relation == FILE_SAME && g_str_equal(recorded_base_name, base_name))
            return g_intern_string(query_get_text(&row, 0));
        if (relation != FILE_MISSING)
            g_hash_table_add(used_names, g_strdup(query_get_text(&row, 0)));
    }
    if (!g_hash_table_contains(used_names, base_name))
        return g_intern_string(base_name);
    g_autofree char *qualified_name = format_qualified_name(path);
    g_autoptr(GString) candidate = g_string_new(qualified_name);
    for (int number = 2; g_hash_table_contains(used_names, candidate->str); number++)
        g_string_printf(candidate, "%s-%d", qualified_name, number);
    return g_intern_string(candidate->str);
}
