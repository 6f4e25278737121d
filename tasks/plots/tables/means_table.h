/* means_table.h: a table of each group's means, with the best and the significant marked. */
#pragma once

#include "tasks/plots/plot_context.h"

bool means_table_build(PlotContext *context, GError **err);

/* Returns the setting `digits`, or a default for values up to `max_magnitude`. */
int table_get_decimal_count(const PlotContext *context, double max_magnitude);
