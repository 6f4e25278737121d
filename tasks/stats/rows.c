#include "tasks/stats/rows.h"

#include <string.h>

Rows *rows_new(void)
{
    return g_array_new(FALSE, FALSE, sizeof(uint32_t));
}

Rows *rows_select_all(const DataFrame *frame)
{
    Rows *rows = g_array_set_size(rows_new(), frame->row_count);
    for (uint32_t row = 0; row < frame->row_count; row++)
        g_array_index(rows, uint32_t, row) = row;
    return rows;
}

bool rows_have_equal_labels(const GPtrArray *labels, uint32_t row, uint32_t other)
{
    for (guint i = 0; i < labels->len; i++)
        if (column_get_code(labels->pdata[i], row) != column_get_code(labels->pdata[i], other))
            return false;
    return true;
}

static GBytes *build_group_key(const GPtrArray *labels, uint32_t row)
{
    uint32_t *codes = g_new(uint32_t, labels->len);
    for (guint i = 0; i < labels->len; i++)
        codes[i] = column_get_code(labels->pdata[i], row);
    return g_bytes_new_take(codes, labels->len * sizeof(uint32_t));
}

GPtrArray *rows_group_by_labels(const Rows *rows, const GPtrArray *labels)
{
    GPtrArray *groups = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    g_autoptr(GHashTable) by_key =
        g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
    for (guint first = 0, end = 0; first < rows->len; first = end) {
        while (end < rows->len &&
               rows_have_equal_labels(labels, rows_get_row(rows, first), rows_get_row(rows, end)))
            end++;
        g_autoptr(GBytes) key = build_group_key(labels, rows_get_row(rows, first));
        Rows *group = g_hash_table_lookup(by_key, key);
        if (!group) {
            g_ptr_array_add(groups, group = rows_new());
            g_hash_table_insert(by_key, g_steal_pointer(&key), group);
        }
        g_array_append_vals(group, &g_array_index(rows, uint32_t, first), end - first);
    }
    return groups;
}

Rows *rows_get_first_rows(const GPtrArray *groups)
{
    Rows *first_rows = rows_new();
    for (guint i = 0; i < groups->len; i++)
        g_array_append_vals(first_rows, ((const Rows *)groups->pdata[i])->data, 1);
    return first_rows;
}

/* True if each label of `row` is empty or equals that of `reference_row`. */
static bool matches_with_wildcards(const GPtrArray *labels, uint32_t row, uint32_t reference_row)
{
    for (guint i = 0; i < labels->len; i++) {
        uint32_t code = column_get_code(labels->pdata[i], row);
        if (code != 0 && code != column_get_code(labels->pdata[i], reference_row))
            return false;
    }
    return true;
}

static bool has_empty_label(const GPtrArray *labels, uint32_t row)
{
    for (guint i = 0; i < labels->len; i++)
        if (column_get_code(labels->pdata[i], row) == 0)
            return true;
    return false;
}

static gint compare_rows(gconstpointer a, gconstpointer b)
{
    uint32_t x = *(const uint32_t *)a, y = *(const uint32_t *)b;
    return (x > y) - (x < y);
}

GPtrArray *rows_group_with_wildcards(const Rows *rows, const GPtrArray *labels, Rows *first_rows)
{
    g_autoptr(GPtrArray) exact = rows_group_by_labels(rows, labels);
    g_autoptr(Rows) exact_first_rows = rows_get_first_rows(exact);
    g_autoptr(GPtrArray) shared = g_ptr_array_new();
    GPtrArray *groups = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    for (guint i = 0; i < exact->len; i++) {
        bool is_shared = false;
        for (guint j = 0;
             j < exact->len && !is_shared && has_empty_label(labels, rows_get_row(exact_first_rows, i)); j++)
            is_shared = i != j && matches_with_wildcards(labels, rows_get_row(exact_first_rows, i),
                                                         rows_get_row(exact_first_rows, j));
        g_ptr_array_add(is_shared ? shared : groups,
                        is_shared ? exact->pdata[i] : g_array_ref(exact->pdata[i]));
    }
    for (guint i = 0; i < groups->len; i++) {
        Rows *group = groups->pdata[i];
        uint32_t first_row = rows_get_row(group, 0);
        g_array_append_val(first_rows, first_row);
        for (guint j = 0; j < shared->len; j++) {
            const Rows *shared_rows = shared->pdata[j];
            if (matches_with_wildcards(labels, rows_get_row(shared_rows, 0), first_row))
                g_array_append_vals(group, shared_rows->data, shared_rows->len);
        }
        if (shared->len)
            g_array_sort(group, compare_rows);
    }
    return groups;
}

GPtrArray *labels_select_varying(const GPtrArray *labels, const Rows *rows, bool skip_empty)
{
    GPtrArray *varying = g_ptr_array_new();
    for (guint i = 0; i < labels->len; i++) {
        uint32_t previous_code = ID_NONE;
        for (guint position = 0; position < rows->len; position++) {
            uint32_t code = column_get_code(labels->pdata[i], rows_get_row(rows, position));
            if (skip_empty && code == 0)
                continue;
            if (previous_code != ID_NONE && code != previous_code) {
                g_ptr_array_add(varying, labels->pdata[i]);
                break;
            }
            previous_code = code;
        }
    }
    return varying;
}

static bool has_unique_group_names(const GPtrArray *labels, const GPtrArray *groups)
{
    g_autoptr(GHashTable) names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_hash_table_add(names, g_strdup(""));
    for (guint i = 0; i < groups->len; i++)
        if (!g_hash_table_add(names, labels_format_values(labels, rows_get_row(groups->pdata[i], 0))))
            return false;
    return true;
}

GPtrArray *labels_select_distinguishing(const GPtrArray *labels, const Rows *rows)
{
    g_autoptr(GPtrArray) varying = labels_select_varying(labels, rows, false);
    g_autoptr(GPtrArray) groups = rows_group_by_labels(rows, varying);
    /* First without the labels that some rows lack and the rest agree on. */
    for (int include_constant = 0; include_constant < 2; include_constant++) {
        g_autoptr(GPtrArray) subset = labels_select_varying(varying, rows, !include_constant);
        for (guint i = subset->len; i-- > 0;)
            if (g_str_equal(((const Column *)subset->pdata[i])->name, SOURCE_LABEL))
                g_ptr_array_remove_index(subset, i);
        if (has_unique_group_names(subset, groups))
            return g_steal_pointer(&subset);
    }
    return g_steal_pointer(&varying);
}

GPtrArray *columns_subtract(const GPtrArray *columns, const GPtrArray *other)
{
    GPtrArray *remaining = g_ptr_array_new();
    for (guint i = 0; i < columns->len; i++)
        if (!other || !g_ptr_array_find((GPtrArray *)other, columns->pdata[i], NULL))
            g_ptr_array_add(remaining, columns->pdata[i]);
    return remaining;
}

GPtrArray *columns_merge(const GPtrArray *columns, const GPtrArray *other)
{
    GPtrArray *merged = columns_subtract(columns, NULL);
    if (other)
        g_ptr_array_extend_and_steal(merged, columns_subtract(other, columns));
    return merged;
}

GPtrArray *labels_find_by_names(const DataFrame *frame, const char *const *names, GError **err)
{
    g_autoptr(GPtrArray) labels = g_ptr_array_new();
    for (; names && *names; names++) {
        Column *label = data_frame_require_label(frame, *names, err);
        if (!label)
            return NULL;
        g_ptr_array_add(labels, label);
    }
    return g_steal_pointer(&labels);
}

static bool is_self_descriptive(const char *value)
{
    for (const char *c = value; *c; c++)
        if (!strchr("0123456789+-.,:;/eE ", *c))
            return !names_contain(CHOICES("true", "false", "yes", "no", "on", "off", "none"), value);
    return !strpbrk(value, "0123456789");
}

char *labels_format_values(const GPtrArray *labels, uint32_t row)
{
    GString *text = g_string_new(NULL);
    for (guint i = 0; i < labels->len; i++) {
        const Column *label = labels->pdata[i];
        const char *value = column_get_text(label, row);
        if (!*value)
            continue;
        if (text->len)
            g_string_append(text, ", ");
        if (!is_self_descriptive(value))
            g_string_append_printf(text, "%s=", label->name);
        g_string_append(text, value);
    }
    return g_string_free(text, FALSE);
}
