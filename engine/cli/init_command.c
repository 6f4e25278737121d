#include "engine/cache/state_directory.h"
#include "engine/cli/project_loader.h"
#include "support/files.h"
#include "support/install_path.h"
#include "support/suggest.h"

#include <stdio.h>
#include <unistd.h>

static bool report_unknown_workflow(const char *directory, const char *name, GError **err)
{
    g_autoptr(GPtrArray) files = files_list_directory(directory);
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; files && i < files->len; i++)
        if (g_str_has_suffix(files->pdata[i], ".yaml"))
            g_ptr_array_add(names, workflow_derive_name(files->pdata[i]));
    g_autofree char *suggestion = suggest_name_from_array(name, names);
    return fail(err, "no workflow called '%s' comes with xpflow%s", name, suggestion);
}

static int init_project(const Arguments *arguments, GError **err)
{
    const char *requested_name = arguments_get_operands(arguments)[0];
    g_autofree char *name = workflow_derive_name(requested_name ? requested_name : "starter");
    g_autofree char *directory = resolve_install_path("share/xpflow/workflows");
    g_autofree char *source = g_strconcat(directory, "/", name, ".yaml", NULL);
    g_autofree char *target = g_strconcat(requested_name ? name : "workflow", ".yaml", NULL);
    g_autofree char *text = files_read(source, NULL, NULL);
    if (!text)
        return report_unknown_workflow(directory, name, err);
    if (access(target, F_OK) == 0)
        return fail(err, "%s already exists, and was not modified", target);
    /* With a state directory of its own, this is a project even inside another. */
    if (!files_write(target, text, strlen(text), err) || !state_directory_create(".", err))
        return EXIT_TASK_FAILED;
    fprintf(stderr, "Wrote %s. Read it, and then: xpflow run %s\n", target, target);
    return 0;
}

const Command command_init = {
    .name = "init",
    .usage = "[NAME]",
    .summary = "write a workflow to start from",
    .details = "Writes a small example, workflow.yaml, or with NAME a copy of a complete experiment, such as "
               "hybrid.",
    .max_operands = 1,
    .run = init_project,
};
