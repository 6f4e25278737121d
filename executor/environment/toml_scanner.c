#include "executor/environment/toml_scanner.h"

#include <string.h>

static bool is_quote(char byte)
{
    return byte == '"' || byte == '\'';
}

static size_t get_delimiter_length(const char *quote)
{
    return quote[1] == quote[0] && quote[2] == quote[0] ? 3 : 1;
}

/* Returns the closing delimiter of the string that starts at `quote`, or the end of the text. */
static const char *find_string_end(const char *quote)
{
    size_t length = get_delimiter_length(quote);
    const char *next = quote + length;
    while (*next && strncmp(next, quote, length) != 0)
        next += *quote == '"' && *next == '\\' && next[1] ? 2 : 1;
    return next;
}

static const char *skip_string(const char *quote)
{
    const char *end = find_string_end(quote);
    return *end ? end + get_delimiter_length(quote) : end;
}

/* Reads up to `terminator` or a line break, where those are outside strings and brackets. */
static char *read_until(TomlScanner *scanner, char terminator)
{
    GString *text = g_string_new(NULL);
    const char *next = scanner->next;
    for (ptrdiff_t depth = 0; *next && (depth > 0 || (*next != terminator && *next != '\n'));) {
        const char *end =
            is_quote(*next) ? skip_string(next) : next + (*next == '#' ? strcspn(next, "\n") : 1);
        depth += (*next == '[' || *next == '{') - (*next == ']' || *next == '}');
        if (*next != '#')
            g_string_append_len(text, next, end - next);
        next = end;
    }
    scanner->next = next + (*next != '\0');
    return g_strstrip(g_string_free(text, FALSE));
}

/* Removes the brackets, quotes and spaces of a key or a header, in place. */
static char *normalize_key(char *key)
{
    char *end = key;
    for (const char *next = key; (*end = *next); next++)
        end += !strchr("[]\"' \t", *next);
    return key;
}

bool toml_scanner_next(TomlScanner *scanner)
{
    g_clear_pointer(&scanner->key, g_free);
    g_clear_pointer(&scanner->value, g_free);
    while (g_ascii_isspace(*scanner->next) || *scanner->next == '#')
        scanner->next += *scanner->next == '#' ? strcspn(scanner->next, "\n") : 1;
    scanner->start = scanner->next;
    if (*scanner->start == '[') {
        g_free(scanner->table);
        scanner->table = normalize_key(read_until(scanner, '\n'));
    } else if (*scanner->start) {
        g_autofree char *key = normalize_key(read_until(scanner, '='));
        scanner->key = scanner->table ? g_strconcat(scanner->table, ".", key, NULL) : g_strdup(key);
        scanner->value = read_until(scanner, '\n');
    }
    return *scanner->start;
}

void toml_scanner_clear(TomlScanner *scanner)
{
    g_clear_pointer(&scanner->table, g_free);
    g_clear_pointer(&scanner->key, g_free);
    g_clear_pointer(&scanner->value, g_free);
}

char *toml_read_next_string(const char **cursor)
{
    const char *quote = strpbrk(*cursor, "\"'");
    if (!quote)
        return NULL;
    GString *text = g_string_new(NULL);
    for (const char *next = quote + get_delimiter_length(quote), *end = find_string_end(quote); next < end;
         next++) {
        next += *quote == '"' && next[0] == '\\' && (next[1] == '\\' || next[1] == '"');
        g_string_append_c(text, *next);
    }
    *cursor = skip_string(quote);
    return g_string_free(text, FALSE);
}

char *toml_find_string(const char *value, const char *key)
{
    size_t length = strlen(key);
    for (const char *next = value; *next; next = is_quote(*next) ? skip_string(next) : next + 1) {
        if (next == value || !strchr("{, \t", next[-1]) || strncmp(next, key, length) != 0)
            continue;
        const char *rest = next + length + strspn(next + length, " \t");
        if (*rest == '=' && is_quote(rest[1 + strspn(rest + 1, " \t")]))
            return toml_read_next_string(&rest);
    }
    return NULL;
}
