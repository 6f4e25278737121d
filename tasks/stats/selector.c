#include "tasks/stats/selector.h"

#include "support/suggest.h"

#include <string.h>

struct Selector {
    GPtrArray *names, *values; /* of each term; both end in NULL */
    char *unlabelled_value;
};

Selector *selector_new(const char *text)
{
    Selector *selector = g_new0(Selector, 1);
    selector->names = g_ptr_array_new_with_free_func(g_free);
    selector->values = g_ptr_array_new_with_free_func(g_free);
    /* A comma ends a term only before another NAME=, because values such as 0.5,0.5 have commas. */
    g_auto(GStrv) terms = g_regex_split_simple(",(?=[^,=]+=)", text, 0, 0);
    for (char **term = terms; term && *term; term++) {
        char *equals = strchr(*term, '=');
        if (!equals) {
            selector->unlabelled_value = g_strstrip(g_strdup(*term));
            continue;
        }
        g_ptr_array_add(selector->names, g_strstrip(g_strndup(*term, (gsize)(equals - *term))));
        g_ptr_array_add(selector->values, g_strstrip(g_strdup(equals + 1)));
    }
    g_ptr_array_add(selector->names, NULL);
    g_ptr_array_add(selector->values, NULL);
    return selector;
}

void selector_free(Selector *selector)
{
    if (!selector)
        return;
    g_ptr_array_unref(selector->names);
    g_ptr_array_unref(selector->values);
    g_free(selector->unlabelled_value);
    g_free(selector);
}

const char *const *selector_get_names(const Selector *selector)
{
    return (const char *const *)selector->names->pdata;
}

static bool report_unknown_value(const char *label_name, const char *value, const GPtrArray *labels,
                                 GError **err)
{
    g_autoptr(GPtrArray) known_values = g_ptr_array_new();
    for (guint i = 0; i < labels->len; i++) {
        const Ids *levels = ((const Column *)labels->pdata[i])->levels;
        for (uint32_t level = 1; level < MIN(ids_get_count(levels), 100); level++)
            g_ptr_array_add(known_values, (gpointer)ids_get_name(levels, level));
    }
    g_autofree char *suggestion = suggest_name_from_array(value, known_values);
    return fail(err, "no %s is '%s'%s", label_name, value, suggestion);
}

/* Marks the rows that have `value` as one of the labels. If none has, each of its comma-separated parts must
 * be found. */
static bool mark_matching_rows(const GPtrArray *labels, const char *label_name, const char *value,
                               const Rows *rows, bool *marks, GError **err)
{
    bool found = false;
    for (guint i = 0; i < labels->len; i++) {
        const Column *label = labels->pdata[i];
        uint32_t code = ids_find(label->levels, value, strlen(value));
        found |= code != ID_NONE;
        for (guint position = 0; code != ID_NONE && position < rows->len; position++)
            marks[position] |= column_get_code(label, rows_get_row(rows, position)) == code;
    }
    if (found || !strchr(value, ','))
        return found || report_unknown_value(label_name, value, labels, err);
    g_auto(GStrv) parts = g_strsplit(value, ",", -1);
    for (char **part = parts; *part; part++)
        if (!mark_matching_rows(labels, label_name, g_strstrip(*part), rows, marks, err))
            return false;
    return true;
}

static Rows *select_marked_rows(const Rows *rows, const bool *marks)
{
    Rows *selected_rows = rows_new();
    for (guint position = 0; position < rows->len; position++)
        if (marks[position])
            g_array_append_vals(selected_rows, &g_array_index(rows, uint32_t, position), 1);
    return selected_rows;
}

static Rows *filter_by_any_label(const char *value, const DataFrame *frame, const Rows *rows, GError **err)
{
    g_autoptr(GPtrArray) labels = g_ptr_array_new();
    for (guint i = 0; i < frame->columns->len; i++) {
        Column *column = frame->columns->pdata[i];
        if (column->levels && g_ascii_strcasecmp(column->name, "user") != 0)
            g_ptr_array_add(labels, column);
    }
    g_autofree bool *marks = g_new0(bool, rows->len);
    return mark_matching_rows(labels, "label", value, rows, marks, err) ? select_marked_rows(rows, marks)
                                                                        : NULL;
}

static Rows *filter_by_label(const Selector *selector, const char *name, const DataFrame *frame,
                             const Rows *rows, bool include_empty, GError **err)
{
    g_autoptr(GPtrArray) label = labels_find_by_names(frame, CHOICES(name), err);
    if (!label)
        return NULL;
    g_autofree bool *marks = g_new0(bool, rows->len);
    for (guint position = 0; include_empty && position < rows->len; position++)
        marks[position] = column_get_code(label->pdata[0], rows_get_row(rows, position)) == 0;
    for (guint term = 0; selector->names->pdata[term]; term++)
        if (g_ascii_strcasecmp(selector->names->pdata[term], name) == 0 &&
            !mark_matching_rows(label, name, selector->values->pdata[term], rows, marks, err))
            return NULL;
    return select_marked_rows(rows, marks);
}

Rows *selector_filter_rows(const Selector *selector, const DataFrame *frame, const Rows *rows,
                           bool include_empty, GError **err)
{
    g_autoptr(Rows) selected_rows = selector->unlabelled_value
                                        ? filter_by_any_label(selector->unlabelled_value, frame, rows, err)
                                        : g_array_copy((Rows *)rows);
    for (const char *const *name = selector_get_names(selector); selected_rows && *name; name++) {
        g_autoptr(Rows) input_rows = g_steal_pointer(&selected_rows);
        selected_rows = filter_by_label(selector, *name, frame, input_rows, include_empty, err);
    }
    if (selected_rows && selected_rows->len == 0) {
        error_set(err, ERROR_INPUT, "no row matches all terms of the filter");
        return NULL;
    }
    return g_steal_pointer(&selected_rows);
}
