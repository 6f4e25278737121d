#include "engine/cli/help.h"

void help_print_overview(FILE *out)
{
    fputs("xpflow runs experiments written as task graphs, and reruns only what a change affects.\n\n"
          "usage: xpflow COMMAND [ARGUMENT...]\n\n",
          out);
    for (const Command *const *command = commands; *command; command++)
        fprintf(out, "  %-12s %s\n", (*command)->name, (*command)->summary);
    fputs("\nTo begin: xpflow init && xpflow run workflow.yaml\n"
          "`xpflow COMMAND --help` says more about each.\n"
          "The project is the nearest directory at or above this one with a .xpflow/, or else this one.\n"
          "Exit status: " HELP_EXIT_STATUS "\n",
          out);
}

char *help_format_option(const Option *option)
{
    return g_strconcat(option->letter ? (char[]){'-', option->letter, ',', ' ', '\0'} : "", "--",
                       option->name, option->value ? " " : NULL, option->value, NULL);
}

char *help_format_description(const Command *command)
{
    return g_strdup_printf("%c%s.%s%s", g_ascii_toupper(command->summary[0]), command->summary + 1,
                           command->details ? "\n" : "", command->details ? command->details : "");
}

void help_print_command(const Command *command, FILE *out)
{
    g_autofree char *text = help_format_description(command);
    fprintf(out, "usage: xpflow %s%s%s [OPTION...]\n\n%s\n\n", command->name, *command->usage ? " " : "",
            command->usage, text);
    g_autoptr(GPtrArray) options = command_list_options(command);
    for (guint i = 0; i < options->len; i++) {
        const Option *option = options->pdata[i];
        g_autofree char *syntax = help_format_option(option);
        fprintf(out, option->letter ? "  %-24s %s\n" : "      %-20s %s\n", syntax, option->help);
    }
}
