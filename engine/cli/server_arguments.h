/* server_arguments.h: the options and output that `worker` and `cache-server` share. */
#pragma once

#include "engine/cli/command.h"
#include "executor/remote/server_options.h"

/* The TLS options, and --json. */
extern const Option server_options[];

/* Reads those and --listen. */
bool read_server_options(const Arguments *arguments, ServerOptions *server, GError **err);
/* Sets `*token` from the file that `option` names, or else from `variable`, or else to NULL. The variable is
 * zeroed in memory, because /proc would expose it. */
bool read_and_erase_token(const Arguments *arguments, const char *option, const char *variable, char **token,
                          GError **err);
/* Prints a line of JSON if --json was given. */
bool print_server_address(const Arguments *arguments, const ServerAddress *address, GError **err);
