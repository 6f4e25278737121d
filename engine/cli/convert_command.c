#include "engine/cli/project_loader.h"
#include "engine/workflow/conversion.h"
#include "engine/workflow/workflow_reader.h"
#include "support/files.h"

#include <stdio.h>
#include <unistd.h>

static const Option options[] = {
    {.name = "output",
     .letter = 'o',
     .value = "FILE",
     .help = "write the workflow to this new file (default: standard output)"},
    {0},
};

static int run_convert(const Arguments *arguments, GError **err)
{
    const char *file = resolve_user_path(arguments_get_operands(arguments)[0]);
    const char *output = arguments_has_option(arguments, "output")
                             ? resolve_user_path(arguments_get_string(arguments, "output"))
                             : NULL;
    g_autofree char *text = workflow_read_text(file, NULL, err);
    g_autoptr(GString) notes = g_string_new(NULL);
    g_autofree char *yaml = text ? convert_to_workflow(file, text, notes, err) : NULL;
    if (!yaml)
        return EXIT_BAD_INPUT;
    if (output && access(output, F_OK) == 0)
        return fail(err, "%s already exists; remove it, or name another file with -o", output);
    fputs(notes->str, stderr);
    if (!output)
        fputs(yaml, stdout);
    return !output || files_write(output, yaml, strlen(yaml), err) ? 0 : EXIT_TASK_FAILED;
}

const Command command_convert = {
    .name = "convert",
    .usage = "CONFIG",
    .summary = "turn a RecSysExp config.json into a workflow",
    .details = "Each module and parameter that has no counterpart is named. `run` also takes the "
               "configuration directly.",
    .options = options,
    .min_operands = 1,
    .max_operands = 1,
    .run = run_convert,
};
