/* Writes a Drawing as SVG. Cairo's SVG backend converts text to outlines, and has no tooltips. */
#include "support/number.h"
#include "tasks/plots/draw/drawing.h"
#include "tasks/text/markup.h"

#include <math.h>

/* Enlarges inline figures for the viewing distance of a screen. */
static const double PIXELS_PER_POINT = 1.75;

static void append_number(GString *out, double value)
{
    char text[NUMBER_BUFFER_BYTES];
    g_string_append_len(out, text, number_format_double(text, round(value * 100) / 100 + 0.0) - text);
}

static void append_attribute(GString *out, const char *name, double value)
{
    g_string_append_printf(out, " %s=\"", name);
    append_number(out, value);
    g_string_append_c(out, '"');
}

static void append_color(GString *out, const char *name, Color color)
{
    if (color)
        g_string_append_printf(out, " %s=\"#%06x\"", name, color & 0xffffff);
}

static void append_paint(GString *out, const Paint *paint)
{
    append_color(out, "fill", paint->fill);
    if (paint->transparency > 0)
        append_attribute(out, "fill-opacity", 1 - paint->transparency);
    append_color(out, "stroke", paint->stroke);
    if (paint->stroke)
        append_attribute(out, "stroke-width", paint->width);
    if (paint->dashes)
        g_string_append_printf(out, " stroke-dasharray=\"%g %g %g %g\"", paint->dashes[0], paint->dashes[1],
                               paint->dashes[2], paint->dashes[3]);
    if (!paint->fill && !paint->stroke)
        g_string_append(out, " pointer-events=\"all\"");
}

static void append_text(GString *out, const Shape *shape)
{
    static const char *const anchors[] = {"", " text-anchor=\"middle\"", " text-anchor=\"end\""};
    const TextStyle *text_style = &shape->text_style;
    Point position = shape->points[0];
    g_string_append(out, text_style->is_rotated ? "<text transform=\"rotate(-90)\"" : "<text");
    append_attribute(out, "x", text_style->is_rotated ? -position.y : position.x);
    append_attribute(out, "y", text_style->is_rotated ? position.x : position.y);
    append_attribute(out, "font-size", text_style->font.size);
    append_color(out, "fill", text_style->color);
    g_string_append_printf(out, "%s%s>", anchors[text_style->align],
                           text_style->font.is_bold ? " font-weight=\"bold\"" : "");
    markup_append_escaped(out, shape->text);
    g_string_append(out, "</text>\n");
}

static void append_shape(GString *out, const Shape *shape, bool is_inline)
{
    const char *tag = shape->kind == SHAPE_CIRCLE ? "circle"
                      : shape->kind == SHAPE_LINE ? "polyline"
                                                  : "polygon";
    g_string_append_printf(out, "<%s", tag);
    if (shape->kind == SHAPE_CIRCLE) {
        append_attribute(out, "cx", shape->points[0].x);
        append_attribute(out, "cy", shape->points[0].y);
        append_attribute(out, "r", shape->radius);
    } else {
        for (size_t i = 0; i < shape->point_count; i++) {
            g_string_append(out, i ? " " : " points=\"");
            append_number(out, shape->points[i].x);
            g_string_append_c(out, ',');
            append_number(out, shape->points[i].y);
        }
        g_string_append_c(out, '"');
    }
    append_paint(out, &shape->paint);
    if (!shape->text) {
        g_string_append(out, is_inline ? " pointer-events=\"none\"/>\n" : "/>\n");
        return;
    }
    g_string_append_c(out, '>');
    markup_append_element(out, "title", shape->text);
    g_string_append_printf(out, "</%s>\n", tag);
}

void drawing_append_svg(const Drawing *drawing, const char *description, bool is_inline, GString *out)
{
    if (is_inline)
        g_string_append_printf(out, "<svg width=\"%.0f\"", drawing->width * PIXELS_PER_POINT);
    else
        g_string_append_printf(out,
                               "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
                               "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%.2fpt\" height=\"%.2fpt\"",
                               drawing->width, drawing->height);
    g_string_append_printf(out,
                           " viewBox=\"0 0 %.2f %.2f\" font-family=\"'" FONT_FAMILY "', Verdana, sans-serif\""
                           " fill=\"none\" stroke-linejoin=\"round\" text-rendering=\"geometricPrecision\""
                           " role=\"img\" aria-label=\"",
                           drawing->width, drawing->height);
    markup_append_escaped(out, description);
    g_string_append(out, "\">\n<rect width=\"100%\" height=\"100%\" fill=\"#ffffff\"/>\n");
    for (guint i = 0; i < drawing->shapes->len; i++) {
        const Shape *shape = &g_array_index(drawing->shapes, Shape, i);
        if (shape->kind == SHAPE_TEXT)
            append_text(out, shape);
        else if (is_inline || shape->paint.fill || shape->paint.stroke)
            append_shape(out, shape, is_inline);
    }
    g_string_append(out, "</svg>\n");
}
