/* help.h: the command tables as text. */
#pragma once

#include "engine/cli/command.h"

#include <stdio.h>

#define HELP_EXIT_STATUS "0 done, 1 a task failed, 2 bad input or usage, 130 interrupted."

/* As in "-s, --set NAME=V1,V2". */
char *help_format_option(const Option *option);
/* Returns the summary of `command` as a sentence, followed by its details. */
char *help_format_description(const Command *command);

void help_print_overview(FILE *out);
void help_print_command(const Command *command, FILE *out);
