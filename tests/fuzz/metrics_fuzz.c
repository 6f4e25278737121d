/* Any bytes as a metrics file of each format, taken through a table to each output format. */
#include "support/metrics/metric_writer.h"

#include <jansson.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GString) text = g_string_new_len((const char *)data, (gssize)size);
    MetricTableBuilder *builder = metric_table_builder_new();
    for (const char *const *name = (const char *const[]){"m.json", "m.csv", "m.txt", NULL}; *name; name++) {
        g_auto(MetricSet) set = {.collects_curves = true, .accepts_partial_line = size % 2};
        g_autoptr(GError) error = NULL;
        g_assert(metric_set_parse_text(&set, *name, text->str, text->len, &error) || set.count == 0);
        metric_table_add_row(builder, "task", NULL, *name, METRIC_ROW_CURRENT);
        metric_table_set_param(builder, "file", *name);
        metric_table_add_metrics(builder, *name, &set);
    }
    g_autoptr(MetricTable) table = metric_table_builder_finish(builder);
    g_autoptr(MetricTable) means =
        metric_table_query(table, &(MetricQuery){.mean_over = (const char *const[]){"file", NULL}}, NULL);
    for (MetricOutputFormat format = 0; format <= METRIC_OUTPUT_LATEX; format++) {
        metric_table_write(size % 3 ? table : means, &(MetricWriteOptions){.format = format, .digits = -1},
                           g_string_truncate(text, 0));
        json_auto_t *document = json_loads(text->str, JSON_DECODE_INT_AS_REAL, NULL);
        g_assert(document || format != METRIC_OUTPUT_JSON);
    }
    return 0;
}
