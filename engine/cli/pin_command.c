#include "engine/cli/output_format.h"
#include "engine/maintenance/pins.h"

static const Option options[] = {
    {.name = "remove", .letter = 'd', .value = "NAME", .help = "remove this pin"},
    OPTION_JSON,
    {0},
};

static void format_pins(TextOutput *output, json_t *document)
{
    size_t index = 0;
    json_t *pins = json_object_get(document, "pins"), *pin = NULL;
    json_array_foreach(pins, index, pin)
        output_printf(output, "%s: %s%srun %" G_GINT64_FORMAT " of %s\n", json_get_string_field(pin, "name"),
                      json_get_string_field(pin, "instance") ? json_get_string_field(pin, "instance") : "",
                      json_get_string_field(pin, "instance") ? ", from " : "",
                      json_get_integer_field(pin, "run"), json_get_string_field(pin, "workflow"));
    if (json_array_size(pins) == 0)
        output_printf(output, "Nothing is pinned.\n");
}

static int run_pin(const Arguments *arguments, GError **err)
{
    const char *const *operands = arguments_get_operands(arguments), *const *removals = arguments_get_values(
                                                                         arguments, "remove");
    g_autoptr(Project) project = open_project(*operands || *removals ? PROJECT_WRITE : PROJECT_READ, err);
    bool succeeded = project;
    for (; succeeded && *removals; removals++)
        succeeded = pins_remove(project, *removals, err);
    succeeded = succeeded && (!*operands || pins_add(project, operands[0], resolve_user_path(operands[0]),
                                                     operands[1], err));
    return !succeeded || !print_json_or_text(arguments, pins_list(project, err), format_pins);
}

const Command command_pin = {
    .name = "pin",
    .usage = "[RUN|PATH [NAME]]",
    .summary = "protect a run or a result from gc, or list the pins",
    .details = "A pinned run keeps all of its results and sources, and its NAME is valid wherever a "
               "RUN is.",
    .options = options,
    .max_operands = 2,
    .run = run_pin,
};
