#include "tasks/io/column_roles.h"

#include <string.h>

/* Normalized names, in order of priority. User and item names also match with the prefix or suffix "id". */
static const char *const role_keys[ROLE_COUNT] = {
    [ROLE_USER] = "user uid u usr usuario utilisateur benutzer customer cust client cliente reviewer member "
                  "visitor listener reader person account profile username session",
    [ROLE_ITEM] = "item iid i movie mid film filme product produto producto prod book isbn asin parentasin "
                  "track song artist business anime game app joke recipe article news video venue place "
                  "content sku sid title",
    [ROLE_RATING] =
        "rating ratings r rate userrating bookrating overall stars star nota avaliacao valoracion "
        "note bewertung score preference relevance vote grade playcount plays count weight "
        "listens clicks views hours playtime quantity value label",
    [ROLE_TIME] = "timestamp time ts t datetime date unixtime unixreviewtime epoch ratedat createdat created "
                  "eventtime ratingdate reviewdate reviewtime tstamp data fecha datum",
};

char *column_normalize_name(const char *name)
{
    char *key = g_str_to_ascii(name, "C"), *out = key;
    for (const char *c = key; *c && *c != ':' && *c != '('; c++)
        if (g_ascii_isalnum(*c))
            *out++ = g_ascii_tolower(*c);
    *out = '\0';
    return key;
}

static bool is_id_key(const char *key, const char *role_name)
{
    size_t length = strlen(role_name);
    bool has_id_suffix = length > 1 && strncmp(key, role_name, length) == 0 &&
                         (g_str_equal(key + length, "id") || g_str_equal(key + length, "idx"));
    return has_id_suffix || (length > 1 && g_str_has_prefix(key, "id") && g_str_equal(key + 2, role_name));
}

int column_find_by_role(char *const *names, ColumnRole role)
{
    g_auto(GStrv) role_names = g_strsplit(role_keys[role], " ", 0);
    int best = -1;
    size_t best_rank = SIZE_MAX;
    for (int i = 0; names[i]; i++) {
        g_autofree char *key = column_normalize_name(names[i]);
        for (size_t w = 0; role_names[w] && 2 * w < best_rank; w++) {
            bool is_id = role <= ROLE_ITEM && is_id_key(key, role_names[w]);
            if ((is_id || g_str_equal(key, role_names[w])) && 2 * w + !is_id < best_rank)
                best = i, best_rank = 2 * w + !is_id;
        }
    }
    return best;
}

bool column_is_count_name(const char *name)
{
    static const char *const suffixes[] = {"count", "counts", "plays",    "listens",  "clicks",
                                           "views", "hours",  "playtime", "quantity", "purchases"};
    g_autofree char *key = column_normalize_name(name);
    for (size_t i = 0; i < G_N_ELEMENTS(suffixes); i++)
        if (g_str_has_suffix(key, suffixes[i]))
            return true;
    return false;
}

int column_resolve_name(const Table *table, const char *name, GError **err)
{
    if (table_find_column(table, name) >= 0)
        return table_find_column(table, name);
    guint64 position;
    if (g_ascii_string_to_unsigned(name, 10, 1, table_get_column_count(table), &position, NULL))
        return (int)position - 1;
    g_autofree char *requested_key = column_normalize_name(name);
    for (size_t i = 0; *requested_key && i < table_get_column_count(table); i++) {
        g_autofree char *key = column_normalize_name(table_get_column_name(table, i));
        if (g_str_equal(key, requested_key))
            return (int)i;
    }
    return table_require_column(table, name, err);
}
