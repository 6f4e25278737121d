#include "tasks/plots/draw/scale.h"

#include <math.h>
#include <string.h>

Extent extent_create_empty(void)
{
    return (Extent){INFINITY, -INFINITY, false};
}

void extent_merge(Extent *extent, Extent other)
{
    extent->min = MIN(extent->min, other.min);
    extent->max = MAX(extent->max, other.max);
    extent->has_fractions |= other.has_fractions;
}

Extent extent_from_panel(const Panel *panel, bool is_vertical)
{
    Extent extent = extent_create_empty();
    for (guint m = 0; m < panel->marks->len; m++) {
        const GArray *points = g_array_index(panel->marks, Mark, m).points;
        for (guint i = 0; i < points->len; i++) {
            double value =
                is_vertical ? g_array_index(points, Point, i).y : g_array_index(points, Point, i).x;
            extent_merge(&extent, (Extent){value, value, value != floor(value)});
        }
    }
    return extent;
}

Scale scale_new(const Axis *axis, Extent extent, bool is_vertical)
{
    if (axis->categories) {
        double last = axis->categories->len - 0.5;
        return is_vertical ? (Scale){.from = last, .to = -0.5} : (Scale){.from = -0.5, .to = last};
    }
    if (extent.min > extent.max)
        extent = (Extent){1, 1, false};
    double min_value = axis->is_log ? log10(extent.min) : extent.min,
           max_value = axis->is_log ? log10(extent.max) : extent.max;
    bool includes_zero = axis->starts_at_zero && !axis->is_log,
         is_integer = !extent.has_fractions && max_value - min_value >= 2;
    min_value = includes_zero ? MIN(min_value, 0) : min_value;
    max_value = includes_zero ? MAX(max_value, 0) : max_value;
    double magnitude = MAX(fabs(min_value), fabs(max_value)), margin = 0.05 * (max_value - min_value);
    if (max_value - min_value <= 1e-11 * magnitude || magnitude < 1e-200)
        margin = magnitude < 1e-200 || axis->is_log || !extent.has_fractions ? MAX(1.1, 0.05 * magnitude)
                                                                             : 0.05 * magnitude;
    return (Scale){.from = includes_zero && min_value == 0 ? 0 : min_value - margin,
                   .to = max_value + margin,
                   .is_log = axis->is_log,
                   .is_integer = is_integer};
}

double scale_normalize_value(const Scale *scale, double value)
{
    return ((scale->is_log ? log10(value) : value) - scale->from) / (scale->to - scale->from);
}

static void add_tick(Ticks *ticks, double value, double step, double magnitude)
{
    if (ticks->count == MAX_TICKS)
        return;
    double unit = magnitude >= 1e6 && step >= 1e5 ? 1e6 : magnitude >= 1e4 && step >= 1e3 ? 1e3 : 1;
    int decimals = MAX(0, (int)ceil(-log10(step / unit) - 1e-9));
    char *label = ticks->label[ticks->count];
    const char *sign = value < 0 ? "−" : "", *suffix = unit == 1e6 ? "M" : unit == 1e3 ? "k" : "";
    if (value == 0 && (unit > 1 || magnitude < 1e-4 || magnitude >= 1e10))
        g_strlcpy(label, "0", sizeof ticks->label[0]);
    else if (magnitude < 1e-4 || magnitude >= 1e10)
        g_snprintf(label, sizeof ticks->label[0], "%s%.13g", sign, fabs(value));
    else
        g_snprintf(label, sizeof ticks->label[0], "%s%.*f%s", sign, decimals, fabs(value) / unit, suffix);
    ticks->value[ticks->count++] = value;
}

static Ticks compute_linear_ticks(double from, double to, size_t max_count, bool is_integer)
{
    static const double multiples[] = {1, 2, 5};
    Ticks ticks = {0};
    double power = pow(10, floor(log10((to - from) / MAX_TICKS)));
    for (int i = 0; i < 12; i++) {
        int decade = i / 3;
        double step = multiples[i % 3] * power * pow(10, decade);
        double first = ceil(from / step - 1e-9), count = floor(to / step + 1e-9) - first + 1;
        if (count > MAX_TICKS || (is_integer && step < 1))
            continue;
        if (count < 2 && ticks.count)
            break;
        ticks.count = 0;
        for (int n = 0; n < (int)count; n++)
            add_tick(&ticks, (first + n) * step + 0.0, step, MAX(fabs(from), fabs(to)));
        if (ticks.count <= max_count)
            break;
    }
    return ticks;
}

static Ticks compute_log_ticks(const Scale *scale, size_t max_count)
{
    static const double multiples[] = {1, 2, 5};
    double span = scale->to - scale->from;
    if (span < 1)
        return compute_linear_ticks(pow(10, scale->from), pow(10, scale->to), MIN(max_count, 4), false);
    Ticks ticks = {0};
    int stride = (int)ceil(span / (double)max_count),
        ticks_per_decade = 3 * span <= (double)max_count + 1 || span < 2 ? 3 : 1;
    for (int power = (int)floor(scale->from / stride) * stride; power <= scale->to; power += stride) {
        for (int i = 0; i < ticks_per_decade; i++) {
            double value = multiples[i] * pow(10, power), fraction = scale_normalize_value(scale, value);
            if (fraction >= 0 && fraction <= 1)
                add_tick(&ticks, value, pow(10, power), value);
        }
    }
    return ticks;
}

Ticks scale_compute_ticks(const Scale *scale, size_t max_count)
{
    return scale->is_log ? compute_log_ticks(scale, max_count)
                         : compute_linear_ticks(scale->from, scale->to, max_count, scale->is_integer);
}
