#include "engine/cli/command.h"
#include "support/install_path.h"

#include <unistd.h>

static int run_builtin(const Arguments *arguments, GError **err)
{
    g_autofree char *executable = resolve_install_path("bin/xpflow-task");
    g_autoptr(GPtrArray) argv = g_ptr_array_new();
    g_ptr_array_add(argv, executable);
    for (const char *const *operand = arguments_get_operands(arguments); *operand; operand++)
        g_ptr_array_add(argv, (gpointer)*operand);
    g_ptr_array_add(argv, NULL);
    execv(executable, (char **)argv->pdata);
    return fail_errno(err, "cannot start %s", executable);
}

const Command command_task = {
    .name = "task",
    .usage = "[NAME [KEY=VALUE...] -o DIR]",
    .summary = "list the built-in tasks, describe one, or run one by itself",
    .details = "Inputs and settings are both KEY=VALUE, and a list is comma separated. --json describes them "
               "as JSON.",
    .max_operands = -1,
    .passes_through = true,
    .run = run_builtin,
};
