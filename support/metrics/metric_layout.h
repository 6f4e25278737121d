/* metric_layout.h: the columns in which some rows of a MetricTable are written, and the text of each cell. */
#pragma once

#include "support/metrics/metric_writer.h"

typedef enum {
    LAYOUT_INSTANCE,
    LAYOUT_TASK,
    LAYOUT_RUN,
    LAYOUT_PARAM,
    LAYOUT_STATUS,
    /* The rest are numbers. */
    LAYOUT_VALUE,
    LAYOUT_DEVIATION,
    LAYOUT_COUNT,
    LAYOUT_PARTIAL_MEAN,
    LAYOUT_SIZE,
} LayoutKind;

typedef struct {
    LayoutKind kind;
    uint32_t index; /* of the param or metric */
    char *name;     /* unique */
    int decimals;   /* see metric_layout_choose_decimals() */
} LayoutColumn;

typedef struct {
    const MetricTable *table;
    const GArray *row_indexes; /* uint32_t */
    LayoutColumn *columns;
    uint32_t column_count;
    const MetricRow *row;      /* the current one */
    const MetricCell **cells;  /* of that row, by metric */
    bool has_incomplete_cells; /* among those that have been formatted */
} MetricLayout;

/* Has a column only for what one of the rows has. */
void metric_layout_init(MetricLayout *layout, const MetricTable *table, const GArray *row_indexes,
                        const MetricWriteOptions *options);
void metric_layout_clear(MetricLayout *layout);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(MetricLayout, metric_layout_clear)

/* Gives each metric about four significant digits, and more if its two lowest or two highest values would
 * otherwise look equal. `digits` overrides that unless it is negative. */
void metric_layout_choose_decimals(MetricLayout *layout, int digits);

/* `position` is in `row_indexes`. The calls below concern that row. */
void metric_layout_select_row(MetricLayout *layout, uint32_t position);
/* For a column that is not a number. May be NULL. */
const char *metric_layout_get_label(const MetricLayout *layout, const LayoutColumn *column);
/* False if the cell is empty, as the mean and deviation are if they are incomplete. */
bool metric_layout_get_number(const MetricLayout *layout, const LayoutColumn *column, double *number);
/* Appends the rounded number. One that is outdated or incomplete is in parentheses. */
void metric_layout_append_rounded(MetricLayout *layout, const LayoutColumn *column, GString *out);
