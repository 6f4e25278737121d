/* rows.h: sets of row indexes of a data frame: grouping by labels, and group names. */
#pragma once

#include "tasks/stats/data_frame.h"

/* Row indexes, as uint32_t, in ascending order. Below, `labels` and `columns` are arrays of Column. */
typedef GArray Rows;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Rows, g_array_unref)

static inline uint32_t rows_get_row(const Rows *rows, size_t index)
{
    return g_array_index(rows, uint32_t, index);
}

Rows *rows_new(void);
Rows *rows_select_all(const DataFrame *frame);
bool rows_have_equal_labels(const GPtrArray *labels, uint32_t row, uint32_t other);

/* Returns groups (Rows) with equal `labels`, in order of first appearance. */
GPtrArray *rows_group_by_labels(const Rows *rows, const GPtrArray *labels);
/* Like rows_group_by_labels(), but an empty label is a wildcard: a base model, which has no `hybrid`, is
 * added to each hybrid's group. Appends a fully labelled row of each group to `first_rows`. */
GPtrArray *rows_group_with_wildcards(const Rows *rows, const GPtrArray *labels, Rows *first_rows);
/* Returns the first row of each group. */
Rows *rows_get_first_rows(const GPtrArray *groups);

/* The labels that have more than one value among the rows. With `skip_empty`, the empty one does not count.
 */
GPtrArray *labels_select_varying(const GPtrArray *labels, const Rows *rows, bool skip_empty);
/* Returns the labels that vary among `rows`, without those that are redundant for naming groups. */
GPtrArray *labels_select_distinguishing(const GPtrArray *labels, const Rows *rows);
/* `other` may be NULL. */
GPtrArray *columns_subtract(const GPtrArray *columns, const GPtrArray *other);
GPtrArray *columns_merge(const GPtrArray *columns, const GPtrArray *other);
/* `names` may be NULL. */
GPtrArray *labels_find_by_names(const DataFrame *frame, const char *const *names, GError **err);
/* Such as "nsga2, sbx, population=100": a numeric or boolean value is prefixed with its label's name. */
char *labels_format_values(const GPtrArray *labels, uint32_t row);
