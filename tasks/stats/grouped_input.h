/* grouped_input.h: the inputs and output labels shared by `ci` and `compare`. */
#pragma once

#include "tasks/io/csv_writer.h"
#include "tasks/stats/design.h"

extern const InputSpec grouped_input_specs[];
/* `metrics`, `names` and design_params. */
extern const ParamSpec grouped_input_params[];

bool grouped_input_check_names(const Task *task, GError **err);
/* Reads all the inputs. `extra_labels` may be NULL. */
Design *grouped_input_read(const Task *task, const char *const *extra_labels, GError **err);

/* Writes a header for each label, with `suffix`. A label named like a statistic is prefixed with "by_". */
void write_label_names(CsvWriter *out, const GPtrArray *labels, const char *suffix);
void write_label_values(CsvWriter *out, const GPtrArray *labels, uint32_t row);
void write_text_fields(CsvWriter *out, const char *const *texts);

/* The non-label headers of `intervals` and `tests`; NULL-terminated. */
extern const char *const interval_columns[], *const test_columns[];
/* The values of the column `better` of `intervals`, indexed by MetricDirection. */
extern const char *const direction_names[];
