/* run_command.h: the part of `xpflow run` that other commands use. */
#pragma once

#include "engine/cli/project_loader.h"

/* Runs what the instances of `selector` need, but not those themselves. Returns the exit status. */
int run_upstream_instances(const Arguments *arguments, LoadedWorkflow *loaded, const char *selector,
                           GError **err);
