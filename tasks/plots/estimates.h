/* estimates.h: the means and intervals of a facet's groups, read from the output of `ci` or computed from
 * rows. */
#pragma once

#include "tasks/plots/plot_data.h"

/* The estimates of one metric. */
typedef struct {
    const char *metric;
    MetricDirection direction;
    Rows *first_rows; /* a row of each group */
    GArray *intervals;
} Estimates;

/* Loads the plot data and splits it into categories. */
PlotData *estimates_load_data(PlotContext *context, GError **err);
/* Returns an Estimates for each metric of the facet that the setting `y` selects. */
GPtrArray *estimates_collect_facet(const PlotData *plot_data, guint facet, GError **err);
/* Such as "Means with 95% Student t intervals." */
char *estimates_format_footnote(const PlotData *plot_data, bool with_intervals);
bool estimates_have_intervals(const GPtrArray *estimates);
/* Appends a sentence for each mean that lacks the value of some repeat. */
void estimates_append_incomplete_groups(const PlotData *plot_data, const Estimates *estimates, GString *text);
