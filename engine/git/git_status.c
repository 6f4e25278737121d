#include "engine/git/git_status.h"

#include "executor/cas/tree.h"
#include "executor/trace/paths.h"
#include "support/files.h"

char *strip_url_credentials(const char *url)
{
    const char *scheme_end = strstr(url, "://"), *authority = scheme_end ? scheme_end + 3 : url;
    const char *at_sign = g_strrstr_len(authority, (gssize)strcspn(authority, "/"), "@");
    const char *host = at_sign ? at_sign + 1 : authority;
    return g_strdup_printf("%.*s%.*s", (int)(authority - url), url,
                           (int)strcspn(host, scheme_end ? "?#" : ""), host);
}

static bool is_generated_path(const char *prefix, const char *path)
{
    return strstr(path, "__pycache__/") ||
           (g_str_has_prefix(path, prefix) && is_path_within(path + strlen(prefix), RESULTS_DIRECTORY));
}

static void add_changes(GitStatus *status, GHashTable *changed_paths)
{
    guint count = 0;
    g_autofree gpointer *paths = g_hash_table_get_keys_as_array(changed_paths, &count);
    qsort(paths, count, sizeof *paths, compare_strings);
    for (guint i = 0; i < count; i++) {
        if (is_generated_path(status->prefix, paths[i]))
            continue;
        status->is_dirty = true;
        if (g_hash_table_lookup(changed_paths, paths[i]))
            entries_append(status->deleted_files,
                           &(Entry){ENTRY_DEFAULT, {.kind = CONTENT_MISSING}, paths[i]});
    }
}

void read_git_status(const char *project_root, GitStatus *status)
{
    *status = (GitStatus){0};
    g_autofree char *root = repository_find_root(project_root);
    if (!root)
        return;
    const char *relative = project_root + strlen(root);
    relative += *relative == '/';
    status->repository = repository_new(root);
    status->prefix = g_strconcat(relative, *relative ? "/" : "", NULL);
    status->deleted_files = g_byte_array_new();
    g_auto(WorkTreeStatus) work_tree = {0};
    g_autoptr(GError) error = NULL;
    if (!repository_read_status(status->repository, NULL, &work_tree, &error)) {
        status->error = g_strdup(error->message);
        status->is_dirty = true;
        return;
    }
    status->commit = g_steal_pointer(&work_tree.commit);
    status->branch = g_steal_pointer(&work_tree.branch);
    status->remote = work_tree.remote_url ? strip_url_credentials(work_tree.remote_url) : NULL;
    add_changes(status, work_tree.changed_paths);
}

void clear_git_status(GitStatus *status)
{
    g_free(status->commit);
    g_free(status->branch);
    g_free(status->remote);
    g_free(status->prefix);
    g_free(status->error);
    g_clear_pointer(&status->deleted_files, g_byte_array_unref);
    repository_free(status->repository);
    *status = (GitStatus){0};
}

char *get_work_tree_path(const char *prefix, const char *path)
{
    if (!prefix || path[0] == '/')
        return NULL;
    size_t length = strlen(prefix);
    for (; g_str_has_prefix(path, "../"); path += strlen("../")) {
        if (length == 0)
            return NULL;
        for (length--; length > 0 && prefix[length - 1] != '/';)
            length--;
    }
    return g_strdup_printf("%.*s%s", (int)length, prefix, path);
}

bool is_git_metadata_path(const char *path)
{
    return is_path_within(path, ".git") || strstr(path, "/.git/") || g_str_has_suffix(path, "/.git");
}
