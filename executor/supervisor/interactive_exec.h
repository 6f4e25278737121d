/* interactive_exec.h: starts the command of `xpflow debug` inside a container. */
#pragma once

/* `arguments` are the working directory, the program and its arguments. The variables to add come as
 * NUL-terminated strings on SUPERVISOR_SOCKET, so that no secret is on a command line. Returns only on
 * failure. */
int exec_interactive_command(char **arguments);
