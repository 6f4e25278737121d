#include "engine/cli/project_loader.h"

#include "engine/cache/project_opener.h"
#include "engine/cache/workflow_names.h"
#include "engine/workflow/overrides.h"
#include "engine/workflow/workflow_reader.h"
#include "support/files.h"
#include "support/install_path.h"
#include "support/suggest.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

const Option sweep_options[] = {
    {.name = "set",
     .letter = 's',
     .value = "NAME=V1,V2",
     .help = "override the values of a param, or with NAME.FIELD of one field (\\, is a comma)"},
    {.name = "params", .value = "FILE", .help = "override params from a YAML or JSON file; may be repeated"},
    {.name = "recipe", .value = "ID", .help = "only this recipe; may be repeated"},
    {0},
};

const char *resolve_workflow_name(const Project *project, const char *file)
{
    return project_get_workflow_name(project, resolve_user_path(file));
}

static bool report_missing_workflow(const char *file, GError **err)
{
    g_autoptr(GPtrArray) files = files_list_directory(resolve_user_path("."));
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (guint i = 0; files && i < files->len; i++)
        if (is_workflow_name(files->pdata[i]))
            g_ptr_array_add(names, files->pdata[i]);
    g_autofree char *suggestion = suggest_name_from_array(file, names);
    return fail(err, "there is no workflow %s%s", file,
                *suggestion ? suggestion : "; `xpflow init` writes one to start from");
}

static bool is_file(const char *path)
{
    return access(path, F_OK) == 0 ? !g_file_test(path, G_FILE_TEST_IS_DIR) : errno != ENOENT;
}

char *locate_workflow(const char *file, GError **err)
{
    g_autofree char *yaml_file = g_strconcat(file, is_workflow_name(file) ? "" : ".yaml", NULL);
    const char *path = resolve_user_path(is_file(resolve_user_path(file)) ? file : yaml_file);
    if (is_file(path))
        return g_strdup(path);
    if (is_file(yaml_file)) {
        error_set(err, ERROR_INPUT, "there is no workflow %s in this directory; did you mean %s/%s?", file,
                  get_project_root(), yaml_file);
        return NULL;
    }
    const char *name =
        g_str_has_prefix(yaml_file, "workflows/") ? yaml_file + strlen("workflows/") : yaml_file;
    g_autofree char *relative = g_strconcat("share/xpflow/workflows/", name, NULL);
    g_autofree char *installed_path = resolve_install_path(relative);
    if (strchr(name, '/') || !is_file(installed_path)) {
        report_missing_workflow(file, err);
        return NULL;
    }
    fprintf(stderr, "There is no %s here, so this is the one that comes with xpflow.\n", yaml_file);
    return g_steal_pointer(&installed_path);
}

/* An override can leave only excluded combinations, and the run would then succeed without those tasks. */
static void warn_about_excluded_tasks(const Graph *graph)
{
    const Workflow *workflow = graph->workflow;
    g_autoptr(GString) names = g_string_new(NULL);
    for (uint32_t i = 0; i < workflow->task_count; i++)
        if (graph->task_instances[i].count == 0)
            g_string_append_printf(names, "%s%s", names->len ? ", " : "", workflow->tasks[i].label);
    if (names->len)
        fprintf(stderr, "note: with these values, `exclude` leaves nothing to run of %s\n", names->str);
}

/* Params files come first, so that --set replaces their values. */
static GStrv collect_overrides(const Arguments *arguments)
{
    g_autoptr(GStrvBuilder) overrides = g_strv_builder_new();
    for (const char *const *file = arguments_get_values(arguments, "params"); *file; file++) {
        g_autofree char *item = g_strdup_printf("%c%s", OVERRIDE_FILE_PREFIX, resolve_user_path(*file));
        g_strv_builder_add(overrides, item);
    }
    g_auto(GStrv) assignments = resolve_user_overrides(arguments_get_values(arguments, "set"));
    g_strv_builder_addv(overrides, (const char **)assignments);
    return g_strv_builder_end(overrides);
}

bool loaded_workflow_read(LoadedWorkflow *loaded, const Arguments *arguments, GError **err)
{
    const char *const *operands = arguments_get_operands(arguments);
    loaded->overrides = collect_overrides(arguments);
    loaded->request = (RunRequest){(const char *const *)loaded->overrides,
                                   arguments_get_values(arguments, "recipe"), operands + 1, NULL};
    g_autofree char *file = locate_workflow(operands[0], err);
    loaded->workflow = file ? workflow_read(file, loaded->request.sets, err) : NULL;
    if (loaded->workflow && loaded->workflow->conversion_notes)
        fputs(loaded->workflow->conversion_notes, stderr);
    if (loaded->workflow)
        loaded->graph = graph_expand(loaded->workflow, loaded->request.recipes, loaded->request.targets, err);
    if (loaded->graph)
        warn_about_excluded_tasks(loaded->graph);
    return loaded->graph;
}

void loaded_workflow_clear(LoadedWorkflow *loaded)
{
    g_clear_pointer(&loaded->graph, graph_free);
    g_clear_pointer(&loaded->workflow, workflow_free);
    g_clear_pointer(&loaded->overrides, g_strfreev);
}

void print_lock_wait_message(const char *lock_owner)
{
    fprintf(stderr, "Waiting for %s to finish with this project.\n", lock_owner);
}

Project *open_project(ProjectAccess access, GError **err)
{
    return project_open(get_project_root(), access, print_lock_wait_message, err);
}

Project *open_workflow_project(LoadedWorkflow *loaded, ProjectAccess access, GError **err)
{
    if (access == PROJECT_WRITE)
        return project_open_for_workflow(get_project_root(), loaded->workflow->file, &loaded->workflow->name,
                                         print_lock_wait_message, err);
    Project *project = open_project(access, err);
    if (project)
        loaded->workflow->name = project_get_workflow_name(project, loaded->workflow->file);
    return project;
}
