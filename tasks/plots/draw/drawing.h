/* drawing.h: a list of shapes, in points from the top left, and its SVG, PDF and PNG writers. */
#pragma once

#include "tasks/plots/draw/text_layout.h"

#include <stdint.h>

typedef struct {
    double x, y;
} Point;

/* 0xRRGGBB with bit 24 set, so that 0 means no color. */
typedef uint32_t Color;
#define RGB(hex) (0x1000000U | (hex))

typedef struct {
    Color fill, stroke;
    double transparency; /* of the fill, from 0 to 1 */
    double width;
    const double *dashes; /* four lengths, or NULL */
} Paint;

typedef enum { SHAPE_LINE, SHAPE_POLYGON, SHAPE_CIRCLE, SHAPE_TEXT } ShapeKind;
typedef enum { ALIGN_START, ALIGN_MIDDLE, ALIGN_END } Align;

typedef struct {
    Font font;
    Align align;
    bool is_rotated;
    Color color;
} TextStyle;

/* A shape with no fill and no stroke is only a tooltip target. */
typedef struct {
    ShapeKind kind;
    Paint paint;
    Point *points; /* a circle's centre; a text's baseline anchor */
    size_t point_count;
    double radius;
    TextStyle text_style;
    char *text; /* the content of SHAPE_TEXT; otherwise the tooltip, or NULL */
} Shape;

typedef struct {
    double width, height;
    GArray *shapes;
} Drawing;

Drawing *drawing_new(double width);
void drawing_free(Drawing *drawing);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Drawing, drawing_free)

/* These functions copy their point and string arguments. */
void drawing_add_path(Drawing *drawing, ShapeKind kind, const Point *points, size_t count, Paint paint,
                      const char *tooltip);
void drawing_add_circle(Drawing *drawing, Point centre, double radius, Paint paint, const char *tooltip);
void drawing_add_text(Drawing *drawing, Point position, const char *text, TextStyle text_style);

/* Writes text as <text> elements. With `is_inline`, writes an element for HTML, not a standalone file. */
void drawing_append_svg(const Drawing *drawing, const char *description, bool is_inline, GString *out);
bool drawing_write_pdf(const Drawing *drawing, TextLayout *text_layout, const char *path, GError **err);
bool drawing_write_png(const Drawing *drawing, TextLayout *text_layout, double dpi, const char *path,
                       GError **err);
