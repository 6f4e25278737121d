/* design.h: the role of each column of a data frame (group label, pooled label or measurement), and the
 * independent unit of each row. */
#pragma once

#include "tasks/metrics/metric_spec.h"
#include "tasks/stats/rows.h"
#include "tasks/stats/sample.h"

/* `pool`, `unit`, `by`, `higher` and `lower`. */
extern const ParamSpec design_params[];

/* The arrays are of Column. */
typedef struct {
    DataFrame *frame;
    const Settings *settings;
    GPtrArray *labels, *pooled, *measured;
    const Column *unit_label;   /* NULL if units are assigned by row order */
    uint32_t *unit;             /* of each row */
    uint32_t *repeat;           /* of each row: the index of its pooled labels, such as its fold */
    bool is_paired_by_position; /* some unit is identified only by row order */
} Design;

/* Returns the columns to read as labels: those named by `settings`, and `extra_names`, which may be NULL. */
GStrv design_list_label_names(const Settings *settings, const char *const *extra_names);
/* Takes ownership of `frame`, also on failure. If `measured` is NULL, all numeric columns are measured. */
Design *design_new(DataFrame *frame, const Settings *settings, const char *const *measured, GError **err);
/* Takes ownership of `frame`. Assigns no roles and no units, so design_collect_samples() cannot be used. */
Design *design_new_empty(DataFrame *frame, const Settings *settings);
void design_free(Design *design);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Design, design_free)

/* For each of `groups` (Rows) that has values, appends its per-unit means to `samples` and its first row to
 * `first_rows`. */
void design_collect_samples(const Design *design, const GPtrArray *groups, const Column *measured,
                            GArray *samples, Rows *first_rows);
/* True for a metric such as coverage@10 in per-user rows. Its units are the repeats, not the users. */
bool design_is_aggregate(const Design *design, const Column *measured);
MetricDirection design_get_direction(const Design *design, const char *name);
