/* user_command.h: a user's shell code as a function from text to text. */
#pragma once

#include "support/error.h"

/* Runs `command` in the current directory with `input` as stdin, and returns the stripped, non-blank lines of
 * its stdout. It inherits stderr. A nonzero exit status is an error. */
GPtrArray *user_command_capture_lines(const char *command, const char *input, size_t size, GError **err);
