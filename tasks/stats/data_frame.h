/* data_frame.h: gathered CSV files as one table in memory, with a column for each of their params. */
#pragma once

#include "tasks/core/task.h"
#include "tasks/io/ids.h"

/* A label has `levels`, where code 0 is the empty string. Any other column has only `numbers`. */
typedef struct {
    char *name;
    bool is_param;
    Ids *levels;
    GArray *codes;   /* uint32_t, one per row */
    GArray *numbers; /* double, NaN if missing; for a label, set by data_frame_require_numeric() */
} Column;

typedef struct {
    uint32_t row_count;
    GPtrArray *columns;
    char *first_path; /* the first file, for messages */
} DataFrame;

/* The label that identifies which input a file was read from. */
#define SOURCE_LABEL "source"

/* By default a column is a label if most of its first values are not numbers. The lists end in NULL. */
typedef struct {
    const char *const *labels;     /* these are labels */
    const char *const *numbers;    /* if given, all others are labels */
    const char *skip_prefix;       /* columns with this prefix are skipped */
    const char *extra_label;       /* if given, one more label for these files, */
    const char *extra_label_value; /* with this value */
} DataFrameOptions;

DataFrame *data_frame_new(void);
void data_frame_free(DataFrame *frame);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DataFrame, data_frame_free)

/* Adds the files' rows. A summary (metric, value), a JSON object or a directory of metrics files becomes one
 * row with a column for each metric. */
bool data_frame_read_files(DataFrame *frame, const GatheredInput *files, const DataFrameOptions *options,
                           GError **err);

/* Converts the numeric `columns` to long format: a label "column" and a numeric column "value". */
DataFrame *data_frame_melt_columns(const DataFrame *frame, const GPtrArray *columns);

/* Names are matched case-insensitively. */
Column *data_frame_find_column(const DataFrame *frame, const char *name);
Column *data_frame_require_column(const DataFrame *frame, const char *name, GError **err);
/* Returns the column with `numbers` set. Fails for a label with a non-numeric value. */
Column *data_frame_require_numeric(const DataFrame *frame, const char *name, GError **err);
/* Fails for a column that was read as numeric. */
Column *data_frame_require_label(const DataFrame *frame, const char *name, GError **err);

/* True if `names`, which may be NULL, contains `name`, ignoring case. */
bool names_contain(const char *const *names, const char *name);

static inline uint32_t column_get_code(const Column *column, uint32_t row)
{
    return g_array_index(column->codes, uint32_t, row);
}

static inline const char *column_get_text(const Column *column, uint32_t row)
{
    return ids_get_name(column->levels, column_get_code(column, row));
}

static inline double column_get_number(const Column *column, uint32_t row)
{
    return g_array_index(column->numbers, double, row);
}
