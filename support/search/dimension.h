/* dimension.h: one variable of a search space. Samplers see it as a coordinate in [0, 1]. */
#pragma once

#include "support/error.h"

#include <stdint.h>

enum { MAX_DIMENSIONS = 64 };

typedef struct {
    const char *name; /* borrowed */
    char **values;    /* of A|B|C; NULL for a range */
    uint32_t value_count;
    double low, high;    /* of LOW..HIGH */
    bool is_logarithmic; /* with the suffix :log */
    bool is_integer;
} Dimension;

/* True if `text` has the form of a range, and not of a list of values. */
bool dimension_is_range_text(const char *text);
/* Parses A|B|C, LOW..HIGH or LOW..HIGH:log. A range is of integers if both bounds are written as integers,
 * except for 0..1. Call dimension_clear() after a failure too. */
bool dimension_parse(Dimension *dimension, const char *text, GError **err);
/* The same for a list of values, of which it takes ownership. */
bool dimension_set_values(Dimension *dimension, char **values, GError **err);
void dimension_clear(Dimension *dimension);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Dimension, dimension_clear)

/* Infinity for a range of real numbers. */
double dimension_count_values(const Dimension *dimension);
/* Returns the index in `dimension->values` that corresponds to `coordinate`. */
uint32_t dimension_get_value_index(const Dimension *dimension, double coordinate);
/* Real numbers are rounded to six digits, or more in a narrow range. */
char *dimension_format_value(const Dimension *dimension, double coordinate);
/* Returns the coordinate of the value that is nearest to `text`. */
double dimension_find_coordinate(const Dimension *dimension, const char *text);
/* Returns one coordinate for all that give the same integer or listed value. */
double dimension_round_coordinate(const Dimension *dimension, double coordinate);
/* Returns the coordinate of the number that is `fraction` of the way from the low bound to the high one. */
double dimension_interpolate_bounds(const Dimension *dimension, double fraction);
