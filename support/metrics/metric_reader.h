/* metric_reader.h: the state that the parsers of metric_set.h share while they read one file. */
#pragma once

#include "support/metrics/metric_set.h"

/* A file with more values is data. */
enum { MAX_METRICS_PER_FILE = 10000 };

typedef struct {
    MetricSet *set;
    const char *name; /* of the file */
    size_t first_metric, first_curve;
    GHashTable *metric_indexes; /* by name, once there are many; an index may be stale */
    GHashTable *curves;         /* by name */
} MetricReader;

/* Adds the metric, or replaces its value. */
void metric_reader_set_value(MetricReader *reader, const char *name, double value, bool is_null);
/* `position` is that of the record or the array element. */
void metric_reader_add_point(MetricReader *reader, const char *name, size_t position, double value);
/* Removes everything that the file has added. */
void metric_reader_discard(MetricReader *reader);

/* Returns the preference, from 0, of a column such as "epoch" as the steps of a curve; or -1. */
int get_step_name_rank(const char *name);

bool metric_reader_parse_json(MetricReader *reader, const char *text, size_t size, GError **err);
bool metric_reader_parse_table(MetricReader *reader, const char *text, size_t size, GError **err);
