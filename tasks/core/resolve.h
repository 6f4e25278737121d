/* resolve.h: validates invocations of built-in tasks for the engine, and resolves their settings and outputs.
 */
#pragma once

#include <jansson.h>

/* `invocations` is an array of {"task", "inputs": [KEY...], "settings": {NAME: TEXT}}. Returns {"version",
 * "versions": {TASK: DIGEST}, "uses"}. Each element of "uses" is either {"settings", "outputs": {NAME: FILE},
 * "unused", "volatile", "runs_commands"}, with defaults applied, or {"error", "key"}. "runs_commands" is true
 * if the name of a setting ends in "command". */
json_t *resolve_invocations(const json_t *invocations);
