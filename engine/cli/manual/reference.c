/* reference.c: the man page, and the reference pages of docs/. */
#include "engine/cli/manual/manual.h"

#include "engine/cli/help.h"
#include "engine/workflow/keys.h"

static void append_roff(GString *out, const char *request, const char *text)
{
    g_autoptr(GString) escaped = g_string_new(text);
    g_string_replace(escaped, "\\", "\\e", 0);
    g_string_replace(escaped, "-", "\\-", 0);
    g_string_replace(escaped, "\n", "\n\\&", 0);
    g_string_append_printf(out, "%s\\&%s\n", request, escaped->str);
}

static void append_roff_item(GString *out, const char *term, const char *text)
{
    append_roff(out, ".TP\n.B ", term);
    append_roff(out, "", text);
}

static char *get_task_summary(const json_t *task)
{
    return g_strndup(json_get_string_field(task, "help"), strcspn(json_get_string_field(task, "help"), "\n"));
}

void manual_write_man_page(const json_t *tasks, GString *out)
{
    g_string_append(
        out,
        ".TH XPFLOW 1 \"\" \"xpflow " XPFLOW_VERSION "\"\n.SH NAME\nxpflow \\- run reproducible experiments\n"
        ".SH SYNOPSIS\n.B xpflow\n.I COMMAND\n.RI [ ARGUMENT ...]\n.SH DESCRIPTION\n"
        "xpflow runs experiments written as task graphs, and reruns only what a change affects.\n"
        "The project is the nearest directory at or above the current one that has a .xpflow/, or else the\n"
        "current one. Results appear in its results/, and state is kept in its .xpflow/.\n"
        ".SH COMMANDS\n");
    for (const Command *const *command = commands; *command; command++) {
        g_autofree char *heading = g_strjoin(" ", "xpflow", (*command)->name, (*command)->usage, NULL);
        g_autofree char *text = help_format_description(*command);
        append_roff(out, ".SS ", heading);
        append_roff(out, "", text);
        g_autoptr(GPtrArray) options = command_list_options(*command);
        for (guint i = 0; i + 1 < options->len; i++) {
            g_autofree char *syntax = help_format_option(options->pdata[i]);
            append_roff_item(out, syntax, ((const Option *)options->pdata[i])->help);
        }
    }
#define KEY_ITEM(name, shape, help) append_roff_item(out, name, help);
    g_string_append(out, ".SH WORKFLOW FILE\nA workflow is YAML, with these keys.\n");
    WORKFLOW_KEYS(KEY_ITEM)
    g_string_append(out, ".SS Keys of a task\n");
    TASK_KEYS(KEY_ITEM)
    g_string_append(
        out, ".SH BUILT\\-IN TASKS\n.B xpflow task NAME\ngives the inputs, outputs and settings of each.\n");
    for (size_t i = 0; i < json_array_size(tasks); i++) {
        g_autofree char *summary = get_task_summary(json_array_get(tasks, i));
        append_roff_item(out, json_get_string_field(json_array_get(tasks, i), "name"), summary);
    }
    g_string_append(out, ".SH EXIT STATUS\n" HELP_EXIT_STATUS "\n"
                         ".SH SEE ALSO\nThe manual in /usr/share/doc/xpflow/.\n");
}

static void append_cell(GString *out, const char *text, bool is_code)
{
    g_autoptr(GString) cell = g_string_new(text);
    g_string_replace(cell, "|", "\\|", 0);
    g_string_replace(cell, "\n", " ", 0);
    g_string_append_printf(out, is_code && cell->len ? "| `%s` " : "| %s ", cell->str);
}

void manual_write_commands_markdown(const json_t *tasks G_GNUC_UNUSED, GString *out)
{
    g_string_append(out,
                    "# The command line\n\n<!-- Made by `./dev docs` from the command tables. -->\n\n"
                    "Commands [find the project](store.md#finding-the-project) from any directory in it.\n"
                    "Progress and messages go to standard error. With "
                    "`--json`, standard\n"
                    "output is one object, also after a failure; for bad input it is `{\"error\": TEXT}`.\n"
                    "Exit status: " HELP_EXIT_STATUS "\n");
    for (const Command *const *command = commands; *command; command++) {
        g_autofree char *text = help_format_description(*command);
        g_string_append_printf(out, "\n## %s\n\n    xpflow %s%s%s\n\n%s\n", (*command)->name,
                               (*command)->name, *(*command)->usage ? " " : "", (*command)->usage, text);
        g_autoptr(GPtrArray) options = command_list_options(*command);
        for (guint i = 0; i + 1 < options->len; i++) {
            g_autofree char *syntax = help_format_option(options->pdata[i]);
            append_cell(g_string_append(out, i ? "" : "\n| Option | Meaning |\n|---|---|\n"), syntax, true);
            append_cell(out, ((const Option *)options->pdata[i])->help, false);
            g_string_append(out, "|\n");
        }
    }
}

static void append_row(GString *out, const char *kind, const json_t *row)
{
    g_autoptr(GString) help = g_string_new(json_get_string_field(row, "help"));
    const json_t *choices = json_object_get(row, "choices");
    for (size_t i = 0; i < json_array_size(choices); i++)
        g_string_append_printf(help, "%s`%s`", i ? ", " : ": ",
                               json_get_string_field(json_array_get(choices, i), "name"));
    if (json_is_true(json_object_get(row, "gathered")) || json_is_true(json_object_get(row, "list")))
        g_string_append(help, " (one or more)");
    bool is_required = json_is_true(json_object_get(row, "required"));
    append_cell(out, kind, false);
    append_cell(out, json_get_string_field(row, "name"), true);
    append_cell(out, is_required ? "required" : json_get_string_field(row, "default"), !is_required);
    append_cell(out, help->str, false);
    g_string_append(out, "|\n");
}

void manual_write_tasks_markdown(const json_t *tasks, GString *out)
{
    static const char *const groups[][2] = {
        {"inputs", "input"}, {"outputs", "output"}, {"settings", "setting"}};
    g_string_append(
        out,
        "# Built-in tasks\n\n<!-- Made by `./dev docs` from the task tables. -->\n\n"
        "Use one in a workflow with `builtin: NAME`, or by itself as `xpflow task NAME KEY=VALUE... -o "
        "DIR`.\n"
        "Tasks exchange CSV with a header and your own ids, so your own program can replace any of them.\n"
        "A choice, such as a model, brings further settings, which `xpflow task NAME` lists.\n");
    for (size_t i = 0; i < json_array_size(tasks); i++) {
        const json_t *task = json_array_get(tasks, i);
        g_string_append_printf(out, "\n## %s\n\n%c%s\n\n| | Name | Default | Meaning |\n|---|---|---|---|\n",
                               json_get_string_field(task, "name"),
                               g_ascii_toupper(json_get_string_field(task, "help")[0]),
                               json_get_string_field(task, "help") + 1);
        for (size_t group = 0; group < G_N_ELEMENTS(groups); group++)
            for (size_t k = 0; k < json_array_size(json_object_get(task, groups[group][0])); k++)
                append_row(out, groups[group][1], json_array_get(json_object_get(task, groups[group][0]), k));
    }
}
