#include "tasks/plots/draw/figure.h"

#include <math.h>

static void mark_clear(gpointer data)
{
    Mark *mark = data;
    g_array_unref(mark->points);
    g_free(mark->text);
}

static void axis_clear(Axis *axis)
{
    g_free(axis->label);
    g_free(axis->range_key);
    g_clear_pointer(&axis->categories, g_ptr_array_unref);
}

static void panel_free(gpointer data)
{
    Panel *panel = data;
    g_free(panel->title);
    axis_clear(&panel->x);
    axis_clear(&panel->y);
    g_array_unref(panel->marks);
    g_free(panel);
}

static void series_clear(gpointer series)
{
    g_free(((Series *)series)->name);
}

Figure *figure_new(void)
{
    Figure *figure = g_new0(Figure, 1);
    figure->panels = g_ptr_array_new_with_free_func(panel_free);
    figure->series = g_array_new(FALSE, FALSE, sizeof(Series));
    g_array_set_clear_func(figure->series, series_clear);
    return figure;
}

void figure_free(Figure *figure)
{
    if (!figure)
        return;
    g_ptr_array_unref(figure->panels);
    g_array_unref(figure->series);
    g_free(figure->footnote);
    g_free(figure);
}

guint figure_intern_series(Figure *figure, const char *name, MarkKind legend_kind)
{
    guint style = 0;
    for (guint i = 0; i < figure->series->len; i++) {
        const Series *series = &g_array_index(figure->series, Series, i);
        if (mark_is_selected(series->legend_kind) != mark_is_selected(legend_kind))
            continue;
        if (g_str_equal(series->name, name))
            return i;
        style++;
    }
    g_array_append_vals(figure->series, &(Series){g_strdup(name), legend_kind, style, 0}, 1);
    return figure->series->len - 1;
}

Panel *figure_add_panel(Figure *figure, const char *title, const char *x_label, const char *y_label)
{
    Panel *panel = g_new(Panel, 1);
    *panel = (Panel){.title = g_strdup(title),
                     .x = {.label = g_strdup(x_label), .range_key = g_strdup(x_label)},
                     .y = {.label = g_strdup(y_label), .range_key = g_strdup(y_label)},
                     .marks = g_array_new(FALSE, FALSE, sizeof(Mark)),
                     .bands_per_category = 1};
    g_array_set_clear_func(panel->marks, mark_clear);
    g_ptr_array_add(figure->panels, panel);
    return panel;
}

void panel_add_mark(Panel *panel, MarkKind kind, guint series, const Point *points, size_t count,
                    const char *text)
{
    Mark mark = {kind, series, g_array_sized_new(FALSE, FALSE, sizeof(Point), (guint)count), g_strdup(text)};
    for (size_t i = 0; i < count; i++)
        if (!isnan(points[i].x) && !isnan(points[i].y))
            g_array_append_val(mark.points, points[i]);
    if (mark.points->len)
        g_array_append_val(panel->marks, mark);
    else
        mark_clear(&mark);
}

void panel_add_rectangle(Panel *panel, MarkKind kind, guint series, Point from, Point to, const char *text)
{
    panel_add_mark(panel, kind, series, (Point[]){from, {to.x, from.y}, to, {from.x, to.y}}, 4, text);
}

guint axis_intern_category(Axis *axis, const char *name)
{
    if (!axis->categories)
        axis->categories = g_ptr_array_new_with_free_func(g_free);
    guint index = axis->categories->len;
    if (!g_ptr_array_find_with_equal_func(axis->categories, name, g_str_equal, &index))
        g_ptr_array_add(axis->categories, g_strdup(name));
    return index;
}
