/* toml_scanner.h: splits TOML into statements, to find a few values in files that their tool has validated.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct {
    const char *next;
    char *table;       /* the last header, without brackets; NULL before the first */
    char *key;         /* TABLE.KEY; NULL if the statement is a header */
    char *value;       /* as written, without comments */
    const char *start; /* of the statement, which ends at `next` */
} TomlScanner;

/* Start with `g_auto(TomlScanner) scanner = {text}`. False at the end. */
bool toml_scanner_next(TomlScanner *scanner);
void toml_scanner_clear(TomlScanner *scanner);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(TomlScanner, toml_scanner_clear)

/* Returns the next string in the value at `*cursor`, and advances past it. NULL if there is none. */
char *toml_read_next_string(const char **cursor);
/* The string that `key` has in the first inline table of `value` that contains it, or NULL. */
char *toml_find_string(const char *value, const char *key);
