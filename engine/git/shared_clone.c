/* `git clone --shared` is not used: it does not share the objects of a shallow repository, needs a further
 * safe.directory entry for one of another owner, and sets the original as the remote to push to. */
#include "engine/git/shared_clone.h"

#include "engine/git/git_process.h"
#include "support/files.h"

#include <string.h>

enum { SHA256_ID_LENGTH = 64 };

char *find_common_git_directory(const char *root)
{
    g_autofree char *path = run_git_and_read_line(root, GIT_ARGUMENTS("rev-parse", "--git-common-dir"), NULL);
    return g_canonicalize_filename(path ? path : ".git", root);
}

static bool run_git_checked(const char *directory, const char *const *arguments, GBytes *input, GError **err)
{
    g_autoptr(GBytes) output = run_git(directory, arguments, input, err);
    return output;
}

static bool write_git_file(const char *directory, const char *name, const char *contents, GError **err)
{
    g_autofree char *path = g_build_filename(directory, ".git", name, NULL);
    return files_write(path, contents, strlen(contents), err);
}

static bool share_objects(const char *directory, const char *source, GError **err)
{
    static const char *const copied_files[] = {"shallow", "info/exclude", "info/attributes"};
    g_autofree char *git_directory = find_common_git_directory(source);
    for (size_t i = 0; i < G_N_ELEMENTS(copied_files); i++) {
        g_autofree char *path = g_build_filename(git_directory, copied_files[i], NULL);
        g_autofree char *contents = files_read(path, NULL, NULL);
        if (contents && !write_git_file(directory, copied_files[i], contents, err))
            return false;
    }
    g_autofree char *alternates = g_strconcat(git_directory, "/objects\n", NULL);
    return write_git_file(directory, "objects/info/alternates", alternates, err);
}

/* Tags are copied for `git describe`. */
static bool create_refs(const char *directory, const SharedClone *clone, GError **err)
{
    g_autoptr(GBytes) tags = run_git(
        clone->source, GIT_ARGUMENTS("for-each-ref", "--format=update %(refname) %(objectname)", "refs/tags"),
        NULL, err);
    if (!tags || !run_git_checked(directory, GIT_ARGUMENTS("update-ref", "--stdin"), tags, err))
        return false;
    if (!clone->branch)
        return run_git_checked(directory, GIT_ARGUMENTS("update-ref", "--no-deref", "HEAD", clone->commit),
                               NULL, err);
    g_autofree char *branch_ref = g_strconcat("refs/heads/", clone->branch, NULL);
    return run_git_checked(directory, GIT_ARGUMENTS("update-ref", branch_ref, clone->commit), NULL, err) &&
           run_git_checked(directory, GIT_ARGUMENTS("symbolic-ref", "HEAD", branch_ref), NULL, err);
}

static bool create_index(const char *directory, const SharedClone *clone, GError **err)
{
    return run_git_checked(directory, GIT_ARGUMENTS("read-tree", "HEAD"), NULL, err) &&
           run_git_checked(directory, GIT_ARGUMENTS("update-index", "--skip-worktree", "-z", "--stdin"),
                           clone->sparse_paths, err);
}

/* Without these settings, files in LFS or with CRLF line ends would show as modified. */
static bool copy_filter_config(const char *directory, const char *source, GError **err)
{
    g_autoptr(GBytes) config = run_git(
        source,
        GIT_ARGUMENTS("config", "--local", "-z", "--get-regexp", "^filter\\.|^core\\.(autocrlf|eol)$"), NULL,
        NULL);
    for (const char *record = NULL; (record = get_next_record(config, record));) {
        g_auto(GStrv) setting = g_strsplit(record, "\n", 2);
        if (!run_git_checked(directory, GIT_ARGUMENTS("config", setting[0], setting[1] ? setting[1] : "true"),
                             NULL, err))
            return false;
    }
    return true;
}

void refresh_git_index(const char *directory)
{
    run_git_checked(directory, GIT_ARGUMENTS("update-index", "-q", "--refresh"), NULL, NULL);
}

bool create_shared_clone(const char *directory, const SharedClone *clone, GError **err)
{
    const char *format =
        strlen(clone->commit) == SHA256_ID_LENGTH ? "--object-format=sha256" : "--object-format=sha1";
    return run_git_checked(directory, GIT_ARGUMENTS("init", "--quiet", "--template=", format), NULL, err) &&
           share_objects(directory, clone->source, err) &&
           copy_filter_config(directory, clone->source, err) && create_refs(directory, clone, err) &&
           create_index(directory, clone, err) &&
           (!clone->remote ||
            run_git_checked(directory, GIT_ARGUMENTS("config", "remote.origin.url", clone->remote), NULL,
                            err));
}
