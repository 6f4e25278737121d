#include "engine/git/ignore_checker.h"

#include "executor/trace/paths.h"

#include <stdlib.h>
#include <string.h>

struct IgnoreChecker {
    char *project_root;
    GHashTable *repositories;              /* by root */
    GHashTable *repositories_by_directory; /* borrowed; NULL outside git */
    GHashTable *ignored_targets;           /* the real paths of the ignored symlinks that were added */
};

IgnoreChecker *ignore_checker_new(const char *project_root)
{
    IgnoreChecker *checker = g_new(IgnoreChecker, 1);
    *checker = (IgnoreChecker){
        g_strdup(project_root),
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)repository_free),
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        g_hash_table_new_full(g_str_hash, g_str_equal, free, NULL)};
    return checker;
}

void ignore_checker_free(IgnoreChecker *checker)
{
    g_hash_table_unref(checker->repositories_by_directory);
    g_hash_table_unref(checker->repositories);
    g_hash_table_unref(checker->ignored_targets);
    g_free(checker->project_root);
    g_free(checker);
}

static Repository *find_repository(IgnoreChecker *checker, const char *directory)
{
    Repository *repository = NULL;
    if (g_hash_table_lookup_extended(checker->repositories_by_directory, directory, NULL,
                                     (gpointer *)&repository))
        return repository;
    g_autofree char *root = repository_find_root(directory);
    if (root && !(repository = g_hash_table_lookup(checker->repositories, root)))
        g_hash_table_insert(checker->repositories, g_strdup(root), repository = repository_new(root));
    g_hash_table_insert(checker->repositories_by_directory, g_strdup(directory), repository);
    return repository;
}

/* `path` is absolute, and none of its parents is a symlink. */
static IgnoreStatus check_resolved_path(IgnoreChecker *checker, const char *path)
{
    g_autofree char *directory = g_path_get_dirname(path);
    Repository *repository = find_repository(checker, directory);
    if (!repository)
        return IGNORE_NO;
    const char *root = repository_get_root(repository), *relative = path + strlen(root);
    IgnoreStatus status = repository_get_ignore_status(repository, relative + (*relative == '/'));
    const Repository *project_repository = find_repository(checker, checker->project_root);
    bool is_nested = project_repository && project_repository != repository &&
                     is_path_within(root, repository_get_root(project_repository));
    return status == IGNORE_NO && is_nested ? check_resolved_path(checker, root) : status;
}

/* Cuts the absolute `path` after its first component that is a symlink. False if there is none. */
static bool truncate_at_symlink(char *path, size_t resolved_length)
{
    for (char *end = path + resolved_length; *end;) {
        end = strchrnul(end + 1, '/');
        char separator = *end;
        *end = '\0';
        if (g_file_test(path, G_FILE_TEST_IS_SYMLINK))
            return true;
        *end = separator;
    }
    return false;
}

IgnoreStatus ignore_checker_get_status(IgnoreChecker *checker, const char *path)
{
    g_autofree char *absolute = g_canonicalize_filename(path, checker->project_root);
    if (lookup_enclosing_path(checker->ignored_targets, absolute, NULL))
        return IGNORE_YES;
    g_autofree char *truncated_path = g_strdup(absolute);
    bool has_symlink = truncate_at_symlink(
        truncated_path,
        is_path_within(truncated_path, checker->project_root) ? strlen(checker->project_root) : 0);
    IgnoreStatus status = check_resolved_path(checker, truncated_path);
    g_autofree char *target = status == IGNORE_NO && has_symlink ? realpath(absolute, NULL) : NULL;
    return target ? check_resolved_path(checker, target) : status;
}

void ignore_checker_add_symlink(IgnoreChecker *checker, const char *path)
{
    g_autofree char *absolute = g_canonicalize_filename(path, checker->project_root);
    char *target = check_resolved_path(checker, absolute) == IGNORE_YES ? realpath(absolute, NULL) : NULL;
    /* A symlink to the project root, as in a build directory, must not mark all project files as ignored. */
    if (target && !is_path_within(checker->project_root, target))
        g_hash_table_add(checker->ignored_targets, target);
    else
        free(target);
}
