/* The plots `search-history` and `search-params`, of the trials of a search param or of `tune`. */
#include "tasks/plots/curve.h"

#include <math.h>

#define BEST_PREFIX "best_"
enum { MIN_LOG_RATIO = 30 };

typedef struct {
    PlotData *plot_data;
    const Column *trial;
    const Column *rung, *resource; /* NULL without halving */
    GPtrArray *variables, *objectives;
} TrialTable;

static void trial_table_clear(TrialTable *table)
{
    plot_data_free(table->plot_data);
    g_ptr_array_unref(table->variables);
    g_ptr_array_unref(table->objectives);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(TrialTable, trial_table_clear)

static const Column *find_best_column(const DataFrame *frame, const Column *objective)
{
    g_autofree char *name = g_strconcat(BEST_PREFIX, objective->name, NULL);
    return data_frame_find_column(frame, name);
}

/* A search writes trial, its variables, then state and the objectives. `tune` has only one objective, last.
 */
static void assign_column_roles(TrialTable *table, const DataFrame *frame)
{
    const Column *state = data_frame_find_column(frame, "state");
    bool is_past_state = false;
    for (guint i = 0; i < frame->columns->len; i++) {
        Column *column = frame->columns->pdata[i];
        is_past_state |= g_ascii_strcasecmp(column->name, "state") == 0;
        if (column->is_param || column == table->trial || column == state)
            continue;
        if (is_past_state ? find_best_column(frame, column) != NULL
                          : !state && i + 1 == frame->columns->len) {
            g_ptr_array_add(table->objectives, column);
        } else if (g_str_equal(column->name, "rung") && !column->levels && table->variables->len > 1) {
            table->rung = column;
            table->resource = g_ptr_array_steal_index(table->variables, table->variables->len - 1);
        } else if (!is_past_state) {
            g_ptr_array_add(table->variables, column);
        }
    }
}

/* Replaces `columns` by those that `setting` names, if it is set. */
static bool select_named_columns(const PlotData *plot_data, const char *setting, GPtrArray *columns,
                                 GError **err)
{
    const char *const *names = settings_get_optional_list(plot_data->design->settings, setting);
    if (names)
        g_ptr_array_set_size(columns, 0);
    for (; names && *names; names++) {
        Column *column = data_frame_require_column(plot_data->design->frame, *names, err);
        if (!column)
            return fail_with_context(err, "in the setting '%s'", setting);
        g_ptr_array_add(columns, column);
    }
    return true;
}

static bool load_trials(PlotContext *context, TrialTable *table, GError **err)
{
    *table = (TrialTable){plot_data_load(context, false, err), .variables = g_ptr_array_new(),
                          .objectives = g_ptr_array_new()};
    PlotData *plot_data = table->plot_data;
    if (!plot_data || !(table->trial = data_frame_require_numeric(plot_data->design->frame, "trial", err)))
        return false;
    DataFrame *frame = plot_data->design->frame;
    assign_column_roles(table, frame);
    for (guint i = 0; i < frame->columns->len; i++)
        if (!((const Column *)frame->columns->pdata[i])->is_param)
            g_ptr_array_remove(plot_data->design->labels, frame->columns->pdata[i]);
    if (!select_named_columns(plot_data, "x", table->variables, err) ||
        !select_named_columns(plot_data, "y", table->objectives, err))
        return false;
    for (guint i = 0; i < table->objectives->len; i++)
        if (!data_frame_require_numeric(frame, ((const Column *)table->objectives->pdata[i])->name, err))
            return false;
    return plot_data_split_series(plot_data, err);
}

/* True if the values are positive, and spread more evenly on a logarithmic scale. */
static bool should_use_log_axis(const Rows *rows, const Column *column)
{
    double min = INFINITY, max = -INFINITY;
    for (guint i = 0; i < rows->len; i++) {
        min = fmin(min, column_get_number(column, rows_get_row(rows, i)));
        max = fmax(max, column_get_number(column, rows_get_row(rows, i)));
    }
    guint low_count = 0;
    for (guint i = 0; i < rows->len; i++)
        low_count += column_get_number(column, rows_get_row(rows, i)) < min + (max - min) / 10;
    return min > 0 && max >= MIN_LOG_RATIO * min && low_count * 4 > rows->len;
}

typedef struct {
    Rows *rows;
    guint series;
} TrialGroup;

static void clear_group(void *group)
{
    g_array_unref(((TrialGroup *)group)->rows);
}

static guint intern_rung_series(const TrialTable *table, uint32_t row)
{
    if (!table->rung)
        return plot_data_intern_series(table->plot_data, row, MARK_POINTS);
    g_autofree char *series = plot_data_format_series_name(table->plot_data, row);
    g_autofree char *name = g_strdup_printf("%s%s%s %g", series, *series ? ", " : "", table->resource->name,
                                            column_get_number(table->resource, row));
    return figure_intern_series(table->plot_data->context->figure, name, MARK_POINTS);
}

/* Returns a TrialGroup for each rung of each search in the facet. */
static GArray *group_trials(const TrialTable *table, guint facet)
{
    const PlotData *plot_data = table->plot_data;
    GArray *groups = g_array_new(FALSE, FALSE, sizeof(TrialGroup));
    g_array_set_clear_func(groups, clear_group);
    g_autoptr(GPtrArray) labels = columns_merge(plot_data->series_labels, plot_data->design->pooled);
    g_autoptr(GPtrArray) searches = rows_group_by_labels(plot_data->facets->pdata[facet], labels);
    for (guint s = 0; s < searches->len; s++) {
        const Rows *rows = searches->pdata[s];
        TrialGroup group = {0};
        for (guint i = 0; i < rows->len; i++) {
            uint32_t row = rows_get_row(rows, i);
            if (i == 0 || (table->rung && column_get_number(table->rung, row) !=
                                              column_get_number(table->rung, rows_get_row(rows, i - 1)))) {
                group = (TrialGroup){g_array_new(FALSE, FALSE, sizeof row), intern_rung_series(table, row)};
                g_array_append_val(groups, group);
            }
            g_array_append_val(group.rows, row);
        }
    }
    return groups;
}

static void add_trial_marks(const TrialTable *table, Panel *panel, const TrialGroup *group, MarkKind kind,
                            const GArray *points)
{
    g_autofree char *name =
        labels_format_values(table->plot_data->design->labels, rows_get_row(group->rows, 0));
    panel_add_mark(panel, kind, group->series, (const Point *)points->data, points->len, name);
}

static bool draw_history(const TrialTable *table, Panel *panel, const TrialGroup *group,
                         const Column *objective, GError **err)
{
    const Design *design = table->plot_data->design;
    const Column *best = find_best_column(design->frame, objective);
    MetricDirection direction = design_get_direction(design, objective->name);
    if (!best && direction == DIRECTION_UNKNOWN)
        return fail(err, "the direction of '%s' is unknown; name it in 'higher' or 'lower'", objective->name);
    g_autoptr(GArray) points = curve_collect_points(group->rows, table->trial, objective, true);
    g_autoptr(GArray) values = curve_collect_points(group->rows, table->trial, best ? best : objective, true);
    g_autoptr(GArray) steps = g_array_new(FALSE, FALSE, sizeof(Point));
    double best_value = NAN;
    for (guint i = 0; i < values->len; i++) {
        Point point = g_array_index(values, Point, i);
        if (i > 0)
            g_array_append_vals(steps, &(Point){point.x, best_value}, 1);
        best_value = best ? point.y : (direction == DIRECTION_MINIMIZE ? fmin : fmax)(best_value, point.y);
        g_array_append_vals(steps, &(Point){point.x, best_value}, 1);
    }
    add_trial_marks(table, panel, group, MARK_POINTS, points);
    add_trial_marks(table, panel, group, MARK_LINE, steps);
    return true;
}

static bool build_history_plot(PlotContext *context, GError **err)
{
    g_auto(TrialTable) table = {0};
    if (!load_trials(context, &table, err))
        return false;
    context->figure->footnote = g_strdup("Points are trials; a line is the best value so far.");
    for (guint facet = 0; facet < table.plot_data->facets->len; facet++) {
        g_autoptr(GArray) groups = group_trials(&table, facet);
        for (guint k = 0; k < table.objectives->len; k++) {
            const Column *objective = table.objectives->pdata[k];
            Panel *panel =
                plot_data_add_panel(table.plot_data, facet, table.objectives->len, "trial", objective->name);
            panel->y.is_log = should_use_log_axis(table.plot_data->rows, objective);
            for (guint i = 0; i < groups->len; i++)
                if (!draw_history(&table, panel, &g_array_index(groups, TrialGroup, i), objective, err))
                    return false;
        }
    }
    return true;
}

/* Spreads the trials across their category's band by the golden ratio, so that equal values stay visible. */
static GArray *collect_category_points(const TrialTable *table, Axis *axis, const Rows *rows,
                                       const Column *variable, const Column *objective)
{
    GArray *points = g_array_new(FALSE, FALSE, sizeof(Point));
    for (guint i = 0; i < rows->len; i++) {
        uint32_t row = rows_get_row(rows, i);
        double offset = 0.5 * (fmod(column_get_number(table->trial, row) * 0.618034, 1) - 0.5);
        Point point = {axis_intern_category(axis, column_get_text(variable, row)) + offset,
                       column_get_number(objective, row)};
        g_array_append_val(points, point);
    }
    return points;
}

static void draw_variable(const TrialTable *table, guint facet, const GArray *groups, const Column *variable,
                          const Column *objective)
{
    const PlotData *plot_data = table->plot_data;
    bool is_numeric = data_frame_require_numeric(plot_data->design->frame, variable->name, NULL);
    Panel *panel =
        plot_data_add_panel(plot_data, facet, table->variables->len, variable->name, objective->name);
    panel->x.is_log = is_numeric && should_use_log_axis(plot_data->rows, variable);
    panel->y.is_log = should_use_log_axis(plot_data->rows, objective);
    for (guint i = 0; i < groups->len; i++) {
        const TrialGroup *group = &g_array_index(groups, TrialGroup, i);
        g_autoptr(GArray) points =
            is_numeric ? curve_collect_points(group->rows, variable, objective, false)
                       : collect_category_points(table, &panel->x, group->rows, variable, objective);
        add_trial_marks(table, panel, group, MARK_POINTS, points);
    }
}

static bool build_params_plot(PlotContext *context, GError **err)
{
    g_auto(TrialTable) table = {0};
    if (!load_trials(context, &table, err))
        return false;
    for (guint facet = 0; facet < table.plot_data->facets->len; facet++) {
        g_autoptr(GArray) groups = group_trials(&table, facet);
        for (guint k = 0; k < table.objectives->len; k++)
            for (guint i = 0; i < table.variables->len; i++)
                draw_variable(&table, facet, groups, table.variables->pdata[i], table.objectives->pdata[k]);
    }
    return true;
}

const Plot plot_search_history = {
    .variant = {.name = "search-history", .help = "each trial's value, and the best so far"},
    .heading = "Best value by trial",
    .inputs = CHOICES("trials", "data"),
    .build = build_history_plot,
};

const Plot plot_search_params = {
    .variant = {.name = "search-params", .help = "the objective against each variable of a search"},
    .heading = "Objective by variable",
    .inputs = CHOICES("trials", "data"),
    .build = build_params_plot,
};
