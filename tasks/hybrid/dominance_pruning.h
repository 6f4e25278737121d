/* dominance_pruning.h: the part of a table that can affect a top N when no weight is negative. */
#pragma once

#include "tasks/hybrid/feature_table.h"

typedef struct {
    /* The features that differ among some user's rows. The others cannot reorder a list. */
    uint32_t *columns;
    size_t column_count;
    float *max_magnitude; /* the maximum absolute value of each feature */

    /* Each group's rows, in table order, without those that N other rows dominate. */
    uint32_t *rows;
    size_t *start; /* groups + 1 offsets */
} PrunedRows;

PrunedRows pruned_rows_from_table(const FeatureTable *table, size_t top_n);
void pruned_rows_clear(PrunedRows *pruned_rows);
