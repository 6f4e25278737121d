/* marks.h: renders each kind of mark. */
#pragma once

#include "tasks/plots/draw/scale.h"

#define FOREGROUND_COLOR RGB(0x1a1a1a)
#define MUTED_COLOR RGB(0x555555)

/* Maps a panel's data coordinates to drawing coordinates. */
typedef struct {
    double left, top, width, height;
    Scale x, y;
} Viewport;

Point viewport_transform_point(const Viewport *viewport, Point data);
void marks_draw_panel(Drawing *drawing, const Figure *figure, const Panel *panel, const Viewport *viewport,
                      Font font);

enum { LEGEND_KEY_WIDTH = 16 };
/* Draws the legend symbol of `series`. */
void marks_draw_legend_key(Drawing *drawing, const Series *series, Point centre);
