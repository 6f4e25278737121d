/* gathered_metrics.h: the input `metrics` of `collect` and `select`, as a table. */
#pragma once

#include "tasks/core/task.h"

/* `mean_over` and `columns`. */
extern const ParamSpec gathered_metrics_params[];

/* Returns the CSV that `xpflow metrics` prints for the same instances. `sort` may be NULL. */
GString *gathered_metrics_format_csv(const Task *task, const char *sort, bool is_descending, GError **err);
