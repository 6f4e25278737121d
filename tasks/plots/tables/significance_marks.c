#include "tasks/plots/tables/significance_marks.h"

#include "tasks/plots/test_results.h"

#include <math.h>

struct SignificanceMarks {
    DataFrame *frame;
    TestColumns result_columns;
    Rows *rows;
    /* The labels common to both inputs: in the plot data, and for each side of a pair. */
    GPtrArray *labels, *sides[2];
};

static bool match_labels(SignificanceMarks *significance, const Design *design, GError **err)
{
    const DataFrame *frame = significance->frame;
    for (guint i = 0; i < frame->columns->len; i++) {
        Column *column = frame->columns->pdata[i];
        bool is_side = test_results_is_side_label(frame, column);
        if (is_side ? !g_str_has_suffix(column->name, "_a") : !column->is_param)
            continue;
        g_autofree char *name = g_strndup(column->name, strlen(column->name) - (is_side ? 2 : 0));
        g_autofree char *other = g_strconcat(name, is_side ? "_b" : "", NULL);
        Column *label = data_frame_find_column(design->frame, name),
               *label_b = data_frame_require_label(frame, other, err);
        if (!label_b)
            return false;
        if (label && g_ptr_array_find(design->labels, label, NULL)) {
            g_ptr_array_add(significance->labels, label);
            g_ptr_array_add(significance->sides[0], column);
            g_ptr_array_add(significance->sides[1], label_b);
        } else if (ids_get_count(column->levels) > 2 || ids_get_count(label_b->levels) > 2 || is_side) {
            return fail(
                err,
                "the tests are grouped by '%s', but the means are not; compute both from the same inputs",
                name);
        }
    }
    return true;
}

SignificanceMarks *significance_marks_read(const PlotData *plot_data, GError **err)
{
    g_autoptr(SignificanceMarks) significance = g_new(SignificanceMarks, 1);
    *significance = (SignificanceMarks){.frame = data_frame_new(),
                                        .labels = g_ptr_array_new(),
                                        .sides = {g_ptr_array_new(), g_ptr_array_new()}};
    if (!data_frame_read_files(significance->frame,
                               task_get_gathered_input(plot_data->context->task, "tests"),
                               &(DataFrameOptions){.numbers = statistic_columns}, err) ||
        !test_results_find_columns(significance->frame, &significance->result_columns, err) ||
        !match_labels(significance, plot_data->design, err))
        return NULL;
    g_autoptr(Rows) all_rows = rows_select_all(significance->frame);
    significance->rows = test_results_select_rows(plot_data->context, &significance->result_columns, all_rows,
                                                  significance->result_columns.difference, err);
    return significance->rows ? g_steal_pointer(&significance) : NULL;
}

void significance_marks_free(SignificanceMarks *significance)
{
    if (!significance)
        return;
    data_frame_free(significance->frame);
    g_clear_pointer(&significance->rows, g_array_unref);
    g_ptr_array_unref(significance->labels);
    g_ptr_array_unref(significance->sides[0]);
    g_ptr_array_unref(significance->sides[1]);
    g_free(significance);
}

static char *format_group_key(const GPtrArray *labels, uint32_t row)
{
    GString *key = g_string_new(NULL);
    for (guint i = 0; i < labels->len; i++) {
        const char *value = column_get_text(labels->pdata[i], row);
        g_string_append_printf(key, "%zu:%s", strlen(value), value);
    }
    return g_string_free(key, FALSE);
}

typedef struct {
    guint group[2];
    uint32_t row;
} TestedPair;

/* Returns the tests between groups of `estimates`; empty if the tests' labels do not distinguish them. */
static GArray *find_pairs(const SignificanceMarks *significance, const Estimates *estimates)
{
    GArray *pairs = g_array_new(FALSE, FALSE, sizeof(TestedPair));
    g_autoptr(GHashTable) group_indexes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < estimates->first_rows->len; i++)
        if (!g_hash_table_insert(
                group_indexes, format_group_key(significance->labels, rows_get_row(estimates->first_rows, i)),
                GUINT_TO_POINTER(i + 1)))
            return pairs;
    for (guint position = 0; position < significance->rows->len; position++) {
        uint32_t row = rows_get_row(significance->rows, position);
        if (!g_str_equal(column_get_text(significance->result_columns.metric, row), estimates->metric))
            continue;
        g_autofree char *key_a = format_group_key(significance->sides[0], row);
        g_autofree char *key_b = format_group_key(significance->sides[1], row);
        guint a = GPOINTER_TO_UINT(g_hash_table_lookup(group_indexes, key_a)),
              b = GPOINTER_TO_UINT(g_hash_table_lookup(group_indexes, key_b));
        if (a && b)
            g_array_append_vals(pairs, &(TestedPair){{a - 1, b - 1}, row}, 1);
    }
    return pairs;
}

static guint find_reference(const GArray *pairs, guint best)
{
    for (int side = 1; side >= 0; side--) {
        guint candidate = g_array_index(pairs, TestedPair, 0).group[side], i = 0;
        while (i < pairs->len && g_array_index(pairs, TestedPair, i).group[side] == candidate)
            i++;
        if (i == pairs->len)
            return candidate;
    }
    return best;
}

bool significance_marks_assign(const SignificanceMarks *significance, const Estimates *estimates, guint best,
                               SignificanceMark *marks)
{
    const TestColumns *result_columns = &significance->result_columns;
    g_autoptr(GArray) pairs = find_pairs(significance, estimates);
    if (pairs->len == 0)
        return false;
    guint reference = find_reference(pairs, best);
    marks[reference] = SIGNIFICANCE_REFERENCE;
    for (guint i = 0; i < pairs->len; i++) {
        const TestedPair *pair = &g_array_index(pairs, TestedPair, i);
        bool is_a = pair->group[1] == reference;
        if (!is_a && pair->group[0] != reference)
            continue;
        /* The effect of a rank test can have the opposite sign to the difference of means. */
        double effect = column_get_number(result_columns->effect, pair->row);
        bool a_is_greater =
            (isnan(effect) ? column_get_number(result_columns->difference, pair->row) : effect) > 0;
        bool is_better = (a_is_greater == is_a) != (estimates->direction == DIRECTION_MINIMIZE);
        marks[pair->group[!is_a]] = !test_results_is_significant(result_columns, pair->row)
                                        ? SIGNIFICANCE_NO_DIFFERENCE
                                    : is_better ? SIGNIFICANCE_PLUS
                                                : SIGNIFICANCE_MINUS;
    }
    return true;
}

bool significance_marks_is_within_label(const SignificanceMarks *significance, const Column *label)
{
    guint index = 0;
    if (!g_ptr_array_find(significance->labels, label, &index))
        return false;
    for (guint i = 0; i < significance->rows->len; i++) {
        uint32_t row = rows_get_row(significance->rows, i);
        if (!g_str_equal(column_get_text(significance->sides[0]->pdata[index], row),
                         column_get_text(significance->sides[1]->pdata[index], row)))
            return false;
    }
    return true;
}

char *significance_marks_format_footnote(const SignificanceMarks *significance, bool has_direction)
{
    g_autofree char *method =
        test_results_format_method(&significance->result_columns, rows_get_row(significance->rows, 0));
    return g_strdup_printf(
        "Against †: + significantly better, − significantly worse, ≈ no significant difference "
        "(%s).%s",
        method, has_direction ? "" : " Where no direction is known, + is higher.");
}
