/* plot_data.h: the rows of a plot's input, grouped into panels, series and categories by their labels. */
#pragma once

#include "tasks/plots/plot_context.h"
#include "tasks/stats/design.h"

/* The `_labels` are arrays of Column. */
typedef struct {
    PlotContext *context;
    Design *design;
    Rows *rows;      /* the rows that match `where` */
    bool is_summary; /* the rows come from ci or compare */
    /* Set by plot_data_split_series() or plot_data_split_categories(). */
    GPtrArray *facet_labels, *series_labels, *category_labels;
    GPtrArray *facets; /* of Rows */
    Rows *facet_first_rows;
} PlotData;

/* The label that marks the rows of `solution` among those of `front`. */
#define SOLUTION_LABEL "chosen row"

/* The numeric columns of `intervals` and `tests`; NULL-terminated. */
extern const char *const statistic_columns[];

PlotData *plot_data_load(PlotContext *context, bool x_is_labels, GError **err);
void plot_data_free(PlotData *plot_data);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PlotData, plot_data_free)

/* Returns the numeric columns named by `setting`, or else all measured columns but `except`. Never empty. */
GPtrArray *plot_data_select_columns(const PlotData *plot_data, const char *setting, const Column *except,
                                    GError **err);
/* Excludes `labels` from those that define panels and series. */
void plot_data_exclude_labels(PlotData *plot_data, const GPtrArray *labels);

/* For plots with two numeric axes. Every varying label defines series or panels, so that groups are never
 * merged silently. */
bool plot_data_split_series(PlotData *plot_data, GError **err);
/* For plots and tables with a row for each category. */
bool plot_data_split_categories(PlotData *plot_data, GError **err);

char *plot_data_format_facet_name(const PlotData *plot_data, guint facet);
char *plot_data_format_series_name(const PlotData *plot_data, uint32_t row);
char *plot_data_format_category_name(const PlotData *plot_data, uint32_t row);
/* Returns all labels that identify `row`, for tooltips. */
char *plot_data_format_full_name(const PlotData *plot_data, uint32_t row);
/* Such as "fold", or NULL if nothing that is pooled varies. */
char *plot_data_format_pooled_name(const PlotData *plot_data);

/* Adds the panel for one of a facet's `count` columns; these panels share a row of the layout. */
Panel *plot_data_add_panel(const PlotData *plot_data, guint facet, guint count, const char *x_label,
                           const char *y_label);
/* Adds the row's series to the figure if it is new. */
guint plot_data_intern_series(const PlotData *plot_data, uint32_t row, MarkKind legend_kind);

/* The position and half-width of a group on a categorical axis. */
typedef struct {
    double centre, half_width; /* on the axis of categories */
} CategoryBand;

/* Adds the category of each row in `first_rows` to `panel`, and returns a band for each. */
CategoryBand *plot_data_assign_bands(const PlotData *plot_data, Panel *panel, const Rows *first_rows);
