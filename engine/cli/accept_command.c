#include "engine/accept/accept.h"
#include "engine/cli/output_format.h"

static const Option options[] = {
    {.include = sweep_options},
    {.name = "note", .letter = 'm', .value = "TEXT", .help = "record this reason in the history"},
    {.name = "previous",
     .help = "accept the last successful result, not the outputs of a later failed attempt"},
    {.name = "outdated",
     .help = "accept only outdated results, and skip the instances that failed or never ran"},
    OPTION_ALL,
    OPTION_JSON,
    {0},
};

static void format_accepted_instance(TextOutput *output, json_t *accepted)
{
    output_printf(output, "Accepted %s as run %" G_GINT64_FORMAT " left it; %s\n",
                  json_get_string_field(accepted, "instance"), json_get_integer_field(accepted, "made_in"),
                  json_get_string_field(accepted, "reason"));
    if (json_get_boolean_field(accepted, "coarse"))
        output_printf(
            output, "  The attempt was not traced, so the result is valid until any project file changes.\n");
}

static void format_accept_summary(TextOutput *output, json_t *document)
{
    json_t *accepted = json_object_get(document, "accepted");
    output_append_list(output, NULL, accepted, format_accepted_instance);
    if (json_array_size(accepted) == 0)
        output_printf(output, "Nothing to accept: the selected instances are up to date.\n");
}

static int accept_tasks(const Arguments *arguments, GError **err)
{
    g_auto(LoadedWorkflow) loaded = {0};
    g_autoptr(Project) project = loaded_workflow_read(&loaded, arguments, err)
                                     ? open_workflow_project(&loaded, PROJECT_WRITE, err)
                                     : NULL;
    AcceptOptions accept_options = {.request = loaded.request,
                                    .note = arguments_get_string(arguments, "note"),
                                    .prefers_previous = arguments_has_option(arguments, "previous"),
                                    .skips_failures = arguments_has_option(arguments, "outdated"),
                                    .on_notice = print_notice};
    return !project ||
           !print_json_or_text(arguments, accept_instances(project, loaded.graph, &accept_options, err),
                               format_accept_summary);
}

const Command command_accept = {
    .name = "accept",
    .usage = "FILE TASK[/k=v,k=v]...",
    .summary = "mark a failed or outdated task as good, without running it",
    .details =
        "A failed instance keeps its partial outputs, and an outdated one its last result. The history "
        "records this.\n"
        "The instance runs again when its inputs or sources next change, or with `run --force`.",
    .options = options,
    .min_operands = 2,
    .max_operands = -1,
    .run = accept_tasks,
};
