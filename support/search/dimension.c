#include "support/search/dimension.h"

#include "support/search/portable_math.h"

#include <math.h>
#include <string.h>

enum { MIN_DIGITS = 6, MAX_DIGITS = 17, MAX_LISTED_VALUES = 100000 };
#define MAX_INTEGER 1e12
#define MAX_REAL 1e300

/* A path such as ../data is a value. */
bool dimension_is_range_text(const char *text)
{
    return strstr(text, "..") && !strpbrk(text, "|/");
}

bool dimension_set_values(Dimension *dimension, char **values, GError **err)
{
    dimension->values = values;
    dimension->value_count = g_strv_length(dimension->values);
    if (dimension->value_count > MAX_LISTED_VALUES)
        return fail(err, "there are %u values; the limit is %d", dimension->value_count, MAX_LISTED_VALUES);
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    for (char **value = dimension->values; *value; value++)
        if (!g_hash_table_add(seen, g_strstrip(*value)))
            return fail(err, "the value '%s' is listed twice", *value);
    return dimension->value_count > 0 || fail(err, "no values are given");
}

static bool parse_bound(const char *text, double *bound, GError **err)
{
    char *end = NULL;
    *bound = g_ascii_strtod(text, &end);
    return (*text && !*end && fabs(*bound) <= MAX_REAL) ||
           fail(err, "the bound '%s' is not a number; write LOW..HIGH, LOW..HIGH:log or A|B|C", text);
}

static bool is_integer_text(const char *text)
{
    return !text[strspn(text, "+-0123456789")];
}

static bool parse_range(Dimension *dimension, const char *text, GError **err)
{
    dimension->is_logarithmic = g_str_has_suffix(text, ":log");
    g_autofree char *range = g_strndup(text, strlen(text) - (dimension->is_logarithmic ? strlen(":log") : 0));
    if (strstr(range, "..."))
        return fail(err, "'%s' has three dots; write a range as LOW..HIGH", text);
    g_auto(GStrv) bounds = g_strsplit(range, "..", 2);
    if (!parse_bound(g_strstrip(bounds[0]), &dimension->low, err) ||
        !parse_bound(g_strstrip(bounds[1]), &dimension->high, err))
        return false;
    if (dimension->low >= dimension->high)
        return fail(err, "a range must go from low to high");
    dimension->is_integer = is_integer_text(bounds[0]) && is_integer_text(bounds[1]) &&
                            !(dimension->low == 0 && dimension->high == 1);
    if (dimension->is_integer && fmax(-dimension->low, dimension->high) > MAX_INTEGER)
        return fail(err, "the bounds of a range of integers must be within %g of 0", MAX_INTEGER);
    return !dimension->is_logarithmic || dimension->low > 0 ||
           fail(err, "a logarithmic range must start above 0");
}

bool dimension_parse(Dimension *dimension, const char *text, GError **err)
{
    return dimension_is_range_text(text) ? parse_range(dimension, text, err)
                                         : dimension_set_values(dimension, g_strsplit(text, "|", -1), err);
}

void dimension_clear(Dimension *dimension)
{
    g_clear_pointer(&dimension->values, g_strfreev);
}

double dimension_count_values(const Dimension *dimension)
{
    return dimension->values       ? dimension->value_count
           : dimension->is_integer ? dimension->high - dimension->low + 1
                                   : INFINITY;
}

uint32_t dimension_get_value_index(const Dimension *dimension, double coordinate)
{
    return MIN((uint32_t)(coordinate * dimension->value_count), dimension->value_count - 1);
}

static double apply_scale(const Dimension *dimension, double number)
{
    return dimension->is_logarithmic ? portable_log(number) : number;
}

/* An integer owns the interval of numbers that round to it, so the bounds are as likely as their neighbours.
 */
static double get_margin(const Dimension *dimension)
{
    return dimension->is_integer ? 0.5 : 0;
}

static double interpolate_number(const Dimension *dimension, double margin, double fraction)
{
    double low = apply_scale(dimension, dimension->low - margin),
           high = apply_scale(dimension, dimension->high + margin);
    double scaled = low * (1 - fraction) + high * fraction;
    double number = dimension->is_logarithmic ? portable_exp(scaled) : scaled;
    number = dimension->is_integer ? floor(number + 0.5) : number;
    return fraction <= 0   ? dimension->low
           : fraction >= 1 ? dimension->high
                           : CLAMP(number, dimension->low, dimension->high);
}

static double compute_coordinate(const Dimension *dimension, double number)
{
    double low = apply_scale(dimension, dimension->low - get_margin(dimension)),
           high = apply_scale(dimension, dimension->high + get_margin(dimension));
    return high > low ? (apply_scale(dimension, number) - low) / (high - low) : 0;
}

char *dimension_format_value(const Dimension *dimension, double coordinate)
{
    if (dimension->values)
        return g_strdup(dimension->values[dimension_get_value_index(dimension, coordinate)]);
    double number = interpolate_number(dimension, get_margin(dimension), coordinate);
    if (dimension->is_integer)
        return g_strdup_printf("%" G_GINT64_FORMAT, (gint64)number);
    char text[G_ASCII_DTOSTR_BUF_SIZE], format[16];
    for (int digits = MIN_DIGITS; digits <= MAX_DIGITS; digits++) {
        g_snprintf(format, sizeof format, "%%.%dg", digits);
        double rounded = g_ascii_strtod(g_ascii_formatd(text, sizeof text, format, number), NULL);
        if (rounded >= dimension->low && rounded <= dimension->high &&
            fabs(rounded - number) <= 1e-4 * (dimension->high - dimension->low))
            break;
    }
    return g_strdup(text);
}

double dimension_find_coordinate(const Dimension *dimension, const char *text)
{
    for (uint32_t i = 0; i < dimension->value_count; i++)
        if (g_str_equal(dimension->values[i], text))
            return (i + 0.5) / dimension->value_count;
    if (dimension->values)
        return 0.5;
    return compute_coordinate(dimension,
                              fmin(fmax(g_ascii_strtod(text, NULL), dimension->low), dimension->high));
}

double dimension_round_coordinate(const Dimension *dimension, double coordinate)
{
    if (dimension->values)
        return (dimension_get_value_index(dimension, coordinate) + 0.5) / dimension->value_count;
    return dimension->is_integer
               ? compute_coordinate(dimension,
                                    interpolate_number(dimension, get_margin(dimension), coordinate))
               : coordinate;
}

double dimension_interpolate_bounds(const Dimension *dimension, double fraction)
{
    return dimension->is_integer ? compute_coordinate(dimension, interpolate_number(dimension, 0, fraction))
                                 : fraction;
}
