/* shell_quoting.h: inserts a value anywhere in a command so that it stays text. */
#pragma once

#include "support/error.h"
#include "support/shell_scanner.h"

/* Appends `value` so that the shell reads exactly that text. */
bool shell_append_value(GString *command, const QuotingContext *context, const char *value, GError **err);
