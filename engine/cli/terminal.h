/* terminal.h: writes text and JSON to standard output, and removes control characters from text. */
#pragma once

#include <glib.h>
#include <jansson.h>

/* The dependency rule of an untraced task, as `run`, `status` and `why` print it. */
#define UNTRACED_RULE_TEXT "files outside the project count only if the command names them or their directory"

/* Writes `text` to standard output, and truncates it. */
void print_and_clear(GString *text);
/* Writes `document` to standard output as one line, and releases it. */
void print_json_line(json_t *document);
/* Appends `text` to `out`, without escape sequences, or control characters other than newline and tab. */
void append_printable(GString *out, const char *text);
