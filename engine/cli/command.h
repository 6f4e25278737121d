/* command.h: what a subcommand declares. Parsing, help, the manual and completions all read these tables. */
#pragma once

#include "support/error.h"

typedef struct Option Option;
struct Option {
    const char *name;
    char letter;
    const char *value; /* the metavariable in the help; NULL for a flag */
    const char *help;
    const Option *include; /* if set, the row expands to all the rows of this table */
};

#define OPTION_JSON \
    { \
        .name = "json", .help = "print one JSON object on standard output" \
    }

typedef struct Arguments Arguments;

typedef struct {
    const char *name;
    const char *usage;   /* the operands */
    const char *summary; /* one line */
    const char *details; /* or NULL */
    const Option *options;
    const char *option_hint;        /* printed after an unknown option; or NULL */
    int min_operands, max_operands; /* `max_operands` is -1 for no limit */
    bool passes_through;            /* everything after its name is an operand */
    /* Returns the exit status. If it sets `err`, that is printed, and decides the status. */
    int (*run)(const Arguments *arguments, GError **err);
} Command;

/* NULL-terminated. */
extern const Command *const commands[];

Arguments *arguments_parse(const Command *command, char **argv, GError **err);
void arguments_free(Arguments *arguments);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Arguments, arguments_free)

/* Both return NULL-terminated arrays. */
const char *const *arguments_get_operands(const Arguments *arguments);
const char *const *arguments_get_values(const Arguments *arguments, const char *option);
bool arguments_has_option(const Arguments *arguments, const char *option);
const char *arguments_get_string(const Arguments *arguments, const char *option); /* the last, or NULL */
/* `*value` is unchanged if the option is absent. */
bool arguments_get_int(const Arguments *arguments, const char *option, int min_value, int max_value,
                       int *value, GError **err);
/* Returns the `options` that are present, as arguments for another command. */
GStrv arguments_to_argv(const Arguments *arguments, const Option *options);

/* The command's Options, with each `include` replaced by its rows, and --help at the end. */
GPtrArray *command_list_options(const Command *command);
