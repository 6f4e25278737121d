/* metric_set.h: the numbers in a task's output, under names that are stable between runs. docs/comparing.md
 * gives the naming rules. */
#pragma once

#include "support/arena.h"
#include "support/error.h"

#include <stdint.h>

typedef struct {
    const char *name;
    const char *file; /* relative to the directory that was read; else NULL */
    double value;     /* may be NaN or infinite; for a curve, its last value */
    bool is_null;     /* JSON's null, whose `value` is NaN */
} Metric;

typedef struct {
    double step, value;
} CurvePoint;

typedef struct {
    const char *name, *file;
    const char *step_name; /* such as "epoch"; NULL if the steps are positions from 0 */
    GArray *points;        /* CurvePoint */
} MetricCurve;

/* A zeroed set is ready for use. Reading adds to it. */
typedef struct {
    bool collects_curves;
    bool accepts_partial_line; /* the file is still being written, so its last line may be incomplete */
    Metric *metrics;
    size_t count, capacity;
    GPtrArray *curves; /* MetricCurve; NULL if there are none */
    Arena arena;
} MetricSet;

/* Empties the set, but keeps its options and its memory. */
void metric_set_reset(MetricSet *set);
void metric_set_clear(MetricSet *set);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(MetricSet, metric_set_clear)

typedef enum {
    METRIC_FORMAT_NONE,
    METRIC_FORMAT_JSON,  /* JSON or JSON Lines */
    METRIC_FORMAT_TABLE, /* CSV or TSV */
    METRIC_FORMAT_PLAIN, /* .txt or no extension: a single number or JSON; anything else is no error */
} MetricFormat;

MetricFormat metric_format_from_name(const char *file_name);
/* Returns the bytes at `path`, followed by a NUL. They are empty if the size and start of the file show that
 * it is data. */
GBytes *metric_file_read_bytes(const char *path, const char *name, GError **err);

/* `name` selects the format and appears in errors. `text` must be followed by a NUL. A malformed file adds
 * nothing, and the error gives its line. A file of data, such as a long table, adds nothing and is no error.
 */
bool metric_set_parse_text(MetricSet *set, const char *name, const char *text, size_t size, GError **err);
/* Reads the file at `path` in the same way. For a directory, reads each file under it; the error is then the
 * first, and the other files are still read. `name` may be NULL for `path`. */
bool metric_set_read_path(MetricSet *set, const char *path, const char *name, GError **err);
/* The most files that are read in one directory output. */
enum { MAX_METRIC_FILE_COUNT = 200 };
/* Sets `file` for the metrics and curves that were added since `set` had these counts. */
void metric_set_assign_file(MetricSet *set, size_t first_metric, size_t first_curve, const char *file);

static inline size_t metric_set_count_curves(const MetricSet *set)
{
    return set->curves ? set->curves->len : 0;
}

/* `name` is "NAME" or "FILE:NAME". Fails, suggesting others, if the set has none or several by that name.
 * `source` names the output in the error. */
bool metric_set_get_value(const MetricSet *set, const char *source, const char *name, double *value,
                          GError **err);

/* Parses a decimal number, NaN or Infinity, in the spellings of Python, R and C. `text` ends in a NUL. */
bool metric_parse_number(const char *text, size_t length, double *value);
/* Appends the shortest decimal that round-trips; or NaN, Infinity or -Infinity. */
void metric_append_number(GString *out, double value);
