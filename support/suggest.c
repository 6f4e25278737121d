#include "support/suggest.h"

#include <string.h>

enum { MAX_COMPARED_LENGTH = 64, MAX_LISTED_NAMES = 30 };

/* Edit distance in which swapping two neighbours is one step, and letter case is free. */
static size_t compute_edit_distance(const char *a, const char *b)
{
    size_t rows = strnlen(a, MAX_COMPARED_LENGTH), columns = strnlen(b, MAX_COMPARED_LENGTH);
    size_t cost[MAX_COMPARED_LENGTH + 1][MAX_COMPARED_LENGTH + 1];
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            size_t replace = cost[i - 1][j - 1] + (g_ascii_tolower(a[i - 1]) != g_ascii_tolower(b[j - 1]));
            cost[i][j] = MIN(replace, MIN(cost[i - 1][j], cost[i][j - 1]) + 1);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                cost[i][j] = MIN(cost[i][j], cost[i - 2][j - 2] + 1);
        }
    }
    return cost[rows][columns];
}

char *suggest_name(const char *misspelled, const char *const *names, size_t count)
{
    const char *nearest = NULL;
    size_t min_distance = (strlen(misspelled) + 1) / 3 + 1;
    for (size_t i = 0; i < count; i++) {
        size_t distance = compute_edit_distance(misspelled, names[i]);
        if (distance < min_distance) {
            min_distance = distance;
            nearest = names[i];
        }
    }
    if (nearest)
        return g_strdup_printf("; did you mean '%s'?", nearest);
    GString *list = g_string_new(NULL);
    for (size_t i = 0; i < MIN(count, MAX_LISTED_NAMES); i++)
        g_string_append_printf(list, "%s%s", i ? ", " : "; choose from ", names[i]);
    if (count > MAX_LISTED_NAMES)
        g_string_append(list, ", ...");
    return g_string_free(list, FALSE);
}

char *suggest_name_from_array(const char *misspelled, const GPtrArray *names)
{
    return suggest_name(misspelled, (const char *const *)names->pdata, names->len);
}
