/* metric_writer.h: writes a MetricTable for people and for programs. */
#pragma once

#include "support/metrics/metric_table.h"

typedef enum {
    METRIC_OUTPUT_TEXT,
    METRIC_OUTPUT_CSV,
    METRIC_OUTPUT_JSON,
    METRIC_OUTPUT_MARKDOWN,
    METRIC_OUTPUT_LATEX,
} MetricOutputFormat;

bool metric_output_format_parse(const char *name, MetricOutputFormat *format, GError **err);

typedef struct {
    MetricOutputFormat format;
    int digits; /* decimal places in the formats that round; negative to choose them */
    bool omits_constant_params;
    bool is_for_spreadsheet;        /* in CSV, text that looks like a formula gets an apostrophe */
    uint32_t offset, max_row_count; /* a page of the rows; 0 for no limit */
    void (*flush)(GString *out);    /* optional; writes and empties the text so far */
} MetricWriteOptions;

/* CSV and JSON have all rows in one table, with exact numbers. The others have a table for each task. */
void metric_table_write(const MetricTable *table, const MetricWriteOptions *options, GString *out);
