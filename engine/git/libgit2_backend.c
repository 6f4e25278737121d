/* Reads a repository with libgit2, as on a compute node or in a container that has no git program. */
#include "engine/git/backend.h"

#include <git2.h>
#include <string.h>

static bool set_library_error(GError **err)
{
    const git_error *error = git_error_last();
    return fail_with_code(err, ERROR_SYSTEM, "libgit2: %s", error ? error->message : "unknown error");
}

static git_repository *open_handle(Repository *repository, GError **err)
{
    if (repository->library_handle)
        return repository->library_handle;
    git_libgit2_init();
    if (git_repository_open_ext(&repository->library_handle, repository->root, GIT_REPOSITORY_OPEN_NO_SEARCH,
                                NULL) == 0)
        return repository->library_handle;
    set_library_error(err);
    git_libgit2_shutdown();
    return repository->library_handle = NULL;
}

static void close_handle(Repository *repository)
{
    if (!repository->library_handle)
        return;
    git_repository_free(repository->library_handle);
    git_libgit2_shutdown();
}

static char *read_remote_url(git_repository *handle, const char *branch_ref)
{
    git_buf name = {0}, url = {0};
    bool has_upstream = branch_ref && git_branch_upstream_remote(&name, handle, branch_ref) == 0;
    g_autofree char *key = g_strconcat("remote.", has_upstream ? name.ptr : "origin", ".url", NULL);
    git_config *config = NULL;
    bool has_url =
        git_repository_config(&config, handle) == 0 && git_config_get_string_buf(&url, config, key) == 0;
    char *remote_url = has_url ? g_strdup(url.ptr) : NULL;
    git_config_free(config);
    git_buf_dispose(&url);
    git_buf_dispose(&name);
    return remote_url;
}

static void read_head(git_repository *handle, WorkTreeStatus *status)
{
    git_oid commit;
    if (git_reference_name_to_id(&commit, handle, "HEAD") == 0)
        status->commit = g_strdup(git_oid_tostr_s(&commit));
    git_reference *head = NULL;
    const char *target =
        git_reference_lookup(&head, handle, "HEAD") == 0 ? git_reference_symbolic_target(head) : NULL;
    if (target && g_str_has_prefix(target, "refs/heads/"))
        status->branch = g_strdup(target + strlen("refs/heads/"));
    status->remote_url = read_remote_url(handle, target);
    git_reference_free(head);
}

typedef struct {
    Repository *repository;
    GHashTable *changed_paths;
} StatusContext;

static int add_changed_path(const char *path, unsigned flags, void *user)
{
    const StatusContext *context = user;
    /* libgit2 reports the files that a sparse checkout excludes as deleted. */
    if (flags == GIT_STATUS_WT_DELETED && repository_is_sparse_path(context->repository, path))
        return 0;
    bool is_deleted =
        (flags & (GIT_STATUS_WT_DELETED | GIT_STATUS_INDEX_DELETED)) && !(flags & GIT_STATUS_WT_NEW);
    g_hash_table_insert(context->changed_paths, g_strdup(path), GINT_TO_POINTER(is_deleted));
    return 0;
}

static bool read_status(Repository *repository, const char *path, WorkTreeStatus *status, GError **err)
{
    git_repository *handle = open_handle(repository, err);
    if (!handle)
        return false;
    git_status_options options;
    git_status_options_init(&options, GIT_STATUS_OPTIONS_VERSION);
    options.flags = path ? GIT_STATUS_OPT_DISABLE_PATHSPEC_MATCH : GIT_STATUS_OPT_INCLUDE_UNTRACKED;
    options.pathspec = (git_strarray){(char **)&path, path ? 1 : 0};
    if (!path)
        read_head(handle, status);
    return git_status_foreach_ext(handle, &options, add_changed_path,
                                  &(StatusContext){repository, status->changed_paths}) == 0 ||
           set_library_error(err);
}

static bool list_index(Repository *repository, GHashTable *paths)
{
    git_repository *handle = open_handle(repository, NULL);
    git_index *index = NULL;
    if (!handle || git_repository_index(&index, handle) != 0)
        return false;
    for (size_t i = 0; i < git_index_entrycount(index); i++) {
        const git_index_entry *entry = git_index_get_byindex(index, i);
        bool is_skipped = entry->flags_extended & GIT_INDEX_ENTRY_SKIP_WORKTREE;
        g_hash_table_insert(paths, g_strdup(entry->path), GINT_TO_POINTER(is_skipped));
    }
    git_index_free(index);
    return true;
}

static IgnoreStatus match_ignore_rules(Repository *repository, const char *path)
{
    git_repository *handle = open_handle(repository, NULL);
    int is_ignored = 0;
    if (!handle || git_ignore_path_is_ignored(&is_ignored, handle, path) != 0)
        return IGNORE_UNKNOWN;
    return is_ignored ? IGNORE_YES : IGNORE_NO;
}

static int add_tree_entry(const char *parent, const git_tree_entry *source, void *entries)
{
    if (git_tree_entry_type(source) == GIT_OBJECT_TREE)
        return 0;
    GitTreeEntry entry = {.mode = git_tree_entry_filemode(source)};
    git_oid_tostr(entry.object_id, sizeof entry.object_id, git_tree_entry_id(source));
    g_hash_table_insert(entries, g_strconcat(parent, git_tree_entry_name(source), NULL),
                        g_memdup2(&entry, sizeof entry));
    return 0;
}

static bool list_commit(Repository *repository, const char *commit_id, GHashTable *entries)
{
    git_repository *handle = open_handle(repository, NULL);
    git_oid id;
    git_commit *commit = NULL;
    git_tree *tree = NULL;
    bool is_listed = handle && git_oid_fromstrp(&id, commit_id) == 0 &&
                     git_commit_lookup(&commit, handle, &id) == 0 && git_commit_tree(&tree, commit) == 0 &&
                     git_tree_walk(tree, GIT_TREEWALK_PRE, add_tree_entry, entries) == 0;
    git_tree_free(tree);
    git_commit_free(commit);
    return is_listed;
}

static GBytes *read_blob(Repository *repository, const char *object_id)
{
    git_repository *handle = open_handle(repository, NULL);
    git_oid id;
    git_blob *blob = NULL;
    if (!handle || git_oid_fromstrp(&id, object_id) != 0 || git_blob_lookup(&blob, handle, &id) != 0)
        return NULL;
    GBytes *bytes = g_bytes_new(git_blob_rawcontent(blob), git_blob_rawsize(blob));
    git_blob_free(blob);
    return bytes;
}

const GitBackend libgit2_backend = {read_status, list_index, match_ignore_rules,
                                    list_commit, read_blob,  close_handle};
