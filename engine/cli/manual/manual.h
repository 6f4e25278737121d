/* manual.h: documents that are generated from the same tables as the help. Each function appends one. */
#pragma once

#include "support/error.h"
#include "support/json_read.h"

#include <string.h>

/* `tasks` is the array that `xpflow task --json` prints. */
typedef void ManualWriter(const json_t *tasks, GString *out);

ManualWriter manual_write_man_page;
ManualWriter manual_write_commands_markdown;
ManualWriter manual_write_tasks_markdown;
ManualWriter manual_write_bash_completion;
ManualWriter manual_write_zsh_completion;
ManualWriter manual_write_fish_completion;
ManualWriter manual_write_workflow_schema;

/* Adds `settings`, and the settings of all their choices, to the object `settings_by_name`. */
void manual_collect_settings(const json_t *settings, json_t *settings_by_name);
