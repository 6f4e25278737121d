/* simple_command.h: commands of literal words and redirections need no shell, also in pipelines and && lists,
 * and start in a fraction of the time without one. */
#pragma once

#include "support/error.h"

typedef struct {
    GPtrArray *arguments, *redirections; /* see protocol.h */
    char *code;                          /* as it was written */
    char connector;                      /* TOKEN_PIPE, TOKEN_AND or, for the last command, TOKEN_END */
} SimpleCommand;

/* Returns an array of SimpleCommand, or NULL if `code` needs a shell. */
GArray *simple_command_parse_list(const char *code, const char *root);
