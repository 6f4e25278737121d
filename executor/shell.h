/* shell.h: how an action's command is given to its interpreter. */
#pragma once

#include "support/error.h"

#define DEFAULT_SHELL "bash"

typedef enum {
    SHELL_KIND_BASH,
    SHELL_KIND_POSIX, /* sh, dash, ksh, zsh and the like */
    SHELL_KIND_PYTHON,
    SHELL_KIND_OTHER,
} ShellKind;

/* `shell` is a program and its options, separated by spaces. */
ShellKind shell_get_kind(const char *shell);

/* True if `command` is a simple command, or an && list of them, with no expansion. Its meaning then depends
 * neither on which POSIX shell runs it nor on errexit and pipefail. */
bool shell_is_command_portable(const char *command);

/* The code for the interpreter: `command` with the options that make any failure end it. Line numbers are
 * unchanged. */
char *shell_build_script(ShellKind kind, const char *command);
