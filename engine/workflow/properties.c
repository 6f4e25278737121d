#include "engine/workflow/properties.h"

#include "engine/git/git_status.h"

#include <unistd.h>

/* The project's root is the current directory. */
static char *read_commit(void)
{
    g_autofree char *directory = getcwd(NULL, 0);
    GitStatus status = {0};
    if (directory)
        read_git_status(directory, &status);
    char *commit = g_strdup(status.commit ? status.commit : "none");
    clear_git_status(&status);
    return commit;
}

char *workflow_get_property(const Workflow *workflow, const Scope *scope, const char *name)
{
    if (g_str_equal(name, "dir"))
        return g_strdup(scope->directory);
    if (g_str_equal(name, "name"))
        return g_strdup(workflow->name);
    if (g_str_equal(name, "commit"))
        return read_commit();
    if (!g_str_equal(name, "digest"))
        return NULL;
    Digest digest = compute_digest(workflow->text, workflow->size);
    return g_strdup(digest_format_hex(&digest).text);
}
