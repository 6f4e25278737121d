#include "support/units.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

typedef struct {
    const char *spellings; /* each between spaces */
    double factor;
} Unit;

/* Reads a number and its unit, and moves past them. Negative if there is no such thing here. */
static double read_amount(const char **cursor, const Unit *units, double default_factor)
{
    char *end = NULL;
    double number = g_ascii_strtod(*cursor, &end);
    if (end == *cursor || !isfinite(number))
        return -1;
    const char *word = end + strspn(end, " ");
    for (*cursor = word; g_ascii_isalpha(**cursor);)
        ++*cursor;
    if (*cursor == word)
        return *word ? -1 : number * default_factor;
    g_autofree char *lower = g_ascii_strdown(word, *cursor - word);
    g_autofree char *spaced = g_strconcat(" ", lower, " ", NULL);
    for (const Unit *unit = units; unit->spellings; unit++)
        if (strstr(unit->spellings, spaced))
            return number * unit->factor;
    return -1;
}

bool parse_size(const char *text, uint64_t default_unit, uint64_t *bytes, GError **err)
{
    static const Unit units[] = {{" b ", 1},
                                 {" k kb ki kib ", 0x1p10},
                                 {" m mb mi mib ", 0x1p20},
                                 {" g gb gi gib ", 0x1p30},
                                 {" t tb ti tib ", 0x1p40},
                                 {0}};
    const char *cursor = text;
    double amount = read_amount(&cursor, units, (double)default_unit);
    if (amount < 0 || amount > 0x1p62 || *cursor)
        return fail(err, "'%s' is not a size; write it like 512M or 4G", text);
    *bytes = (uint64_t)amount;
    return true;
}

static bool parse_clock_duration(const char *text, double *seconds)
{
    g_auto(GStrv) parts = g_strsplit(text, ":", -1);
    *seconds = 0;
    for (char **part = parts; *part; part++) {
        guint64 number = 0;
        if (!g_ascii_string_to_unsigned(*part, 10, 0, G_MAXINT, &number, NULL))
            return false;
        *seconds = *seconds * 60 + (double)number;
    }
    return g_strv_length(parts) == 3;
}

bool parse_duration(const char *text, double *seconds, GError **err)
{
    static const Unit units[] = {{" ms ", 1e-3},
                                 {" s sec secs second seconds ", 1},
                                 {" m min mins minute minutes ", 60},
                                 {" h hr hrs hour hours ", 3600},
                                 {" d day days ", 86400},
                                 {" w week weeks ", 604800},
                                 {0}};
    if (parse_clock_duration(text, seconds))
        return true;
    *seconds = 0;
    const char *cursor = text;
    do {
        double amount = read_amount(&cursor, units, 1);
        if (amount < 0 || amount > 1e12)
            return fail(err, "'%s' is not a duration; write it like 90s, 10m or 1h30m", text);
        *seconds += amount;
    } while (*cursor);
    return true;
}

char *format_size(uint64_t bytes)
{
    return g_format_size_full(bytes, G_FORMAT_SIZE_IEC_UNITS);
}

char *format_duration(double seconds)
{
    long rounded_seconds = lround(seconds);
    if (seconds < 0.9995)
        return g_strdup_printf("%.0f ms", seconds * 1000);
    if (seconds < 59.95)
        return g_strdup_printf("%.1f s", seconds);
    if (rounded_seconds < 3600)
        return g_strdup_printf("%ld min %02ld s", rounded_seconds / 60, rounded_seconds % 60);
    return g_strdup_printf("%ld h %02ld min", rounded_seconds / 3600, rounded_seconds / 60 % 60);
}

char *format_timestamp(double seconds)
{
    g_autoptr(GDateTime) date_time = g_date_time_new_from_unix_local((gint64)seconds);
    return g_date_time_format(date_time, "%F %T");
}
