/* agent_export.h: exports trained agents as a JSON file, which another profile can import. */
#pragma once

#include "tasks/filtering/profile/agent_state.h"

bool agent_export_write(const AgentState *agent_state, const char *path, GError **err);
/* Appends to `examples` one example per agent in the JSON `text`. */
bool agent_export_read(const char *path, const char *text, json_t *examples, GError **err);
