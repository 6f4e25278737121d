/* scale.h: the range of an axis, and its tick values. */
#pragma once

#include "tasks/plots/draw/figure.h"

typedef struct {
    double min, max;    /* of the data */
    bool has_fractions; /* some value is not an integer */
} Extent;

Extent extent_create_empty(void);
void extent_merge(Extent *extent, Extent other);
Extent extent_from_panel(const Panel *panel, bool is_vertical);

typedef struct {
    double from, to; /* logarithms, for a log axis */
    bool is_log, is_integer;
} Scale;

/* Adds a margin, and widens a zero-length extent. */
Scale scale_new(const Axis *axis, Extent extent, bool is_vertical);
/* Returns 0 at `from` and 1 at `to`. */
double scale_normalize_value(const Scale *scale, double value);

enum { MAX_TICKS = 24 };
typedef struct {
    size_t count;
    double value[MAX_TICKS];
    char label[MAX_TICKS][32];
} Ticks;

/* Returns at most `max_count` ticks, unless that would leave fewer than two. */
Ticks scale_compute_ticks(const Scale *scale, size_t max_count);
