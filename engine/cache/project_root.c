#include "engine/cache/project_root.h"

#include "executor/cas/tree.h"

static bool has_entry(const char *directory, const char *name, GFileTest test)
{
    g_autofree char *path = g_build_filename(directory, name, NULL);
    return g_file_test(path, test);
}

char *project_find_root(const char *directory)
{
    g_autofree char *candidate = g_strdup(directory);
    while (!has_entry(candidate, STATE_DIRECTORY, G_FILE_TEST_IS_DIR)) {
        g_autofree char *child = candidate;
        candidate = g_path_get_dirname(child);
        struct stat status, child_status;
        /* In a sticky directory such as /tmp, anyone can leave a state directory. */
        if (g_str_equal(candidate, child) || has_entry(child, ".git", G_FILE_TEST_EXISTS) ||
            stat(candidate, &status) != 0 || stat(child, &child_status) != 0 ||
            status.st_dev != child_status.st_dev ||
            (status.st_mode & (S_ISVTX | S_IWOTH)) == (S_ISVTX | S_IWOTH))
            return g_strdup(directory);
    }
    return g_steal_pointer(&candidate);
}
