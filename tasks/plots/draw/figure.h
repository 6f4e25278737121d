/* figure.h: a plot in data coordinates: panels of marks, and a legend. */
#pragma once

#include "tasks/plots/draw/drawing.h"

typedef struct {
    char *label;
    char *range_key;       /* the original label; axes with equal keys share a range */
    GPtrArray *categories; /* NULL for numbers; category i is at i, and the first is at the top or left */
    bool is_log, starts_at_zero, is_hidden;
} Axis;

typedef enum {
    MARK_LINE,      /* has tooltips along its length */
    MARK_THIN_LINE, /* one of many thin lines */
    MARK_WHISKER,   /* a whisker */
    MARK_BAND,
    MARK_BAR,
    MARK_BOX,
    MARK_SLICE,
    MARK_POINTS, /* has a tooltip for each point */
    MARK_DOT,    /* one larger point */
    MARK_SELECTED,
    MARK_SELECTED_LINE,
    MARK_GUIDE,     /* a grey line, such as that of no difference */
    MARK_DARK_LINE, /* a dark line, over a bar or box */
    MARK_TEXT,
} MarkKind;

static inline bool mark_is_selected(MarkKind kind)
{
    return kind == MARK_SELECTED || kind == MARK_SELECTED_LINE;
}

typedef struct {
    MarkKind kind;
    guint series;
    GArray *points; /* points with a NaN coordinate are omitted */
    char *text;     /* the tooltip's first line, or the content of MARK_TEXT */
} Mark;

typedef struct {
    char *title;
    Axis x, y;
    GArray *marks;
    guint bands_per_category; /* the maximum number of marks in one category */
    bool is_square;
} Panel;

typedef struct {
    char *name;
    MarkKind legend_kind; /* the kind of its legend symbol */
    guint style;          /* its index among the series, or among the selected points */
    guint front_style;    /* for a selected point: 1 + the style of its front, or 0 */
} Series;

typedef struct {
    GPtrArray *panels;
    GArray *series;
    guint column_count; /* 0 for automatic layout */
    char *footnote;     /* explains bands and whiskers */
} Figure;

Figure *figure_new(void);
void figure_free(Figure *figure);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Figure, figure_free)

/* Returns the index of the series `name`, adding it if absent. The legend omits an empty name. */
guint figure_intern_series(Figure *figure, const char *name, MarkKind legend_kind);
Panel *figure_add_panel(Figure *figure, const char *title, const char *x_label, const char *y_label);
void panel_add_mark(Panel *panel, MarkKind kind, guint series, const Point *points, size_t count,
                    const char *text);
/* `from` and `to` are opposite corners. */
void panel_add_rectangle(Panel *panel, MarkKind kind, guint series, Point from, Point to, const char *text);
/* Returns the index of the category `name`, adding it if absent. */
guint axis_intern_category(Axis *axis, const char *name);

/* A zero field selects its default. Lengths are in points. */
typedef struct {
    const char *title;
    double width, panel_height, font_size;
    bool free_scales; /* each panel has its own ranges */
} LayoutOptions;

Drawing *figure_draw(const Figure *figure, const LayoutOptions *options, TextLayout *text_layout,
                     GError **err);
