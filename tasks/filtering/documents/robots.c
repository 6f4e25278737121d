#include "tasks/filtering/documents/robots.h"

#include <string.h>

typedef struct {
    GPtrArray *allowed, *disallowed; /* patterns */
} Rules;

struct Robots {
    Rules specific_rules, wildcard_rules;
    bool has_specific_group;
};

/* Canonicalizes percent-encoding. A reserved character and its escape are distinct, so both are preserved. */
static char *canonicalize_escapes(const char *text)
{
    GString *out = g_string_new(NULL);
    for (const char *c = text; *c; c++) {
        bool is_escaped = *c == '%' && g_ascii_isxdigit(c[1]) && g_ascii_isxdigit(c[2]);
        int byte =
            is_escaped ? g_ascii_xdigit_value(c[1]) * 16 + g_ascii_xdigit_value(c[2]) : (unsigned char)*c;
        if (is_escaped ? g_ascii_isalnum(byte) || (byte && strchr("-._~", byte)) : g_ascii_isgraph(byte))
            g_string_append_c(out, (char)byte);
        else
            g_string_append_printf(out, "%%%02X", (unsigned)byte);
        c += is_escaped ? 2 : 0;
    }
    return g_string_free(out, FALSE);
}

static Rules rules_new(void)
{
    return (Rules){g_ptr_array_new_with_free_func(g_free), g_ptr_array_new_with_free_func(g_free)};
}

static void rules_add(const Rules *rules, bool is_allow, const char *pattern)
{
    if (*pattern)
        g_ptr_array_add(is_allow ? rules->allowed : rules->disallowed, canonicalize_escapes(pattern));
}

Robots *robots_parse(const char *text)
{
    Robots *robots = g_new(Robots, 1);
    *robots = (Robots){rules_new(), rules_new(), false};
    g_auto(GStrv) lines = g_strsplit_set(text + (g_str_has_prefix(text, "\ufeff") ? 3 : 0), "\r\n", -1);
    bool in_specific_group = false, in_wildcard_group = false, after_rule = false;
    for (char **line = lines; *line; line++) {
        (*line)[strcspn(*line, "#")] = '\0';
        char *colon = strchr(*line, ':');
        if (!colon)
            continue;
        *colon = '\0';
        char *key = g_strstrip(*line), *value = g_strstrip(colon + 1);
        bool is_allow = g_ascii_strcasecmp(key, "allow") == 0;
        if (g_ascii_strcasecmp(key, "user-agent") == 0) {
            value[strcspn(value, "/ ")] = '\0';
            in_specific_group =
                (in_specific_group && !after_rule) || g_ascii_strcasecmp(value, "xpflow") == 0;
            in_wildcard_group = (in_wildcard_group && !after_rule) || g_str_equal(value, "*");
            robots->has_specific_group |= in_specific_group;
            after_rule = false;
        } else if (is_allow || g_ascii_strcasecmp(key, "disallow") == 0) {
            if (in_specific_group || in_wildcard_group)
                rules_add(in_specific_group ? &robots->specific_rules : &robots->wildcard_rules, is_allow,
                          value);
            after_rule = true;
        }
    }
    return robots;
}

void robots_free(Robots *robots)
{
    if (!robots)
        return;
    g_ptr_array_unref(robots->specific_rules.allowed);
    g_ptr_array_unref(robots->specific_rules.disallowed);
    g_ptr_array_unref(robots->wildcard_rules.allowed);
    g_ptr_array_unref(robots->wildcard_rules.disallowed);
    g_free(robots);
}

/* `pattern` is a prefix, in which * matches any string and a final $ matches the end. Each segment between
 * wildcards uses its first match, so there is no backtracking. */
static bool matches_pattern(const char *pattern, const char *target)
{
    for (bool is_unanchored = false;; is_unanchored = true) {
        size_t length = strcspn(pattern, "*"), remaining_length = strlen(target);
        if (!pattern[length] && length > 0 && pattern[length - 1] == '$')
            return (is_unanchored ? remaining_length >= length - 1 : remaining_length == length - 1) &&
                   memcmp(target + remaining_length - (length - 1), pattern, length - 1) == 0;
        const char *found =
            memmem(target, is_unanchored ? remaining_length : MIN(remaining_length, length), pattern, length);
        if (!found || !pattern[length])
            return found != NULL;
        target = found + length;
        pattern += length + 1;
    }
}

static size_t find_longest_match(const GPtrArray *patterns, const char *target)
{
    size_t max_length = 0;
    for (guint i = 0; i < patterns->len; i++)
        if (strlen(patterns->pdata[i]) > max_length && matches_pattern(patterns->pdata[i], target))
            max_length = strlen(patterns->pdata[i]);
    return max_length;
}

bool robots_is_allowed(const Robots *robots, const char *target)
{
    const Rules *rules = robots->has_specific_group ? &robots->specific_rules : &robots->wildcard_rules;
    g_autofree char *canonical_target = canonicalize_escapes(target);
    return find_longest_match(rules->allowed, canonical_target) >=
           find_longest_match(rules->disallowed, canonical_target);
}
