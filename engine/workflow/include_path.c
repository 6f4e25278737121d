#include "engine/workflow/include_path.h"

#include "executor/trace/paths.h"
#include "support/install_path.h"

/* The project's root is the current directory. */
static char *normalize_project_path(const char *path)
{
    g_autofree char *root = g_get_current_dir();
    return normalize_path(root, ".", path);
}

void include_path_assign(Workflow *workflow, Scope *scope, const char *path)
{
    g_autofree char *file = normalize_project_path(path), *directory = g_path_get_dirname(file);
    g_autofree char *real_path = realpath(file, NULL);
    scope->file = arena_strdup(&workflow->arena, file);
    scope->real_path = arena_strdup(&workflow->arena, real_path ? real_path : file);
    scope->directory = arena_strdup(&workflow->arena, directory);
}

/* A reproduction has the root file at the top of the project if that file was outside it, and needs no
 * installed workflow of the same version. So files in those two directories are recorded relative to them. */
static const char *get_source_name(const Workflow *workflow, const char *path,
                                   const char *installed_directory)
{
    const char *root_directory = ((const Scope *)workflow->scopes->pdata[0])->directory;
    for (const char *const *base = (const char *[]){installed_directory, root_directory, NULL}; *base; base++)
        if (**base == '/' && is_path_within(path, *base) && path[strlen(*base)] == '/')
            return path + strlen(*base) + 1;
    return path;
}

char *include_path_resolve(Workflow *workflow, Scope *scope, const Node *node, GError **err)
{
    const char *text = NULL;
    if (!node_read_text(node, "workflow", &text, err))
        return NULL;
    g_autoptr(GString) name = g_string_new(text);
    g_string_replace(name, "{workflow.dir}/", "./", 1);
    g_autofree char *installed_path = resolve_install_path("share/xpflow/workflows");
    g_autofree char *installed_directory = normalize_project_path(installed_path);
    const char *directories[] = {scope->parent->directory, ".", installed_directory};
    for (size_t i = 0; *text && i < 2 * G_N_ELEMENTS(directories); i++) {
        g_autofree char *joined = g_strconcat(*text == '/' ? "" : directories[i / 2], *text == '/' ? "" : "/",
                                              name->str, i % 2 ? ".yaml" : "", NULL);
        g_autofree char *path = normalize_project_path(joined);
        /* So that hybrid.yaml can include the installed `hybrid`. */
        if (i % 2 && i / 2 < 2 && g_str_equal(path, scope->parent->file))
            continue;
        const char *source_name = get_source_name(workflow, path, installed_directory);
        if (source_files_contains(workflow->source_files, source_name, path)) {
            include_path_assign(workflow, scope, path);
            return g_strdup(source_name);
        }
    }
    error_set_at(
        err, node->position,
        "there is no workflow '%s' beside this file, in the project, or among those that come with xpflow",
        text);
    return NULL;
}
