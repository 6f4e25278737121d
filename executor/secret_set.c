#include "executor/secret_set.h"

#include "support/files.h"
#include "support/json_writer.h"

#include <fcntl.h>
#include <unistd.h>

#define MASK "***"

enum {
    MIN_LINE_LENGTH = 4,
    MIN_WORD_LENGTH = 4,
    MIN_LENGTH_IN_RECORDS = 8,
    READ_SIZE = 1 << 18,
    PARTIAL_MATCH = -1
};

struct SecretSet {
    GPtrArray *patterns; /* GStrings */
    size_t max_length;
    uint8_t prefixes[(1 << 16) / 8]; /* a bit for each pair of bytes that can start a match */
};

static unsigned get_prefix_index(char first, char second)
{
    return (unsigned)(uint8_t)first << 8 | (uint8_t)second;
}

static void add_pattern(SecretSet *set, const char *pattern)
{
    if (!*pattern)
        return;
    g_ptr_array_add(set->patterns, g_string_new(pattern));
    set->max_length = MAX(set->max_length, strlen(pattern));
    for (int second = 0; second <= UINT8_MAX; second++) {
        unsigned index = get_prefix_index(pattern[0], (char)second);
        if (!pattern[1] || pattern[1] == (char)second)
            set->prefixes[index / 8] |= 1U << (index % 8);
    }
}

/* `value` with `escape` before each of its `special` bytes, if it has any. */
static void add_escaped_pattern(SecretSet *set, const char *value, const char *special, const char *escape)
{
    if (!strpbrk(value, special))
        return;
    g_autoptr(GString) escaped = g_string_new(NULL);
    for (; *value; value++)
        g_string_append_c(g_string_append(escaped, strchr(special, *value) ? escape : ""), *value);
    add_pattern(set, escaped->str);
}

static void add_quoted_patterns(SecretSet *set, const char *value)
{
    add_pattern(set, value);
    add_escaped_pattern(set, value, "\"\\", "\\");   /* JSON, and YAML's double quotes */
    add_escaped_pattern(set, value, "'", "'");       /* YAML's single quotes */
    add_escaped_pattern(set, value, "\"\\$`", "\\"); /* the shell's double quotes */
    add_escaped_pattern(set, value, "'", "'\\'");    /* the shell's single quotes */
}

/* Masking the "{" or "]," of a JSON credential would match nearly every log and source file. */
static bool is_distinctive_line(const char *line)
{
    return strlen(line) >= MIN_LINE_LENGTH && line[strspn(line, "{}[](),;:-=\"' \t")] != '\0';
}

static void add_value(SecretSet *set, const char *value)
{
    g_autofree char *stripped = g_strstrip(g_strdup(value));
    add_quoted_patterns(set, stripped);
    if (!strpbrk(stripped, "\r\n"))
        return;
    g_auto(GStrv) lines = g_strsplit_set(stripped, "\r\n", -1);
    for (char **line = lines; *line; line++)
        if (is_distinctive_line(g_strstrip(*line)))
            add_quoted_patterns(set, *line);
}

static void free_pattern(gpointer pattern)
{
    g_string_free(pattern, TRUE);
}

SecretSet *secret_set_new(KeyValueList secrets)
{
    if (secrets.count == 0)
        return NULL;
    g_autoptr(SecretSet) set = g_new0(SecretSet, 1);
    set->patterns = g_ptr_array_new_with_free_func(free_pattern);
    for (size_t i = 0; i < secrets.count; i++)
        add_value(set, secrets.items[i].value);
    return set->patterns->len ? g_steal_pointer(&set) : NULL;
}

void secret_set_free(SecretSet *set)
{
    if (set)
        g_ptr_array_unref(set->patterns);
    g_free(set);
}

static inline bool can_start_match(const SecretSet *set, const char *data, size_t size)
{
    if (size < 2)
        return true;
    unsigned index = get_prefix_index(data[0], data[1]);
    return set->prefixes[index / 8] & (1U << (index % 8));
}

/* The length of the longest pattern at the start of `data`, 0 if there is none, or PARTIAL_MATCH. */
static ssize_t match_patterns(const SecretSet *set, const char *data, size_t size, bool is_final)
{
    size_t max_length = 0;
    for (guint i = 0; i < set->patterns->len; i++) {
        const GString *pattern = set->patterns->pdata[i];
        if (memcmp(data, pattern->str, MIN(pattern->len, size)) != 0)
            continue;
        if (pattern->len <= size)
            max_length = MAX(max_length, pattern->len);
        else if (!is_final)
            return PARTIAL_MATCH;
    }
    return (ssize_t)max_length;
}

static bool contains_match(const SecretSet *set, const char *data, size_t size)
{
    for (size_t i = 0; i < size; i++)
        if (can_start_match(set, data + i, size - i) && match_patterns(set, data + i, size - i, true) > 0)
            return true;
    return false;
}

bool secret_set_matches_bytes(const SecretSet *set, GBytes *bytes)
{
    return set && contains_match(set, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
}

bool secret_set_matches_file(const SecretSet *set, const char *path)
{
    g_auto(Fd) fd = set ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    if (fd < 0)
        return false;
    g_autofree char *buffer = g_malloc(set->max_length + READ_SIZE);
    size_t overlap = 0;
    for (ssize_t read_size; (read_size = TEMP_FAILURE_RETRY(read(fd, buffer + overlap, READ_SIZE))) > 0;) {
        size_t size = overlap + (size_t)read_size;
        if (contains_match(set, buffer, size))
            return true;
        overlap = MIN(size, set->max_length);
        memmove(buffer, buffer + size - overlap, overlap);
    }
    return false;
}

typedef enum { MATCH_ALL, MATCH_LONG, MATCH_LONG_OR_WORD } MatchRule;

/* A match after a dot is an extension or a hidden name, such as that of the state directory. */
static bool is_whole_word(const char *data, size_t size, size_t start, size_t end)
{
    return (start == 0 || !(g_ascii_isalnum(data[start - 1]) || data[start - 1] == '.')) &&
           (end == size || !g_ascii_isalnum(data[end]));
}

static bool should_mask(MatchRule rule, const char *data, size_t size, size_t offset, size_t length)
{
    return length >= (rule == MATCH_ALL ? 1 : MIN_LENGTH_IN_RECORDS) ||
           (rule == MATCH_LONG_OR_WORD && length >= MIN_WORD_LENGTH &&
            is_whole_word(data, size, offset, offset + length));
}

static size_t mask_matches(const SecretSet *set, const char *data, size_t size, bool is_final, MatchRule rule,
                           GString *output)
{
    size_t copied = 0, offset = set ? 0 : size;
    while (offset < size) {
        ssize_t length = can_start_match(set, data + offset, size - offset)
                             ? match_patterns(set, data + offset, size - offset, is_final)
                             : 0;
        if (length == PARTIAL_MATCH)
            break;
        if (!should_mask(rule, data, size, offset, (size_t)length)) {
            offset++;
            continue;
        }
        g_string_append_len(output, data + copied, (gssize)(offset - copied));
        g_string_append(output, MASK);
        copied = offset += (size_t)length;
    }
    g_string_append_len(output, data + copied, (gssize)(offset - copied));
    return offset;
}

size_t secret_set_mask_chunk(const SecretSet *set, const char *data, size_t size, bool is_final,
                             GString *output)
{
    return mask_matches(set, data, size, is_final, MATCH_ALL, output);
}

static char *mask_by_rule(const SecretSet *set, const char *string, MatchRule rule)
{
    if (!set || !string)
        return g_strdup(string);
    GString *masked = g_string_new(NULL);
    mask_matches(set, string, strlen(string), true, rule, masked);
    return g_string_free(masked, FALSE);
}

char *secret_set_mask_string(const SecretSet *set, const char *string)
{
    return mask_by_rule(set, string, MATCH_LONG);
}

char *secret_set_mask_text(const SecretSet *set, const char *text)
{
    return mask_by_rule(set, text, MATCH_LONG_OR_WORD);
}

char *secret_set_mask_json(const SecretSet *set, const char *json)
{
    if (!set || !json)
        return g_strdup(json);
    GString *output = g_string_new(NULL);
    for (const char *start; (start = strchr(json, '"'));) {
        const char *end = start + 1;
        while (*end && *end != '"')
            end += end[0] == '\\' && end[1] ? 2 : 1;
        end += *end == '"';
        json_auto_t *value =
            *end == ':' ? NULL : json_loadb(start, (size_t)(end - start), JSON_DECODE_ANY, NULL);
        g_autofree char *masked = secret_set_mask_text(set, json_string_value(value));
        g_string_append_len(output, json, (masked ? start : end) - json);
        if (masked)
            json_append_string(output, masked);
        json = end;
    }
    return g_string_free(g_string_append(output, json), FALSE);
}
