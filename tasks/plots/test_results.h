/* test_results.h: reads the output of `compare` for tables and plots. */
#pragma once

#include "tasks/plots/plot_data.h"

/* The columns of `tests`. */
typedef struct {
    const Column *metric, *test, *a, *b, *significant, *correction, *effect_name;
    const Column *n, *difference, *low, *high, *statistic, *p, *p_adjusted, *effect, *alpha;
} TestColumns;

bool test_results_find_columns(const DataFrame *frame, TestColumns *result_columns, GError **err);
bool test_results_is_significant(const TestColumns *result_columns, uint32_t row);
/* True for a label of one side of a pair, such as model_a. */
bool test_results_is_side_label(const DataFrame *frame, const Column *label);
/* Opens the input `tests`, with only the labels that both sides share, and the metrics of the setting `y`. */
PlotData *test_results_load_data(PlotContext *context, TestColumns *result_columns, GError **err);
/* Returns the rows of the pairwise test named by the setting `test`, or else of the first test with a value
 * in `required_column`. */
Rows *test_results_select_rows(const PlotContext *context, const TestColumns *result_columns,
                               const Rows *rows, const Column *required_column, GError **err);
/* Such as "paired-t, Holm's correction, level 0.05". */
char *test_results_format_method(const TestColumns *result_columns, uint32_t row);

extern const ParamSpec test_results_params[];
