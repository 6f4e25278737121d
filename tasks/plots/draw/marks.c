#include "tasks/plots/draw/marks.h"

#include <math.h>

enum {
    HOVER_SPACING = 6,
    MAX_FULL_SIZE_SELECTED_POINTS = 4,
    MAX_LARGE_POINT_COUNT = 40,
    MAX_MEDIUM_POINT_COUNT = 1500
};

/* Okabe and Ito's colour-blind-safe palette. Markers and dashes cycle with different periods, so series
 * remain distinguishable beyond the seventh, and in greyscale. */
static const Color colors[] = {RGB(0x0072b2), RGB(0xd55e00), RGB(0x009e73), RGB(0xcc79a7),
                               RGB(0xe69f00), RGB(0x56b4e9), RGB(0x444444)};
static const double dashes[][4] = {{0}, {4.5, 1.8, 4.5, 1.8}, {1.2, 1.4, 1.2, 1.4}, {5.5, 1.5, 1.2, 1.5}};

/* A circle has 0 corners. `rotation` is the angle from the top to the first corner, as a fraction of 360
 * degrees. */
typedef struct {
    int corner_count;
    double rotation, size, inner_radius_ratio;
} Marker;

static const Marker markers[] = {
    {0, 0, 1, 1}, {4, 0.125, 1.25, 1}, {3, 0, 1.4, 1}, {4, 0, 1.3, 1}, {3, 0.5, 1.4, 1}};
static const Marker star = {10, 0, 1.35, 0.45};

static Color get_style_color(guint style)
{
    return colors[style % G_N_ELEMENTS(colors)];
}

static Color lighten_color(Color color, double whiteness)
{
    Color lightened = RGB(0);
    for (int shift = 0; shift < 24; shift += 8)
        lightened |= (Color)lround(255 * whiteness + (color >> shift & 0xff) * (1 - whiteness)) << shift;
    return lightened;
}

static Paint get_mark_paint(MarkKind kind, guint style)
{
    Color color = get_style_color(style);
    guint dash = style % G_N_ELEMENTS(dashes), cycle = style / G_N_ELEMENTS(colors) % 3;
    switch (kind) {
    case MARK_LINE:
        return (Paint){.stroke = color, .width = 1.1, .dashes = dash ? dashes[dash] : NULL};
    case MARK_THIN_LINE:
        return (Paint){.stroke = lighten_color(color, 0.45), .width = 0.45};
    case MARK_BAND:
        return (Paint){.fill = color};
    case MARK_BAR:
        return (Paint){.fill = lighten_color(color, 0.3 + 0.22 * cycle)};
    case MARK_SLICE:
        return (Paint){
            .fill = lighten_color(color, 0.15 + 0.28 * cycle), .stroke = RGB(0xffffff), .width = 0.7};
    case MARK_BOX:
        return (Paint){.fill = lighten_color(color, 0.7 + 0.15 * cycle), .stroke = color, .width = 0.7};
    case MARK_GUIDE:
        return (Paint){.stroke = RGB(0x888888), .width = 0.6};
    case MARK_DARK_LINE:
        return (Paint){.stroke = FOREGROUND_COLOR, .width = 0.9};
    case MARK_SELECTED_LINE:
        return (Paint){.stroke = FOREGROUND_COLOR, .width = 1.3, .dashes = dash ? dashes[dash] : NULL};
    default:
        return (Paint){.stroke = color, .width = 0.9};
    }
}

static void draw_marker(Drawing *drawing, const Marker *marker, Point position, double radius, Paint paint,
                        const char *tooltip)
{
    if (marker->corner_count == 0) {
        drawing_add_circle(drawing, position, radius, paint, tooltip);
        return;
    }
    Point corners[10];
    for (int i = 0; i < marker->corner_count; i++) {
        double angle = 2 * G_PI * (marker->rotation + (double)i / marker->corner_count);
        double corner_radius = radius * marker->size * (i % 2 ? marker->inner_radius_ratio : 1);
        corners[i] =
            (Point){position.x + corner_radius * sin(angle), position.y - corner_radius * cos(angle)};
    }
    drawing_add_path(drawing, SHAPE_POLYGON, corners, (size_t)marker->corner_count, paint, tooltip);
}

static void draw_dot(Drawing *drawing, guint style, Point position, double radius, double transparency,
                     const char *tooltip)
{
    Paint paint = {.fill = get_style_color(style), .transparency = transparency};
    draw_marker(drawing, &markers[style % G_N_ELEMENTS(markers)], position, radius, paint, tooltip);
}

/* Styles after the first are unfilled, so that two selections of one point are both visible. */
static void draw_selected_point(Drawing *drawing, const Series *series, Point position, double size,
                                const char *tooltip)
{
    guint style = series->style;
    if (style == 0) {
        Color fill = series->front_style ? get_style_color(series->front_style - 1) : RGB(0xf0e442);
        draw_marker(drawing, &star, position, 3.4 * size,
                    (Paint){.fill = fill, .stroke = FOREGROUND_COLOR, .width = 0.6}, tooltip);
        return;
    }
    guint cycle = (style - 1) / G_N_ELEMENTS(markers);
    Paint paint = {.stroke = cycle ? get_style_color(cycle) : FOREGROUND_COLOR, .width = 0.9};
    if (series->front_style)
        paint = (Paint){.stroke = get_style_color(series->front_style - 1), .width = 1.2};
    draw_marker(drawing, &markers[(style - 1) % G_N_ELEMENTS(markers)], position, 4.3 * size, paint, tooltip);
}

Point viewport_transform_point(const Viewport *viewport, Point data)
{
    return (Point){viewport->left + viewport->width * scale_normalize_value(&viewport->x, data.x),
                   viewport->top + viewport->height * (1 - scale_normalize_value(&viewport->y, data.y))};
}

typedef struct {
    Drawing *drawing;
    const Panel *panel;
    const Viewport *viewport;
    size_t point_count; /* in all of the panel's MARK_POINTS */
    size_t selected_count, band_count;
    GHashTable *occupied_cells; /* the grid cells that contain a point, per series */
} MarkRenderer;

static char *format_tooltip(const MarkRenderer *renderer, const Mark *mark, Point data)
{
    GString *tooltip = g_string_new(mark->text);
    const Axis *axes[] = {&renderer->panel->x, &renderer->panel->y};
    for (size_t i = 0; i < 2; i++)
        if (!axes[i]->categories)
            g_string_append_printf(tooltip, "%s%s: %.6g", tooltip->len ? "\n" : "", axes[i]->label,
                                   i ? data.y : data.x);
    return g_string_free(tooltip, FALSE);
}

/* Returns false if the cell already contains a point of `series`. Skipping those bounds the file size. */
static bool claim_grid_cell(const MarkRenderer *renderer, guint series, Point position, double radius)
{
    double cell = 0.6 * radius;
    guint64 x = (guint64)((position.x - renderer->viewport->left) / cell),
            y = (guint64)((position.y - renderer->viewport->top) / cell);
    return g_hash_table_add(renderer->occupied_cells,
                            GSIZE_TO_POINTER(((guint64)series * 65521 + x) * 65521 + y + 1));
}

static void draw_points(const MarkRenderer *renderer, const Mark *mark, guint style)
{
    double radius = renderer->point_count <= MAX_LARGE_POINT_COUNT    ? 2
                    : renderer->point_count <= MAX_MEDIUM_POINT_COUNT ? 1.3
                                                                      : 1;
    radius = renderer->panel->y.categories ? 1 : radius;
    for (guint i = 0; i < mark->points->len; i++) {
        Point data = g_array_index(mark->points, Point, i),
              position = viewport_transform_point(renderer->viewport, data);
        if (!claim_grid_cell(renderer, mark->series, position, radius))
            continue;
        g_autofree char *tooltip = format_tooltip(renderer, mark, data);
        draw_dot(renderer->drawing, style, position, radius,
                 renderer->point_count > MAX_MEDIUM_POINT_COUNT ? 0.45 : 0.1, tooltip);
    }
}

static void draw_hover_targets(const MarkRenderer *renderer, const Mark *mark)
{
    double last = -INFINITY;
    for (guint i = 0; i < mark->points->len; i++) {
        Point data = g_array_index(mark->points, Point, i),
              position = viewport_transform_point(renderer->viewport, data);
        if (fabs(position.x - last) < HOVER_SPACING && i + 1 < mark->points->len)
            continue;
        g_autofree char *tooltip = format_tooltip(renderer, mark, data);
        drawing_add_circle(renderer->drawing, position, HOVER_SPACING / 2.0, (Paint){0}, tooltip);
        last = position.x;
    }
}

static void draw_path(const MarkRenderer *renderer, const Mark *mark, guint style)
{
    g_autofree Point *path = g_new(Point, mark->points->len);
    size_t count = 0;
    for (guint i = 0; i < mark->points->len; i++) {
        Point position = viewport_transform_point(renderer->viewport, g_array_index(mark->points, Point, i));
        if (count == 0 || mark->points->len <= 4 ||
            hypot(position.x - path[count - 1].x, position.y - path[count - 1].y) > 0.15)
            path[count++] = position;
    }
    Paint paint = get_mark_paint(mark->kind, style);
    /* Bands overlap, so transparency increases with their count to leave the lines visible. */
    if (mark->kind == MARK_BAND)
        paint.transparency = CLAMP(1 - 0.3 / (double)renderer->band_count, 0.82, 0.95);
    bool is_closed = mark->kind == MARK_BAND || mark->kind == MARK_BAR || mark->kind == MARK_BOX ||
                     mark->kind == MARK_SLICE;
    drawing_add_path(renderer->drawing, is_closed ? SHAPE_POLYGON : SHAPE_LINE, path, count, paint,
                     mark->kind == MARK_LINE ? NULL : mark->text);
    if (mark->kind == MARK_LINE)
        draw_hover_targets(renderer, mark);
}

static void draw_mark(const MarkRenderer *renderer, const Mark *mark, const Series *series, Font font)
{
    guint style = series->style;
    Point first = viewport_transform_point(renderer->viewport, g_array_index(mark->points, Point, 0));
    if (mark->kind == MARK_POINTS)
        draw_points(renderer, mark, style);
    else if (mark->kind == MARK_DOT)
        draw_dot(renderer->drawing, style, first, 2, 0, mark->text);
    else if (mark->kind == MARK_SELECTED)
        draw_selected_point(renderer->drawing, series, first,
                            renderer->selected_count > MAX_FULL_SIZE_SELECTED_POINTS ? 0.75 : 1, mark->text);
    else if (mark->kind == MARK_TEXT)
        drawing_add_text(renderer->drawing, (Point){first.x, first.y + 0.36 * font.size}, mark->text,
                         (TextStyle){.font = font, .align = ALIGN_MIDDLE, .color = FOREGROUND_COLOR});
    else
        draw_path(renderer, mark, style);
}

void marks_draw_panel(Drawing *drawing, const Figure *figure, const Panel *panel, const Viewport *viewport,
                      Font font)
{
    g_autoptr(GHashTable) occupied_cells = g_hash_table_new(NULL, NULL);
    MarkRenderer renderer = {
        .drawing = drawing, .panel = panel, .viewport = viewport, .occupied_cells = occupied_cells};
    for (guint i = 0; i < panel->marks->len; i++) {
        const Mark *mark = &g_array_index(panel->marks, Mark, i);
        renderer.selected_count += mark->kind == MARK_SELECTED;
        renderer.band_count += mark->kind == MARK_BAND;
        renderer.point_count += mark->kind == MARK_POINTS ? mark->points->len : 0;
    }
    /* Z-order: bands and thin lines, then other marks, then selected points. */
    for (int layer = 0; layer < 3; layer++) {
        for (guint i = 0; i < panel->marks->len; i++) {
            const Mark *mark = &g_array_index(panel->marks, Mark, i);
            if (layer == (mark->kind == MARK_BAND || mark->kind == MARK_THIN_LINE ? 0
                          : mark_is_selected(mark->kind)                          ? 2
                                                                                  : 1))
                draw_mark(&renderer, mark, &g_array_index(figure->series, Series, mark->series), font);
        }
    }
}

void marks_draw_legend_key(Drawing *drawing, const Series *series, Point centre)
{
    double half_width = LEGEND_KEY_WIDTH / 2.0, x = centre.x, y = centre.y;
    Point line[] = {{x - half_width, y}, {x + half_width, y}};
    Point block[] = {{x - 4, y - 3}, {x + 4, y - 3}, {x + 4, y + 3}, {x - 4, y + 3}};
    if (series->legend_kind == MARK_SELECTED)
        draw_selected_point(drawing, series, centre, 1, NULL);
    else if (series->legend_kind == MARK_POINTS || series->legend_kind == MARK_DOT)
        draw_dot(drawing, series->style, centre, 2.2, 0, NULL);
    else if (series->legend_kind == MARK_LINE || series->legend_kind == MARK_WHISKER ||
             series->legend_kind == MARK_SELECTED_LINE)
        drawing_add_path(drawing, SHAPE_LINE, line, 2, get_mark_paint(series->legend_kind, series->style),
                         NULL);
    else
        drawing_add_path(drawing, SHAPE_POLYGON, block, 4, get_mark_paint(series->legend_kind, series->style),
                         NULL);
}
