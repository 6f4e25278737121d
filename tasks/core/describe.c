#include "tasks/core/describe.h"

#include "tasks/core/registry.h"

#include <math.h>
#include <string.h>

enum { HELP_COLUMN = 32, HELP_WIDTH = 100 };

static void append_row(GString *out, int indent, const char *term, const char *help)
{
    int column = indent + (int)strlen(term);
    g_string_append_printf(out, "%*s%s", indent, "", term);
    g_auto(GStrv) words = g_strsplit_set(help ? help : "", " \n", -1);
    for (char **word = words; *word; word++) {
        int length = (int)strlen(*word);
        if (column + 1 + length > HELP_WIDTH) {
            g_string_append_c(out, '\n');
            column = 0;
        }
        int padding = MAX(word == words && column ? 2 : 1, HELP_COLUMN - column);
        g_string_append_printf(out, "%*s%s", padding, "", *word);
        column += padding + length;
    }
    g_string_append_c(out, '\n');
}

void describe_all_tasks(GString *out)
{
    g_string_append(out, "Built-in tasks:\n");
    for (const TaskType *const *type = task_types; *type; type++) {
        int summary_length = (int)strcspn((*type)->help, "\n");
        g_string_append_printf(out, "  %-17s %.*s\n", (*type)->name, summary_length, (*type)->help);
    }
    g_string_append(out,
                    "\n`xpflow task NAME` describes one; `xpflow task NAME KEY=VALUE... -o DIR` runs it.\n");
}

static void describe_params(const ParamSpec *params, int indent, GString *out)
{
    g_autoptr(GPtrArray) rows = g_ptr_array_new();
    params_flatten(params, rows);
    for (guint i = 0; i < rows->len; i++) {
        const ParamSpec *spec = rows->pdata[i];
        g_autofree char *term = g_strjoin("=", spec->name, spec->default_value, NULL);
        g_autoptr(GString) help = g_string_new(spec->help);
        for (const char *const *choice = spec->choices; choice && *choice; choice++)
            g_string_append_printf(help, "%s%s", choice == spec->choices ? ": " : ", ", *choice);
        if (spec->is_list)
            g_string_append(help, " (a list)");
        if (!spec->default_value && !spec->is_optional)
            g_string_append(help, " (required)");
        append_row(out, indent, term, help->str);
        for (const Variant *const *variant = spec->variants; variant && *variant; variant++) {
            append_row(out, indent + 2, (*variant)->name, (*variant)->help);
            describe_params((*variant)->params, indent + 4, out);
        }
    }
}

void describe_task(const TaskType *type, GString *out)
{
    g_string_append_printf(out, "%s: %s\n", type->name, type->help);
    for (const InputSpec *input = type->inputs; input && input->name; input++) {
        g_autofree char *help = g_strconcat(input->help, input->is_gathered ? " (one or more files)" : "",
                                            input->is_optional ? " (optional)" : "", NULL);
        g_string_append(out, input == type->inputs ? "\nInputs:\n" : "");
        append_row(out, 2, input->name, help);
    }
    g_string_append(out, "\nOutputs:\n");
    for (const OutputSpec *output = type->outputs; output->name; output++)
        append_row(out, 2, output->name, output->help);
    if (type->params) {
        g_string_append(out, "\nSettings, with their defaults:\n");
        describe_params(type->params, 2, out);
    }
}

static json_t *params_to_json(const ParamSpec *params)
{
    static const char *const type_names[] = {"text", "integer", "number", "boolean", "choice"};
    json_t *list = json_array();
    g_autoptr(GPtrArray) rows = g_ptr_array_new();
    params_flatten(params, rows);
    for (guint i = 0; i < rows->len; i++) {
        const ParamSpec *spec = rows->pdata[i];
        json_t *choices = spec->type == PARAM_CHOICE ? json_array() : NULL;
        for (const char *const *choice = spec->choices; choice && *choice; choice++)
            json_array_append_new(choices, json_pack("{s:s}", "name", *choice));
        for (const Variant *const *variant = spec->variants; variant && *variant; variant++)
            json_array_append_new(choices, json_pack("{s:s, s:s?, s:o}", "name", (*variant)->name, "help",
                                                     (*variant)->help, "settings",
                                                     params_to_json((*variant)->params)));
        bool is_bounded = spec->min != 0 || spec->max != 0;
        json_array_append_new(list, json_pack("{s:s, s:s, s:s?, s:b, s:b, s:o*, s:o*, s:o*, s:s?}", "name",
                                              spec->name, "type", type_names[spec->type], "default",
                                              spec->default_value, "required",
                                              !spec->default_value && !spec->is_optional, "list",
                                              spec->is_list, "min", is_bounded ? json_real(spec->min) : NULL,
                                              "max", is_bounded ? json_real(spec->max) : NULL, "choices",
                                              choices, "help", spec->help));
    }
    return list;
}

json_t *describe_task_json(const TaskType *type)
{
    json_t *inputs = json_array(), *outputs = json_array();
    for (const InputSpec *input = type->inputs; input && input->name; input++)
        json_array_append_new(inputs, json_pack("{s:s, s:b, s:b, s:s?}", "name", input->name, "required",
                                                !input->is_optional, "gathered", input->is_gathered, "help",
                                                input->help));
    for (const OutputSpec *output = type->outputs; output->name; output++)
        json_array_append_new(outputs, json_pack("{s:s, s:s?}", "name", output->name, "help", output->help));
    return json_pack("{s:s, s:s, s:o, s:o, s:o}", "name", type->name, "help", type->help, "inputs", inputs,
                     "outputs", outputs, "settings", params_to_json(type->params));
}
