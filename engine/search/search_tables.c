#include "engine/search/search_tables.h"

#include "support/csv.h"
#include "support/metrics/metric_set.h"

#include <math.h>

/* Each cell is followed by a comma, which end_row() replaces. */
static void append_cell(GString *table, const char *prefix, const char *text)
{
    g_autofree char *cell = g_strconcat(prefix, text, NULL);
    csv_append_field(table, cell);
    g_string_append_c(table, ',');
}

static void end_row(GString *table)
{
    table->str[table->len - 1] = '\n';
}

static void append_number(GString *table, double value)
{
    if (!isnan(value))
        metric_append_number(table, value);
    g_string_append_c(table, ',');
}

/* Appends the names of the fields if `name_prefix` is not NULL, or else their values. */
static void append_fields(GString *table, const Search *search, uint32_t index, const char *name_prefix)
{
    g_auto(Arena) arena = {0};
    KeyValueList fields = search_format_fields(search, index, &arena);
    for (size_t i = 0; i < fields.count; i++)
        append_cell(table, name_prefix ? name_prefix : "",
                    name_prefix ? fields.items[i].name : fields.items[i].value);
}

static void append_objective_names(GString *table, const SearchSettings *settings, const char *prefix)
{
    for (size_t k = 0; k < settings->study.objective_count; k++)
        append_cell(table, prefix, settings->objectives[k].name);
}

static int compare_evaluations(const void *left, const void *right, void *search)
{
    const Evaluation *a = search_get_evaluation(search, *(const uint32_t *)left),
                     *b = search_get_evaluation(search, *(const uint32_t *)right);
    return a->rung != b->rung ? (int)a->rung - (int)b->rung : (int)a->trial - (int)b->trial;
}

static uint32_t *sort_by_rung_and_trial(const Search *search)
{
    uint32_t *order = g_new(uint32_t, search->evaluations->len);
    for (uint32_t i = 0; i < search->evaluations->len; i++)
        order[i] = i;
    qsort_r(order, search->evaluations->len, sizeof *order, compare_evaluations, (void *)search);
    return order;
}

char *search_format_trials(const Search *search)
{
    const SearchSettings *settings = search->settings;
    GString *table = g_string_new(NULL);
    append_fields(table, search, 0, "");
    g_string_append(table, settings->resource ? "rung,state," : "state,");
    append_objective_names(table, settings, "");
    append_objective_names(table, settings, "best_");
    end_row(table);
    double best[MAX_OBJECTIVES] = {0};
    g_autofree uint32_t *order = sort_by_rung_and_trial(search);
    for (uint32_t i = 0; i < search->evaluations->len; i++) {
        const Evaluation *evaluation = search_get_evaluation(search, order[i]);
        bool starts_rung = i == 0 || evaluation->rung != search_get_evaluation(search, order[i - 1])->rung;
        append_fields(table, search, order[i], NULL);
        if (settings->resource)
            append_number(table, evaluation->rung + 1);
        append_cell(table, "", evaluation->state == EVALUATION_DONE ? "done" : "failed");
        for (size_t k = 0; k < settings->study.objective_count; k++) {
            double value = evaluation->state == EVALUATION_DONE ? evaluation->values[k] : NAN;
            best[k] =
                starts_rung ? value : (settings->objectives[k].is_minimized ? fmin : fmax)(best[k], value);
            append_number(table, value);
        }
        for (size_t k = 0; k < settings->study.objective_count; k++)
            append_number(table, best[k]);
        end_row(table);
    }
    return g_string_free(table, FALSE);
}

char *search_format_best(const Search *search)
{
    GString *table = g_string_new(NULL);
    append_fields(table, search, 0, "");
    append_objective_names(table, search->settings, "");
    end_row(table);
    g_autoptr(GArray) best = search_find_best(search);
    for (guint row = 0; row < best->len; row++) {
        uint32_t index = g_array_index(best, uint32_t, row);
        append_fields(table, search, index, NULL);
        for (size_t k = 0; k < search->settings->study.objective_count; k++)
            append_number(table, search_get_evaluation(search, index)->values[k]);
        end_row(table);
    }
    return g_string_free(table, FALSE);
}

char *search_format_front(const Search *search)
{
    const Objective *objectives = search->settings->objectives;
    size_t objective_count = search->settings->study.objective_count;
    GString *table = g_string_new(NULL);
    for (size_t k = 0; k < objective_count; k++)
        append_cell(table, objectives[k].is_minimized ? "minus_" : "", objectives[k].name);
    append_fields(table, search, 0, "w_");
    end_row(table);
    g_autoptr(GArray) best = search_find_best(search);
    for (guint row = 0; row < best->len; row++) {
        uint32_t index = g_array_index(best, uint32_t, row);
        for (size_t k = 0; k < objective_count; k++) {
            double value = search_get_evaluation(search, index)->values[k];
            append_number(table, objectives[k].is_minimized ? 0 - value : value);
        }
        append_fields(table, search, index, NULL);
        end_row(table);
    }
    return g_string_free(table, FALSE);
}
