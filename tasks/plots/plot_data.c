#include "tasks/plots/plot_data.h"

#include "tasks/stats/grouped_input.h"
#include "tasks/stats/selector.h"

enum {
    MAX_FACETS = 200,
    MAX_SERIES = 100,
    MAX_CATEGORIES = 1000,
    MAX_DEFAULT_SERIES = 6,
    MAX_LISTED_VALUES = 40
};

const char *const statistic_columns[] = {
    "mean",      "low", "high", "n", "sd",         "level",  "mean_a", "mean_b",  "difference",
    "statistic", "df",  "df2",  "p", "p_adjusted", "effect", "alpha",  "missing", NULL};

static const char *const *get_list_setting(const PlotData *plot_data, const char *setting)
{
    return settings_get_optional_list(task_get_settings(plot_data->context->task), setting);
}

static GStrv collect_label_names(const PlotData *plot_data, const Selector *where, bool x_is_labels)
{
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    g_strv_builder_addv(names, (const char **)selector_get_names(where));
    for (const char *const *setting = CHOICES("series", "facet", "x"); *setting; setting++)
        if (get_list_setting(plot_data, *setting) && (!g_str_equal(*setting, "x") || x_is_labels))
            g_strv_builder_addv(names, (const char **)get_list_setting(plot_data, *setting));
    g_auto(GStrv) extra_names = g_strv_builder_end(names);
    return design_list_label_names(task_get_settings(plot_data->context->task),
                                   (const char *const *)extra_names);
}

/* Appends the rows of `solution`, marked with the label SOLUTION_LABEL. */
static bool read_solutions(DataFrame *frame, const Task *task, const DataFrameOptions *options, GError **err)
{
    DataFrameOptions solution_options = *options;
    solution_options.extra_label_value = "yes";
    solution_options.extra_label = SOLUTION_LABEL;
    return data_frame_read_files(frame, task_get_gathered_input(task, "solution"), &solution_options, err);
}

static DataFrame *read_input(PlotData *plot_data, const char *const *labels, GError **err)
{
    const PlotContext *context = plot_data->context;
    bool is_front = g_str_equal(context->input, "front");
    plot_data->is_summary = names_contain(CHOICES("intervals", "tests"), context->input);
    DataFrameOptions options = {
        .labels = plot_data->is_summary ? NULL : labels,
        .numbers = plot_data->is_summary ? statistic_columns : NULL,
        .skip_prefix =
            is_front && !get_list_setting(plot_data, "x") && !get_list_setting(plot_data, "y") ? "w_" : NULL};
    g_autoptr(DataFrame) frame = data_frame_new();
    if (!data_frame_read_files(frame, task_get_gathered_input(context->task, context->input), &options,
                               err) ||
        (is_front && context->plot->marks_solutions && !read_solutions(frame, context->task, &options, err)))
        return NULL;
    if (frame->row_count == 0) {
        error_set(err, ERROR_INPUT, "the input '%s' names no file", context->input);
        return NULL;
    }
    return g_steal_pointer(&frame);
}

static char *format_label_values(const PlotData *plot_data, const Column *label, const char *separator)
{
    g_autoptr(GPtrArray) single_label = g_ptr_array_new();
    g_ptr_array_add(single_label, (gpointer)label);
    g_autoptr(GPtrArray) partitions = rows_group_by_labels(plot_data->rows, single_label);
    GString *values = g_string_new(NULL);
    for (guint i = 0; i < MIN(partitions->len, MAX_LISTED_VALUES); i++) {
        const char *value = column_get_text(label, rows_get_row(partitions->pdata[i], 0));
        g_string_append_printf(values, "%s%s", values->len && *value ? separator : "", value);
    }
    if (partitions->len > MAX_LISTED_VALUES)
        g_string_append_printf(values, " and %u more", partitions->len - MAX_LISTED_VALUES);
    return g_string_free(values, FALSE);
}

static void add_label_metadata(const PlotData *plot_data, const Column *label, const char *role)
{
    g_autofree char *name = g_strconcat(label->name, role, NULL);
    g_autofree char *values = format_label_values(plot_data, label, " · ");
    plot_context_add_metadata(plot_data->context, name, values);
}

static void set_scope(const PlotData *plot_data)
{
    g_autoptr(GString) scope = g_string_new(NULL);
    for (guint i = 0; i < plot_data->design->pooled->len; i++) {
        const Column *label = plot_data->design->pooled->pdata[i];
        g_autofree char *values = format_label_values(plot_data, label, ", ");
        g_string_append_printf(scope, "%s%s %s", i ? "; " : "", label->name, values);
    }
    if (scope->len > 0 && !plot_data->context->scope)
        plot_data->context->scope = g_strdup(scope->str);
}

/* Applies the setting `first`. As with `where`, a row that lacks the label is retained. */
static bool filter_first_value(PlotData *plot_data, GError **err)
{
    const char *name = plot_context_get_setting(plot_data->context, "first", NULL);
    if (!name)
        return true;
    const Column *label = data_frame_require_label(plot_data->design->frame, name, err);
    if (!label)
        return fail_with_context(err, "in the setting 'first'");
    uint32_t first_code = 0;
    guint retained_count = 0;
    for (guint position = 0; position < plot_data->rows->len; position++) {
        uint32_t row = rows_get_row(plot_data->rows, position), code = column_get_code(label, row);
        first_code = first_code ? first_code : code;
        if (code == 0 || code == first_code)
            g_array_index(plot_data->rows, uint32_t, retained_count++) = row;
    }
    g_array_set_size(plot_data->rows, retained_count);
    return true;
}

static void add_metadata(const PlotData *plot_data)
{
    for (guint i = 0; i < plot_data->design->labels->len; i++)
        if (!g_str_equal(((const Column *)plot_data->design->labels->pdata[i])->name, SOLUTION_LABEL))
            add_label_metadata(plot_data, plot_data->design->labels->pdata[i], "");
    for (guint i = 0; i < plot_data->design->pooled->len; i++)
        add_label_metadata(plot_data, plot_data->design->pooled->pdata[i], " (pooled)");
    for (const char *const *name = CHOICES("method", "test", "correction"); plot_data->is_summary && *name;
         name++) {
        const Column *column = data_frame_find_column(plot_data->design->frame, *name);
        if (column && column->levels)
            add_label_metadata(plot_data, column, "");
    }
}

/* The outputs of `ci` and `compare` are already pooled, so every non-statistic column is a label. */
static Design *create_summary_design(DataFrame *frame, const Settings *settings, bool is_tests)
{
    Design *design = design_new_empty(frame, settings);
    for (guint i = 0; i < frame->columns->len; i++) {
        Column *column = frame->columns->pdata[i];
        if (column->levels && !names_contain(is_tests ? test_columns : interval_columns, column->name))
            g_ptr_array_add(design->labels, column);
    }
    return design;
}

PlotData *plot_data_load(PlotContext *context, bool x_is_labels, GError **err)
{
    const Settings *settings = task_get_settings(context->task);
    g_autoptr(PlotData) plot_data = g_new0(PlotData, 1);
    plot_data->context = context;
    g_autoptr(Selector) where = selector_new(plot_context_get_setting(context, "where", ""));
    g_auto(GStrv) names = collect_label_names(plot_data, where, x_is_labels);
    DataFrame *frame = read_input(plot_data, (const char *const *)names, err);
    if (!frame)
        return NULL;
    plot_data->design = plot_data->is_summary
                            ? create_summary_design(frame, settings, g_str_equal(context->input, "tests"))
                            : design_new(frame, settings, NULL, err);
    if (!plot_data->design)
        return NULL;
    g_autoptr(Rows) all_rows = rows_select_all(frame);
    if (!(plot_data->rows = selector_filter_rows(where, frame, all_rows, true, err))) {
        error_add_context(err, "in the setting 'where'");
        return NULL;
    }
    if (!filter_first_value(plot_data, err))
        return NULL;
    add_metadata(plot_data);
    set_scope(plot_data);
    return g_steal_pointer(&plot_data);
}

void plot_data_free(PlotData *plot_data)
{
    if (!plot_data)
        return;
    design_free(plot_data->design);
    g_clear_pointer(&plot_data->rows, g_array_unref);
    g_clear_pointer(&plot_data->facet_labels, g_ptr_array_unref);
    g_clear_pointer(&plot_data->series_labels, g_ptr_array_unref);
    g_clear_pointer(&plot_data->category_labels, g_ptr_array_unref);
    g_clear_pointer(&plot_data->facets, g_ptr_array_unref);
    g_clear_pointer(&plot_data->facet_first_rows, g_array_unref);
    g_free(plot_data);
}

GPtrArray *plot_data_select_columns(const PlotData *plot_data, const char *setting, const Column *except,
                                    GError **err)
{
    g_autoptr(GPtrArray) columns = g_ptr_array_new();
    for (const char *const *name = get_list_setting(plot_data, setting); name && *name; name++) {
        Column *column = data_frame_require_numeric(plot_data->design->frame, *name, err);
        if (!column) {
            error_add_context(err, "in the setting '%s'", setting);
            return NULL;
        }
        g_ptr_array_add(columns, column);
    }
    for (guint i = 0; !get_list_setting(plot_data, setting) && i < plot_data->design->measured->len; i++) {
        Column *column = plot_data->design->measured->pdata[i];
        if (column != except && !g_str_has_prefix(column->name, "w_"))
            g_ptr_array_add(columns, column);
    }
    if (columns->len == 0) {
        error_set(err, ERROR_INPUT, "%s has no column of numbers for '%s'",
                  plot_data->design->frame->first_path, setting);
        return NULL;
    }
    return g_steal_pointer(&columns);
}

void plot_data_exclude_labels(PlotData *plot_data, const GPtrArray *labels)
{
    for (guint i = 0; i < labels->len; i++)
        g_ptr_array_remove(plot_data->design->labels, labels->pdata[i]);
}

static guint count_partitions(const Rows *rows, const GPtrArray *labels)
{
    g_autoptr(GPtrArray) partitions = rows_group_by_labels(rows, labels);
    return partitions->len;
}

/* A pooled label, such as the fold, is no longer pooled if `setting` names it. */
static bool resolve_label_setting(PlotData *plot_data, const char *setting, GPtrArray **labels, GError **err)
{
    if (!(*labels =
              labels_find_by_names(plot_data->design->frame, get_list_setting(plot_data, setting), err)))
        return fail_with_context(err, "in the setting '%s'", setting);
    for (guint i = 0; i < (*labels)->len; i++) {
        g_ptr_array_remove(plot_data->design->pooled, (*labels)->pdata[i]);
        if (!g_ptr_array_find(plot_data->design->labels, (*labels)->pdata[i], NULL))
            g_ptr_array_add(plot_data->design->labels, (*labels)->pdata[i]);
    }
    return true;
}

/* The labels that vary and that no setting names. */
static GPtrArray *find_unassigned_labels(const PlotData *plot_data)
{
    g_autoptr(GPtrArray) assigned = columns_merge(plot_data->facet_labels, plot_data->series_labels);
    g_autoptr(GPtrArray) remaining = columns_subtract(plot_data->design->labels, assigned);
    return labels_select_varying(remaining, plot_data->rows, !plot_data->category_labels);
}

static bool check_count(guint count, guint max_count, const char *description, GError **err)
{
    return count <= max_count || fail(err,
                                      "%u %s are too many to show (at most %u); filter rows with 'where', or "
                                      "check 'pool', 'unit' and 'by'",
                                      count, description, max_count);
}

static bool create_facets(PlotData *plot_data, GError **err)
{
    if (!check_count(count_partitions(plot_data->rows, plot_data->series_labels), MAX_SERIES, "series",
                     err) ||
        !check_count(count_partitions(plot_data->rows, plot_data->facet_labels), MAX_FACETS, "panels", err))
        return false;
    plot_data->facet_first_rows = rows_new();
    plot_data->facets =
        rows_group_with_wildcards(plot_data->rows, plot_data->facet_labels, plot_data->facet_first_rows);
    return true;
}

bool plot_data_split_series(PlotData *plot_data, GError **err)
{
    if (!resolve_label_setting(plot_data, "facet", &plot_data->facet_labels, err) ||
        !resolve_label_setting(plot_data, "series", &plot_data->series_labels, err))
        return false;
    g_autoptr(GPtrArray) remaining = find_unassigned_labels(plot_data);
    for (guint i = 0; i < remaining->len; i++) {
        g_ptr_array_add(plot_data->series_labels, remaining->pdata[i]);
        bool has_too_many_series =
            i > 0 && !get_list_setting(plot_data, "facet") &&
            count_partitions(plot_data->rows, plot_data->series_labels) > MAX_DEFAULT_SERIES;
        if (get_list_setting(plot_data, "series") || has_too_many_series)
            g_ptr_array_add(
                plot_data->facet_labels,
                g_ptr_array_remove_index(plot_data->series_labels, plot_data->series_labels->len - 1));
    }
    return create_facets(plot_data, err);
}

bool plot_data_split_categories(PlotData *plot_data, GError **err)
{
    if (!resolve_label_setting(plot_data, "facet", &plot_data->facet_labels, err) ||
        !resolve_label_setting(plot_data, "series", &plot_data->series_labels, err) ||
        !resolve_label_setting(plot_data, "x", &plot_data->category_labels, err))
        return false;
    g_autoptr(GPtrArray) unassigned = find_unassigned_labels(plot_data);
    g_autoptr(GPtrArray) remaining = columns_subtract(unassigned, plot_data->category_labels);
    GPtrArray **target_labels = !get_list_setting(plot_data, "x")       ? &plot_data->category_labels
                                : get_list_setting(plot_data, "series") ? &plot_data->facet_labels
                                                                        : &plot_data->series_labels;
    g_ptr_array_extend_and_steal(*target_labels, labels_select_distinguishing(remaining, plot_data->rows));
    return check_count(count_partitions(plot_data->rows, plot_data->category_labels), MAX_CATEGORIES,
                       "groups", err) &&
           create_facets(plot_data, err);
}

char *plot_data_format_facet_name(const PlotData *plot_data, guint facet)
{
    return labels_format_values(plot_data->facet_labels, rows_get_row(plot_data->facet_first_rows, facet));
}

/* Returns the name of the input that `row` was read from, or NULL if there is only one input. */
static const char *get_row_source(const PlotData *plot_data, uint32_t row)
{
    const Column *source = data_frame_find_column(plot_data->design->frame, SOURCE_LABEL);
    return source && source->levels && ids_get_count(source->levels) > 2 ? column_get_text(source, row)
                                                                         : NULL;
}

char *plot_data_format_series_name(const PlotData *plot_data, uint32_t row)
{
    g_autofree char *name = labels_format_values(plot_data->series_labels, row);
    if (*name || plot_data->series_labels->len == 0)
        return g_steal_pointer(&name);
    return g_strdup(get_row_source(plot_data, row) ? get_row_source(plot_data, row) : "other");
}

char *plot_data_format_category_name(const PlotData *plot_data, uint32_t row)
{
    g_autofree char *name = labels_format_values(plot_data->category_labels, row);
    if (*name)
        return g_steal_pointer(&name);
    g_autofree char *shared = labels_format_values(plot_data->design->labels, row);
    bool is_only_group = plot_data->series_labels->len + plot_data->facet_labels->len == 0;
    return g_strdup(get_row_source(plot_data, row) ? get_row_source(plot_data, row)
                    : is_only_group && *shared     ? shared
                                                   : "all");
}

char *plot_data_format_full_name(const PlotData *plot_data, uint32_t row)
{
    g_autoptr(GPtrArray) labels = columns_merge(
        plot_data->design->labels, plot_data->category_labels ? NULL : plot_data->design->pooled);
    return labels_format_values(labels, row);
}

char *plot_data_format_pooled_name(const PlotData *plot_data)
{
    g_autoptr(GPtrArray) varying = labels_select_varying(plot_data->design->pooled, plot_data->rows, true);
    GString *name = g_string_new(NULL);
    for (guint i = 0; i < varying->len; i++)
        g_string_append_printf(name, "%s%s", i ? " and " : "", ((const Column *)varying->pdata[i])->name);
    return g_string_free(name, varying->len == 0);
}

Panel *plot_data_add_panel(const PlotData *plot_data, guint facet, guint count, const char *x_label,
                           const char *y_label)
{
    Figure *figure = plot_data->context->figure;
    if (count > 1 && count <= 4 && (plot_data->facets->len > 1 || plot_data->category_labels))
        figure->column_count = count;
    else if (plot_data->category_labels)
        figure->column_count = count > 1 ? 3 : 2;
    g_autofree char *title = plot_data_format_facet_name(plot_data, facet);
    return figure_add_panel(figure, title, x_label, y_label);
}

guint plot_data_intern_series(const PlotData *plot_data, uint32_t row, MarkKind legend_kind)
{
    g_autofree char *name = plot_data_format_series_name(plot_data, row);
    return figure_intern_series(
        plot_data->context->figure,
        !*name && get_row_source(plot_data, row) ? get_row_source(plot_data, row) : name, legend_kind);
}

CategoryBand *plot_data_assign_bands(const PlotData *plot_data, Panel *panel, const Rows *first_rows)
{
    CategoryBand *bands = g_new0(CategoryBand, first_rows->len + 1);
    g_autofree guint *band_counts = g_new0(guint, first_rows->len + 1);
    g_autofree guint *order = g_new0(guint, first_rows->len + 1);
    for (guint i = 0; i < first_rows->len; i++) {
        g_autofree char *name = plot_data_format_category_name(plot_data, rows_get_row(first_rows, i));
        guint category = axis_intern_category(&panel->y, name);
        bands[i].centre = category;
        order[i] = band_counts[category]++;
        panel->bands_per_category = MAX(panel->bands_per_category, band_counts[category]);
    }
    for (guint i = 0; i < first_rows->len; i++) {
        double band_width = 0.76 / panel->bands_per_category;
        bands[i].centre += band_width * (order[i] - (band_counts[(guint)bands[i].centre] - 1) / 2.0);
        bands[i].half_width = 0.45 * band_width;
    }
    return bands;
}
