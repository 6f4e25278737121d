#include "tasks/plots/draw/drawing.h"

static void shape_clear(gpointer data)
{
    Shape *shape = data;
    g_free(shape->points);
    g_free(shape->text);
}

Drawing *drawing_new(double width)
{
    Drawing *drawing = g_new(Drawing, 1);
    *drawing = (Drawing){.width = width, .shapes = g_array_new(FALSE, FALSE, sizeof(Shape))};
    g_array_set_clear_func(drawing->shapes, shape_clear);
    return drawing;
}

void drawing_free(Drawing *drawing)
{
    if (drawing)
        g_array_unref(drawing->shapes);
    g_free(drawing);
}

static void append_shape(Drawing *drawing, Shape shape, const Point *points, size_t count, const char *text)
{
    shape.points = g_memdup2(points, count * sizeof *points);
    shape.point_count = count;
    shape.text = g_strdup(text);
    g_array_append_val(drawing->shapes, shape);
}

void drawing_add_path(Drawing *drawing, ShapeKind kind, const Point *points, size_t count, Paint paint,
                      const char *tooltip)
{
    append_shape(drawing, (Shape){.kind = kind, .paint = paint}, points, count, tooltip);
}

void drawing_add_circle(Drawing *drawing, Point centre, double radius, Paint paint, const char *tooltip)
{
    append_shape(drawing, (Shape){.kind = SHAPE_CIRCLE, .paint = paint, .radius = radius}, &centre, 1,
                 tooltip);
}

void drawing_add_text(Drawing *drawing, Point position, const char *text, TextStyle text_style)
{
    if (*text)
        append_shape(drawing, (Shape){.kind = SHAPE_TEXT, .text_style = text_style}, &position, 1, text);
}
