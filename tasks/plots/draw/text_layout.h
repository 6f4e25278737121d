/* text_layout.h: measures, wraps and draws text, with Pango. */
#pragma once

#include "support/error.h"

#include <cairo.h>

#define FONT_FAMILY "DejaVu Sans"

typedef struct {
    double size; /* in points */
    bool is_bold;
} Font;

typedef struct TextLayout TextLayout;

TextLayout *text_layout_new(void);
void text_layout_free(TextLayout *text_layout);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TextLayout, text_layout_free)

double text_layout_measure_width(TextLayout *text_layout, const char *line, Font font);
/* Wraps `text` to `width`. Text beyond `max_line_count` lines is ellipsized in the last line. */
GStrv text_layout_wrap_lines(TextLayout *text_layout, const char *text, Font font, double width,
                             guint max_line_count);
/* Draws from the origin, which is on the baseline. */
void text_layout_draw_line(TextLayout *text_layout, cairo_t *cairo, const char *line, Font font);
