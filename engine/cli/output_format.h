/* output_format.h: prints the results of the provenance and store commands, as JSON or as text. */
#pragma once

#include "engine/cli/project_loader.h"
#include "engine/history/sql_json.h"

/* The number of list items that are printed without --all. */
enum { MAX_LISTED_ITEMS = 20 };

typedef struct {
    GString *text;
    bool is_unabridged;
} TextOutput;

typedef void TextFormatter(TextOutput *output, json_t *document);

/* Prints and frees the document. False if it is NULL. */
bool print_json_or_text(const Arguments *arguments, json_t *document, TextFormatter *formatter);

void output_printf(TextOutput *output, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* Appends the first `items` under `heading`, which may be NULL; nothing if `items` is empty. */
void output_append_list(TextOutput *output, const char *heading, json_t *items, TextFormatter *formatter);
/* A line for each of the document's "notes". */
void output_append_notes(TextOutput *output, const json_t *document);

/* As in "3f2a9c1 on main, with uncommitted changes". */
void output_append_git_state(TextOutput *output, const json_t *run);
void output_append_timestamp(TextOutput *output, double seconds);
/* As in "1 run" and "2 runs". */
void output_append_count(TextOutput *output, int64_t count, const char *noun);
/* Appends `values`, comma-separated and truncated without --all. */
void output_append_values(TextOutput *output, json_t *values);

/* A notice callback that writes to standard error. */
void print_notice(void *unused, const char *text);

#define OPTION_ALL \
    { \
        .name = "all", .letter = 'a', .help = "do not shorten long lists" \
    }

/* For output_append_list(): "NAME BEFORE -> AFTER". */
void format_package_change(TextOutput *output, json_t *change);
