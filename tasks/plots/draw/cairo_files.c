/* Renders a Drawing to PDF and PNG. */
#include "tasks/plots/draw/drawing.h"

#include <cairo-pdf.h>
#include <math.h>

enum { MAX_PIXELS_PER_SIDE = 32000, MAX_PIXELS = 250000000 };

static void set_color(cairo_t *cairo, Color color, double transparency)
{
    cairo_set_source_rgba(cairo, (color >> 16 & 0xff) / 255.0, (color >> 8 & 0xff) / 255.0,
                          (color & 0xff) / 255.0, 1 - transparency);
}

static void draw_text(cairo_t *cairo, TextLayout *text_layout, const Shape *shape)
{
    const TextStyle *text_style = &shape->text_style;
    cairo_save(cairo);
    set_color(cairo, text_style->color, 0);
    cairo_translate(cairo, shape->points[0].x, shape->points[0].y);
    if (text_style->is_rotated)
        cairo_rotate(cairo, -G_PI_2);
    cairo_translate(
        cairo,
        -0.5 * text_style->align * text_layout_measure_width(text_layout, shape->text, text_style->font), 0);
    text_layout_draw_line(text_layout, cairo, shape->text, text_style->font);
    cairo_restore(cairo);
}

static void draw_shape(cairo_t *cairo, const Shape *shape)
{
    cairo_new_path(cairo);
    if (shape->kind == SHAPE_CIRCLE)
        cairo_arc(cairo, shape->points[0].x, shape->points[0].y, shape->radius, 0, 2 * G_PI);
    for (size_t i = 0; shape->kind != SHAPE_CIRCLE && i < shape->point_count; i++)
        cairo_line_to(cairo, shape->points[i].x, shape->points[i].y);
    if (shape->kind != SHAPE_LINE)
        cairo_close_path(cairo);
    if (shape->paint.fill) {
        set_color(cairo, shape->paint.fill, shape->paint.transparency);
        cairo_fill_preserve(cairo);
    }
    if (shape->paint.stroke) {
        set_color(cairo, shape->paint.stroke, 0);
        cairo_set_line_width(cairo, shape->paint.width);
        cairo_set_dash(cairo, shape->paint.dashes, shape->paint.dashes ? 4 : 0, 0);
        cairo_stroke(cairo);
    }
}

static cairo_status_t render_drawing(const Drawing *drawing, TextLayout *text_layout,
                                     cairo_surface_t *surface, double scale)
{
    cairo_t *cairo = cairo_create(surface);
    set_color(cairo, RGB(0xffffff), 0);
    cairo_paint(cairo);
    cairo_scale(cairo, scale, scale);
    cairo_set_line_join(cairo, CAIRO_LINE_JOIN_ROUND);
    for (guint i = 0; i < drawing->shapes->len; i++) {
        const Shape *shape = &g_array_index(drawing->shapes, Shape, i);
        if (shape->kind == SHAPE_TEXT)
            draw_text(cairo, text_layout, shape);
        else
            draw_shape(cairo, shape);
    }
    cairo_status_t status = cairo_status(cairo);
    cairo_destroy(cairo);
    return status;
}

static bool finish_surface(cairo_surface_t *surface, cairo_status_t status, const char *path, GError **err)
{
    cairo_surface_finish(surface);
    status = status ? status : cairo_surface_status(surface);
    cairo_surface_destroy(surface);
    return !status ||
           fail_with_code(err, ERROR_SYSTEM, "cannot write %s: %s", path, cairo_status_to_string(status));
}

bool drawing_write_pdf(const Drawing *drawing, TextLayout *text_layout, const char *path, GError **err)
{
    cairo_surface_t *surface = cairo_pdf_surface_create(path, drawing->width, drawing->height);
    /* pdfTeX warns of later versions. */
    cairo_pdf_surface_restrict_to_version(surface, CAIRO_PDF_VERSION_1_4);
    /* For reproducible bytes: Cairo omits an unparsable date instead of writing the current time. */
    cairo_pdf_surface_set_metadata(surface, CAIRO_PDF_METADATA_CREATE_DATE, "none");
    return finish_surface(surface, render_drawing(drawing, text_layout, surface, 1), path, err);
}

bool drawing_write_png(const Drawing *drawing, TextLayout *text_layout, double dpi, const char *path,
                       GError **err)
{
    double scale = dpi / 72, width = ceil(drawing->width * scale), height = ceil(drawing->height * scale);
    if (MAX(width, height) > MAX_PIXELS_PER_SIDE || width * height > MAX_PIXELS)
        return fail(err, "an image of %.0f by %.0f pixels is too large; lower 'dpi', or use svg or pdf",
                    width, height);
    cairo_surface_t *surface = cairo_image_surface_create(CAIRO_FORMAT_RGB24, (int)width, (int)height);
    cairo_status_t status = render_drawing(drawing, text_layout, surface, scale);
    return finish_surface(surface, status ? status : cairo_surface_write_to_png(surface, path), path, err);
}
