/* Lays out a figure from the top: title, legend, rows of panels, footnote. */
#include "tasks/plots/draw/marks.h"

#include <math.h>

/* In points: a paper's column is 85 mm wide, and its text 175 mm. */
enum {
    COLUMN_WIDTH_POINTS = 241,
    TEXT_WIDTH_POINTS = 496,
    MARGIN_POINTS = 4,
    GAP_POINTS = 12,
    TICK_LENGTH_POINTS = 2,
    MIN_PLOT_WIDTH_POINTS = 30
};
static const double LINE_SPACING = 1.25, MAX_VALUE = 1e100;

typedef struct {
    const Figure *figure;
    const LayoutOptions *options;
    TextLayout *text_layout;
    Drawing *drawing;
    Font small, normal, bold;
    guint column_count;
    Viewport *viewports;
    double *margins; /* left of each column of panels */
    double category_width, plot_width;
} FigureLayout;

static double get_line_height(Font font)
{
    return LINE_SPACING * font.size;
}

static const Panel *get_panel(const FigureLayout *layout, guint index)
{
    return layout->figure->panels->pdata[index];
}

static void draw_rule(const FigureLayout *layout, Point from, Point to, Color color)
{
    drawing_add_path(layout->drawing, SHAPE_LINE, (Point[]){from, to}, 2,
                     (Paint){.stroke = color, .width = 0.5}, NULL);
}

/* `position` is the top of the first line. Returns the total height. */
static double draw_lines(const FigureLayout *layout, char *const *lines, Point position, TextStyle text_style)
{
    double height = 0;
    for (; *lines; lines++) {
        double baseline_offset = height + 0.98 * text_style.font.size;
        drawing_add_text(layout->drawing,
                         text_style.is_rotated ? (Point){position.x + baseline_offset, position.y}
                                               : (Point){position.x, position.y + baseline_offset},
                         *lines, text_style);
        height += get_line_height(text_style.font);
    }
    return height;
}

static double draw_wrapped_text(const FigureLayout *layout, const char *text, Point position, double width,
                                guint max_line_count, TextStyle text_style)
{
    if (!text || !*text)
        return 0;
    g_auto(GStrv) lines =
        text_layout_wrap_lines(layout->text_layout, text, text_style.font, width, max_line_count);
    return draw_lines(layout, lines, position, text_style);
}

static double measure_max_line_width(const FigureLayout *layout, char *const *lines, Font font)
{
    double width = 0;
    for (; *lines; lines++)
        width = fmax(width, text_layout_measure_width(layout->text_layout, *lines, font));
    return width;
}

/* Uses one row if the entries fit, and otherwise equal-width columns. */
static double draw_legend(const FigureLayout *layout, double top)
{
    double available_width = layout->drawing->width - 2 * MARGIN_POINTS, key_width = LEGEND_KEY_WIDTH + 3,
           row_width = -GAP_POINTS, column_width = 0;
    g_autoptr(GPtrArray) entries = g_ptr_array_new();
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev);
    for (guint pass = 0; pass < 2; pass++) {
        for (guint i = 0; i < layout->figure->series->len; i++) {
            Series *series = &g_array_index(layout->figure->series, Series, i);
            if (!*series->name || mark_is_selected(series->legend_kind) != pass)
                continue;
            GStrv lines = text_layout_wrap_lines(layout->text_layout, series->name, layout->small,
                                                 available_width - key_width, 3);
            double width = key_width + measure_max_line_width(layout, lines, layout->small) + GAP_POINTS;
            row_width += width;
            column_width = MAX(column_width, width);
            g_ptr_array_add(entries, series);
            g_ptr_array_add(names, lines);
        }
    }
    bool fits_one_row = row_width <= available_width;
    guint column_count =
        fits_one_row ? entries->len : (guint)MAX(1, (available_width + GAP_POINTS) / column_width);
    double left = MARGIN_POINTS +
                  MAX(0, available_width -
                             (fits_one_row ? row_width : column_count * column_width - GAP_POINTS)) /
                      2,
           x = left, bottom = top;
    for (guint i = 0; i < entries->len; i++) {
        if (i % column_count == 0)
            x = left, top = bottom + 2;
        marks_draw_legend_key(layout->drawing, entries->pdata[i],
                              (Point){x + LEGEND_KEY_WIDTH / 2.0, top + 0.62 * layout->small.size});
        bottom =
            fmax(bottom, top + draw_lines(layout, names->pdata[i], (Point){x + key_width, top},
                                          (TextStyle){.font = layout->small, .color = FOREGROUND_COLOR}));
        x += fits_one_row
                 ? key_width + measure_max_line_width(layout, names->pdata[i], layout->small) + GAP_POINTS
                 : column_width;
    }
    return entries->len ? bottom + 4 : top;
}

static bool compute_scale(const FigureLayout *layout, const Extent *extents, guint index, bool is_vertical,
                          Scale *scale, GError **err)
{
    const Axis *axis = is_vertical ? &get_panel(layout, index)->y : &get_panel(layout, index)->x;
    Extent extent = extents[index];
    for (guint i = 0; i < layout->figure->panels->len && !layout->options->free_scales; i++) {
        const Axis *other = is_vertical ? &get_panel(layout, i)->y : &get_panel(layout, i)->x;
        if (g_strcmp0(other->range_key, axis->range_key) == 0)
            extent_merge(&extent, extents[i]);
    }
    if (axis->is_log && extent.min <= 0)
        return fail(err, "a log axis cannot show %g, a value of '%s'", extent.min, axis->label);
    if (extent.min < -MAX_VALUE || extent.max > MAX_VALUE)
        return fail(err, "'%s' has values past %g, which cannot be drawn", axis->label, MAX_VALUE);
    *scale = scale_new(axis, extent, is_vertical);
    return true;
}

static bool compute_scales(const FigureLayout *layout, bool is_vertical, GError **err)
{
    guint count = layout->figure->panels->len;
    g_autofree Extent *extents = g_new(Extent, count);
    for (guint i = 0; i < count; i++)
        extents[i] = extent_from_panel(get_panel(layout, i), is_vertical);
    for (guint i = 0; i < count; i++)
        if (!compute_scale(layout, extents, i, is_vertical,
                           is_vertical ? &layout->viewports[i].y : &layout->viewports[i].x, err))
            return false;
    return true;
}

/* True if the panel to the left already shows the same y axis. */
static bool has_same_y_axis_as_left(const FigureLayout *layout, guint index)
{
    if (index % layout->column_count == 0)
        return false;
    const Axis *axis = &get_panel(layout, index)->y, *left = &get_panel(layout, index - 1)->y;
    const Scale *scale = &layout->viewports[index].y, *left_scale = &layout->viewports[index - 1].y;
    if (!g_str_equal(axis->label, left->label) || !axis->categories != !left->categories ||
        scale->from != left_scale->from || scale->to != left_scale->to)
        return false;
    for (guint i = 0; axis->categories && i < axis->categories->len; i++)
        if (!g_str_equal(axis->categories->pdata[i], left->categories->pdata[i]))
            return false;
    return true;
}

static GStrv wrap_category_label(const FigureLayout *layout, const Axis *axis, guint index)
{
    return text_layout_wrap_lines(layout->text_layout, axis->categories->pdata[index], layout->small,
                                  layout->category_width, 3);
}

static Ticks compute_y_ticks(const FigureLayout *layout, guint index)
{
    return scale_compute_ticks(&layout->viewports[index].y, layout->column_count > 2 ? 5 : 6);
}

static double compute_left_margin(const FigureLayout *layout, guint index)
{
    const Axis *axis = &get_panel(layout, index)->y;
    if (axis->is_hidden || has_same_y_axis_as_left(layout, index))
        return 0;
    double width = 0;
    for (guint i = 0; axis->categories && i < axis->categories->len; i++) {
        g_auto(GStrv) lines = wrap_category_label(layout, axis, i);
        width = fmax(width, measure_max_line_width(layout, lines, layout->small));
    }
    Ticks ticks = axis->categories ? (Ticks){0} : compute_y_ticks(layout, index);
    for (size_t i = 0; i < ticks.count; i++)
        width = fmax(width, text_layout_measure_width(layout->text_layout, ticks.label[i], layout->small));
    return width + TICK_LENGTH_POINTS + 2 + (*axis->label ? get_line_height(layout->normal) + 3 : 0);
}

static bool compute_column_widths(FigureLayout *layout, GError **err)
{
    guint count = layout->figure->panels->len, labelled_count = 1;
    for (guint column = 1; column < layout->column_count; column++) {
        bool has_y_axis = false;
        for (guint i = column; i < count; i += layout->column_count)
            has_y_axis |= !has_same_y_axis_as_left(layout, i);
        labelled_count += has_y_axis;
    }
    layout->category_width = 0.46 * layout->drawing->width / labelled_count;
    for (guint i = 0; i < count; i++)
        layout->margins[i % layout->column_count] =
            fmax(layout->margins[i % layout->column_count], compute_left_margin(layout, i));
    double available_width =
        layout->drawing->width - 2 * MARGIN_POINTS - GAP_POINTS * (layout->column_count - 0.5);
    for (guint column = 0; column < layout->column_count; column++)
        available_width -= layout->margins[column];
    layout->plot_width = available_width / layout->column_count;
    return layout->plot_width >= MIN_PLOT_WIDTH_POINTS ||
           fail(err, "the figure is too narrow for %u panels across; raise 'width' or lower 'across'",
                layout->column_count);
}

static double compute_plot_height(const FigureLayout *layout, const Panel *panel)
{
    if (layout->options->panel_height > 0)
        return layout->options->panel_height;
    if (!panel->y.categories)
        return panel->is_square ? MIN(layout->plot_width, 150) : CLAMP(0.7 * layout->plot_width, 75, 190);
    guint lines = 1;
    for (guint i = 0; i < panel->y.categories->len; i++) {
        g_auto(GStrv) wrapped = wrap_category_label(layout, &panel->y, i);
        guint count = g_strv_length(wrapped);
        lines = MAX(lines, count);
    }
    double row = MAX(lines * get_line_height(layout->small), panel->bands_per_category * 6.0) + 3.5;
    return MAX(row, panel->y.categories->len < 6 ? 17 : 0) * panel->y.categories->len;
}

static void draw_y_axis(const FigureLayout *layout, guint index)
{
    const Axis *axis = &get_panel(layout, index)->y;
    const Viewport *viewport = &layout->viewports[index];
    if (axis->is_hidden)
        return;
    bool is_labelled = !has_same_y_axis_as_left(layout, index);
    Ticks ticks = axis->categories ? (Ticks){0} : compute_y_ticks(layout, index);
    for (guint i = 0; i < (axis->categories ? axis->categories->len : ticks.count); i++) {
        double y = viewport->top +
                   viewport->height *
                       (1 - scale_normalize_value(&viewport->y, axis->categories ? i : ticks.value[i]));
        if (axis->categories && i > 0) {
            double above = y - viewport->height / axis->categories->len / 2;
            draw_rule(layout, (Point){viewport->left, above},
                      (Point){viewport->left + viewport->width, above}, RGB(0xf0f0f0));
        } else if (!axis->categories) {
            draw_rule(layout, (Point){viewport->left, y}, (Point){viewport->left + viewport->width, y},
                      RGB(0xe4e4e4));
        }
        draw_rule(layout, (Point){viewport->left - TICK_LENGTH_POINTS, y}, (Point){viewport->left, y},
                  MUTED_COLOR);
        if (!is_labelled)
            continue;
        g_auto(GStrv) lines =
            axis->categories ? wrap_category_label(layout, axis, i) : g_strsplit(ticks.label[i], "\n", 1);
        Point position = {viewport->left - TICK_LENGTH_POINTS - 2,
                          y - g_strv_length(lines) * get_line_height(layout->small) / 2};
        draw_lines(layout, lines, position,
                   (TextStyle){.font = layout->small, .align = ALIGN_END, .color = FOREGROUND_COLOR});
    }
    draw_rule(layout, (Point){viewport->left, viewport->top},
              (Point){viewport->left, viewport->top + viewport->height}, MUTED_COLOR);
    if (is_labelled)
        draw_wrapped_text(layout, axis->label,
                          (Point){viewport->left - layout->margins[index % layout->column_count],
                                  viewport->top + viewport->height / 2},
                          viewport->height + 20, 1,
                          (TextStyle){layout->normal, ALIGN_MIDDLE, true, FOREGROUND_COLOR});
}

/* Returns the most ticks whose labels do not overlap. */
static Ticks compute_x_ticks(const FigureLayout *layout, const Viewport *viewport)
{
    for (size_t max_tick_count = 8;; max_tick_count--) {
        Ticks ticks = scale_compute_ticks(&viewport->x, max_tick_count);
        double end = -INFINITY;
        bool fit = true;
        for (size_t i = 0; i < ticks.count && fit; i++) {
            double x = viewport->width * scale_normalize_value(&viewport->x, ticks.value[i]);
            double half_width =
                text_layout_measure_width(layout->text_layout, ticks.label[i], layout->small) / 2;
            fit = x - half_width >= end + 7;
            end = x + half_width;
        }
        if (fit || max_tick_count == 2)
            return ticks;
    }
}

/* Returns the y coordinate of the bottom of the axis. */
static double draw_x_axis(const FigureLayout *layout, guint index)
{
    const Axis *axis = &get_panel(layout, index)->x;
    const Viewport *viewport = &layout->viewports[index];
    double base = viewport->top + viewport->height, height = 0;
    TextStyle text_style = {.font = layout->small, .align = ALIGN_MIDDLE, .color = FOREGROUND_COLOR};
    if (axis->is_hidden)
        return base;
    for (guint i = 0; axis->categories && i < axis->categories->len; i++) {
        Point position = {viewport->left + viewport->width * scale_normalize_value(&viewport->x, i), base};
        double available_width = viewport->width / axis->categories->len - 3;
        height = fmax(height, draw_wrapped_text(layout, axis->categories->pdata[i], position, available_width,
                                                3, text_style));
    }
    if (axis->categories && !*axis->label)
        return base + height;
    Ticks ticks = axis->categories ? (Ticks){0} : compute_x_ticks(layout, viewport);
    for (size_t i = 0; i < ticks.count; i++) {
        double x = viewport->left + viewport->width * scale_normalize_value(&viewport->x, ticks.value[i]);
        double half_width = text_layout_measure_width(layout->text_layout, ticks.label[i], layout->small) / 2;
        draw_rule(layout, (Point){x, viewport->top}, (Point){x, base}, RGB(0xe4e4e4));
        draw_rule(layout, (Point){x, base}, (Point){x, base + TICK_LENGTH_POINTS}, MUTED_COLOR);
        /* Omit a label that would overlap the next panel's. */
        if (ticks.count <= 2 || MAX(x + half_width - viewport->left - viewport->width,
                                    viewport->left - x + half_width) <= GAP_POINTS / 2.0 + 2)
            draw_lines(layout, (char *[]){ticks.label[i], NULL},
                       (Point){CLAMP(x, half_width + 1, layout->drawing->width - half_width - 1),
                               base + TICK_LENGTH_POINTS + 1},
                       text_style);
    }
    draw_rule(layout, (Point){viewport->left, base}, (Point){viewport->left + viewport->width, base},
              MUTED_COLOR);
    text_style.font = layout->normal;
    Point label_position = {viewport->left + viewport->width / 2,
                            base + fmax(height, TICK_LENGTH_POINTS + 2 + get_line_height(layout->small))};
    return label_position.y + draw_wrapped_text(layout, axis->label, label_position,
                                                viewport->width + GAP_POINTS - 2, 2, text_style);
}

/* Returns the y coordinate of the bottom of the row. */
static double draw_panel_row(const FigureLayout *layout, guint first, double top)
{
    guint end = MIN(first + layout->column_count, layout->figure->panels->len);
    double left = MARGIN_POINTS, title_height = 0, height = 0, bottom = top;
    for (guint i = first; i < end; i++) {
        left += layout->margins[i - first];
        layout->viewports[i].left = left;
        title_height =
            fmax(title_height,
                 draw_wrapped_text(layout, get_panel(layout, i)->title,
                                   (Point){left + layout->plot_width / 2, top},
                                   layout->plot_width + GAP_POINTS - 4, 3,
                                   (TextStyle){layout->bold, ALIGN_MIDDLE, false, FOREGROUND_COLOR}));
        height = fmax(height, compute_plot_height(layout, get_panel(layout, i)));
        left += layout->plot_width + GAP_POINTS;
    }
    for (guint i = first; i < end; i++) {
        Viewport *viewport = &layout->viewports[i];
        viewport->top = top + title_height + 3;
        viewport->width =
            get_panel(layout, i)->is_square ? MIN(height, layout->plot_width) : layout->plot_width;
        viewport->height = get_panel(layout, i)->is_square ? viewport->width : height;
        viewport->left += (layout->plot_width - viewport->width) / 2;
        draw_y_axis(layout, i);
        bottom = fmax(bottom, draw_x_axis(layout, i));
        marks_draw_panel(layout->drawing, layout->figure, get_panel(layout, i), viewport, layout->small);
    }
    return bottom;
}

static guint choose_column_count(const Figure *figure)
{
    guint count = figure->panels->len;
    guint default_count = count == 4 ? 2 : count % 4 == 0 || count > 12 ? 4 : 3;
    return MIN(count, figure->column_count ? figure->column_count : default_count);
}

Drawing *figure_draw(const Figure *figure, const LayoutOptions *options, TextLayout *text_layout,
                     GError **err)
{
    guint column_count = choose_column_count(figure);
    double size = options->font_size > 0 ? options->font_size : 8;
    g_autoptr(Drawing) drawing = drawing_new(options->width > 0  ? options->width
                                             : column_count == 1 ? COLUMN_WIDTH_POINTS
                                                                 : TEXT_WIDTH_POINTS);
    g_autofree Viewport *viewports = g_new0(Viewport, figure->panels->len);
    g_autofree double *margins = g_new0(double, column_count);
    FigureLayout layout = {.figure = figure,
                           .options = options,
                           .text_layout = text_layout,
                           .drawing = drawing,
                           .small = {0.875 * size, false},
                           .normal = {size, false},
                           .bold = {0.875 * size, true},
                           .column_count = column_count,
                           .viewports = viewports,
                           .margins = margins};
    if (!compute_scales(&layout, false, err) || !compute_scales(&layout, true, err) ||
        !compute_column_widths(&layout, err))
        return NULL;
    double available_width = drawing->width - 2 * MARGIN_POINTS, y = MARGIN_POINTS;
    y += draw_wrapped_text(&layout, options->title, (Point){drawing->width / 2, y}, available_width, 4,
                           (TextStyle){{1.1 * size, true}, ALIGN_MIDDLE, false, FOREGROUND_COLOR});
    y = draw_legend(&layout, y);
    for (guint first = 0; first < figure->panels->len; first += column_count)
        y = draw_panel_row(&layout, first, y + (first ? 8 : 0));
    y += draw_wrapped_text(&layout, figure->footnote, (Point){MARGIN_POINTS, y + 3}, available_width, 4,
                           (TextStyle){.font = {0.8 * size, false}, .color = MUTED_COLOR});
    drawing->height = ceil(y + MARGIN_POINTS + 2);
    return g_steal_pointer(&drawing);
}
