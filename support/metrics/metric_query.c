/* Selects, averages, filters and sorts a MetricTable. */
#include "support/metrics/metric_means.h"
#include "support/suggest.h"

#include <math.h>
#include <string.h>

typedef enum {
    FIELD_METRIC,
    FIELD_DEVIATION,
    FIELD_COUNT,
    FIELD_PARAM,
    FIELD_TASK,
    FIELD_RUN,
    FIELD_STATUS
} FieldKind;

typedef struct {
    FieldKind kind;
    uint32_t index;
} TableField;

/* In the order of sorting. */
typedef enum { RANK_NUMBER, RANK_TEXT, RANK_INCOMPLETE, RANK_ABSENT } ValueRank;

typedef struct {
    double number;
    const char *text;
    ValueRank rank;
    uint32_t row;
} FieldValue;

typedef struct {
    TableField field;
    char *operand;
    FieldValue value;
    bool accepts_less, accepts_equal, accepts_greater;
    bool is_text_search; /* `operand` may be anywhere in the row's labels */
} Condition;

static bool find_name(GPtrArray *names, const char *name, const char *suffix, uint32_t *index)
{
    g_autofree char *stem =
        g_str_has_suffix(name, suffix) ? g_strndup(name, strlen(name) - strlen(suffix)) : NULL;
    return stem && g_ptr_array_find_with_equal_func(names, stem, g_str_equal, index);
}

static bool find_field(const MetricTable *table, const char *name, TableField *field, GError **err)
{
    const struct {
        GPtrArray *names;
        const char *suffix;
    } lists[] = {[FIELD_METRIC] = {table->metric_names, ""},
                 [FIELD_DEVIATION] = {table->deviations ? table->metric_names : NULL, "_sd"},
                 [FIELD_COUNT] = {table->deviations ? table->metric_names : NULL, "_n"},
                 [FIELD_PARAM] = {table->param_names, ""}};
    static const char *const fixed_names[] = {
        [FIELD_TASK] = "task", [FIELD_RUN] = "run", [FIELD_STATUS] = "status"};
    for (field->kind = 0; field->kind <= FIELD_STATUS; field->kind++)
        if (field->kind > FIELD_PARAM
                ? g_str_equal(name, fixed_names[field->kind])
                : lists[field->kind].names &&
                      find_name(lists[field->kind].names, name, lists[field->kind].suffix, &field->index))
            return true;
    g_autoptr(GPtrArray) names = g_ptr_array_copy(table->metric_names, NULL, NULL);
    g_ptr_array_extend(names, table->param_names, NULL, NULL);
    g_autofree char *suggestion = suggest_name_from_array(name, names);
    return fail(err, "there is no metric or param '%s'%s", name, suggestion);
}

static FieldValue parse_field_value(const char *text)
{
    FieldValue value = {.text = text, .rank = text ? RANK_TEXT : RANK_ABSENT};
    if (text && metric_parse_number(text, strlen(text), &value.number) && !isnan(value.number))
        value.rank = RANK_NUMBER;
    return value;
}

static FieldValue get_field_value(const MetricTable *table, const MetricRow *row, TableField field)
{
    if (field.kind >= FIELD_PARAM)
        return parse_field_value(field.kind == FIELD_PARAM  ? metric_row_get_param(row, field.index)
                                 : field.kind == FIELD_TASK ? row->task
                                 : field.kind == FIELD_RUN  ? row->run
                                                            : metric_row_status_names[row->status]);
    const MetricCell *cell = metric_row_find_cell(table, row, field.index);
    if (field.kind == FIELD_COUNT)
        return (FieldValue){.number = cell ? cell->count : 0, .rank = RANK_NUMBER};
    double number = !cell ? NAN
                    : field.kind == FIELD_METRIC
                        ? cell->value
                        : g_array_index(table->deviations, double, cell - (MetricCell *)table->cells->data);
    return (FieldValue){.number = number,
                        .rank = !isfinite(number)                    ? RANK_ABSENT
                                : metric_cell_is_complete(cell, row) ? RANK_NUMBER
                                                                     : RANK_INCOMPLETE};
}

/* The values have the same rank. */
static int compare_values(const FieldValue *a, const FieldValue *b)
{
    return a->rank == RANK_ABSENT ? 0
           : a->rank == RANK_TEXT ? strcmp(a->text, b->text)
                                  : (a->number > b->number) - (a->number < b->number);
}

static int compare_sort_keys(gconstpointer left, gconstpointer right, gpointer is_descending)
{
    const FieldValue *a = left, *b = right;
    return a->rank != b->rank ? (int)a->rank - (int)b->rank : (is_descending ? -1 : 1) * compare_values(a, b);
}

static bool sort_rows(MetricTable *table, const char *name, bool is_descending, GError **err)
{
    TableField field = {0};
    if (!find_field(table, name, &field, err))
        return false;
    g_autoptr(GArray) rows = g_array_copy(table->rows);
    g_autoptr(GArray) keys = g_array_sized_new(FALSE, FALSE, sizeof(FieldValue), rows->len);
    for (guint i = 0; i < rows->len; i++) {
        FieldValue key = get_field_value(table, metric_table_get_row(table, i), field);
        key.row = i;
        g_array_append_val(keys, key);
    }
    g_array_sort_with_data(keys, compare_sort_keys, GINT_TO_POINTER(is_descending)); /* stable */
    for (guint i = 0; i < rows->len; i++)
        g_array_index(table->rows, MetricRow, i) =
            g_array_index(rows, MetricRow, g_array_index(keys, FieldValue, i).row);
    return true;
}

static bool parse_condition(const MetricTable *table, const char *text, Condition *condition, GError **err)
{
    const char *start = strpbrk(text, "<>!=");
    if (!start) {
        *condition = (Condition){.operand = g_strstrip(g_strdup(text)), .is_text_search = true};
        return true;
    }
    size_t length = start[1] == '=' ? 2 : 1;
    g_autofree char *name = g_strstrip(g_strndup(text, (size_t)(start - text)));
    *condition = (Condition){.operand = g_strstrip(g_strdup(start + length)),
                             .accepts_less = *start == '<' || *start == '!',
                             .accepts_equal = *start == '=' || (*start != '!' && length == 2),
                             .accepts_greater = *start == '>' || *start == '!'};
    condition->value = parse_field_value(condition->operand);
    if (!find_field(table, name, &condition->field, err))
        return false;
    return condition->field.kind >= FIELD_PARAM || condition->value.rank == RANK_NUMBER ||
           fail(err, "the condition '%s' compares a metric with '%s', which is not a number", text,
                condition->operand);
}

static bool contains_text(const MetricRow *row, const char *text)
{
    for (uint32_t i = 0; i < row->param_count; i++)
        if (row->params[i] && strcasestr(row->params[i], text))
            return true;
    return (row->task && strcasestr(row->task, text)) ||
           strcasestr(metric_row_status_names[row->status], text);
}

/* An incomplete value meets no condition but "!=". */
static bool meets_condition(const MetricTable *table, const MetricRow *row, const Condition *condition)
{
    if (condition->is_text_search)
        return contains_text(row, condition->operand);
    FieldValue value = get_field_value(table, row, condition->field);
    if (value.rank != condition->value.rank)
        return condition->accepts_less && condition->accepts_greater;
    int order = compare_values(&value, &condition->value);
    return order < 0   ? condition->accepts_less
           : order > 0 ? condition->accepts_greater
                       : condition->accepts_equal;
}

static bool filter_rows(MetricTable *table, const char *text, GError **err)
{
    Condition condition = {0};
    bool is_valid = parse_condition(table, text, &condition, err);
    guint count = 0;
    for (guint i = 0; is_valid && i < table->rows->len; i++)
        if (meets_condition(table, metric_table_get_row(table, i), &condition))
            g_array_index(table->rows, MetricRow, count++) = *metric_table_get_row(table, i);
    g_array_set_size(table->rows, count);
    g_free(condition.operand);
    return is_valid;
}

/* Returns, for each metric of `table`, its column in `selection` or UINT32_MAX. */
static uint32_t *match_metrics(const MetricTable *table, const char *const *patterns, MetricTable *selection,
                               GError **err)
{
    GPtrArray *names = table->metric_names;
    g_autofree uint32_t *columns =
        memset(g_new(uint32_t, names->len + 1), 0xff, names->len * sizeof(uint32_t));
    for (; *patterns; patterns++) {
        bool is_found = false;
        for (guint i = 0; i < names->len; i++) {
            if (!g_pattern_match_simple(*patterns, names->pdata[i]))
                continue;
            is_found = true;
            if (columns[i] != UINT32_MAX)
                continue;
            columns[i] = selection->metric_names->len;
            g_ptr_array_add(selection->metric_names, names->pdata[i]);
        }
        if (!is_found && table->rows->len) {
            g_autofree char *suggestion = suggest_name_from_array(*patterns, names);
            error_set(err, ERROR_INPUT, "there is no metric '%s'%s", *patterns, suggestion);
            return NULL;
        }
    }
    return g_steal_pointer(&columns);
}

/* Returns a copy whose rows can be reordered. */
static MetricTable *select_metrics(MetricTable *table, const char *const *patterns, GError **err)
{
    g_autoptr(MetricTable) selection = metric_table_new(table);
    g_ptr_array_extend(selection->param_names, table->param_names, NULL, NULL);
    g_array_append_vals(selection->rows, table->rows->data, table->rows->len);
    if (!patterns || !*patterns) {
        g_ptr_array_extend(selection->metric_names, table->metric_names, NULL, NULL);
        g_array_unref(selection->cells);
        selection->cells = g_array_ref(table->cells);
        return g_steal_pointer(&selection);
    }
    g_autofree uint32_t *columns = match_metrics(table, patterns, selection, err);
    for (guint i = 0; columns && i < selection->rows->len; i++) {
        MetricRow *row = &g_array_index(selection->rows, MetricRow, i);
        const MetricCell *cells = metric_row_get_cells(table, row);
        row->first_cell = selection->cells->len;
        for (const MetricCell *cell = cells; cell < cells + row->cell_count; cell++)
            if (columns[cell->column] != UINT32_MAX)
                g_array_append_vals(selection->cells,
                                    (&(MetricCell){columns[cell->column], cell->count, cell->value}), 1);
        row->cell_count = selection->cells->len - row->first_cell;
    }
    return columns ? g_steal_pointer(&selection) : NULL;
}

MetricTable *metric_table_query(MetricTable *table, const MetricQuery *query, GError **err)
{
    g_autoptr(MetricTable) selection = select_metrics(table, query->metrics, err);
    if (!selection)
        return NULL;
    g_autoptr(MetricTable) result = query->mean_over && *query->mean_over
                                        ? metric_table_compute_means(selection, query->mean_over, err)
                                        : metric_table_ref(selection);
    if (!result || result->rows->len == 0)
        return g_steal_pointer(&result);
    for (const char *const *filter = query->filters; filter && *filter; filter++)
        if (!filter_rows(result, *filter, err))
            return NULL;
    return !query->sort || sort_rows(result, query->sort, query->is_descending, err)
               ? g_steal_pointer(&result)
               : NULL;
}
