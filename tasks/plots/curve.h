/* curve.h: code shared by plots with two numeric axes. */
#pragma once

#include "tasks/plots/plot_data.h"

/* Returns a Point for each row that has both values; sorted by x if `should_sort`. */
GArray *curve_collect_points(const Rows *rows, const Column *x, const Column *y, bool should_sort);

typedef void CurveDrawCallback(const PlotData *plot_data, Panel *panel, const Rows *series, const Column *x,
                               const Column *y);

/* Draws each series in a panel for each facet and each y. `x` and `y` are default column names, used if they
 * exist and no setting overrides them; they may be NULL. */
bool curve_draw_panels(PlotData *plot_data, const char *x, const char *y, CurveDrawCallback *draw,
                       GError **err);
