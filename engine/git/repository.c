#include "engine/git/backend.h"
#include "support/files.h"

#include <string.h>
#include <unistd.h>

static const GitBackend *const backends[] = {&git_cli_backend, &libgit2_backend};

enum { BACKEND_COUNT = G_N_ELEMENTS(backends) };

/* A damaged or unreadable repository counts, since its ignore rules apply; an empty .git directory does not.
 */
static bool has_git_marker(const char *directory)
{
    g_autofree char *marker = g_strconcat(directory, "/.git", NULL);
    if (access(marker, F_OK) != 0)
        return false;
    g_autoptr(GPtrArray) names = files_list_directory(marker);
    return !names || names->len > 0;
}

char *repository_find_root(const char *directory)
{
    g_autofree char *ancestor = g_strdup(directory);
    for (char *end = ancestor + strlen(ancestor); end; end = strrchr(ancestor, '/')) {
        *end = '\0';
        if (has_git_marker(ancestor))
            return g_strdup(*ancestor ? ancestor : "/");
    }
    return NULL;
}

Repository *repository_new(const char *root)
{
    Repository *repository = g_new0(Repository, 1);
    repository->root = g_strdup(root);
    return repository;
}

void repository_free(Repository *repository)
{
    if (!repository)
        return;
    for (size_t i = 0; i < BACKEND_COUNT; i++)
        backends[i]->close(repository);
    g_clear_pointer(&repository->index, g_hash_table_unref);
    g_free(repository->root);
    g_free(repository);
}

const char *repository_get_root(const Repository *repository)
{
    return repository->root;
}

static GHashTable *create_path_table(GDestroyNotify free_value)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_value);
}

bool repository_read_status(Repository *repository, const char *path, WorkTreeStatus *status, GError **err)
{
    g_autoptr(GString) causes = g_string_new(NULL);
    for (size_t i = 0; i < BACKEND_COUNT; i++) {
        g_autoptr(GError) error = NULL;
        *status = (WorkTreeStatus){.changed_paths = create_path_table(NULL)};
        if (backends[i]->read_status(repository, path, status, &error))
            return true;
        work_tree_status_clear(status);
        g_string_append_printf(causes, "%s%s", i ? "; " : "", error->message);
    }
    return fail_with_code(err, ERROR_SYSTEM, "%s", causes->str);
}

void work_tree_status_clear(WorkTreeStatus *status)
{
    g_free(status->commit);
    g_free(status->branch);
    g_free(status->remote_url);
    g_clear_pointer(&status->changed_paths, g_hash_table_unref);
    *status = (WorkTreeStatus){0};
}

/* NULL if no backend can read it. */
static GHashTable *load_index(Repository *repository)
{
    for (size_t i = 0; i < BACKEND_COUNT && !repository->index && !repository->is_index_unreadable; i++) {
        g_autoptr(GHashTable) index = create_path_table(NULL);
        if (backends[i]->list_index(repository, index))
            repository->index = g_steal_pointer(&index);
    }
    repository->is_index_unreadable = !repository->index;
    return repository->index;
}

IgnoreStatus repository_get_ignore_status(Repository *repository, const char *path)
{
    if (repository->are_ignore_rules_unreadable)
        return IGNORE_UNKNOWN;
    IgnoreStatus status = IGNORE_UNKNOWN;
    for (size_t i = 0; i < BACKEND_COUNT && status == IGNORE_UNKNOWN; i++)
        status = backends[i]->match_ignore_rules(repository, path);
    repository->are_ignore_rules_unreadable = status == IGNORE_UNKNOWN;
    GHashTable *index = status == IGNORE_YES ? load_index(repository) : NULL;
    return index && g_hash_table_contains(index, path) ? IGNORE_NO : status;
}

bool repository_is_sparse_path(Repository *repository, const char *path)
{
    GHashTable *index = load_index(repository);
    if (!index || !g_hash_table_lookup(index, path))
        return false;
    /* Users also set skip-worktree by hand, on files that are present. */
    g_autofree char *absolute = g_build_filename(repository->root, path, NULL);
    return access(absolute, F_OK) != 0;
}

GHashTable *repository_list_commit(Repository *repository, const char *commit)
{
    for (size_t i = 0; i < BACKEND_COUNT; i++) {
        g_autoptr(GHashTable) entries = create_path_table(g_free);
        if (backends[i]->list_commit(repository, commit, entries))
            return g_steal_pointer(&entries);
    }
    return NULL;
}

GBytes *repository_read_blob(Repository *repository, const char *object_id)
{
    GBytes *blob = NULL;
    for (size_t i = 0; i < BACKEND_COUNT && !blob; i++)
        blob = backends[i]->read_blob(repository, object_id);
    return blob;
}
