/* plot_context.h: one figure or set of tables with its settings, and the registry of plot types. */
#pragma once

#include "support/tables/display_table.h"
#include "tasks/core/task.h"
#include "tasks/plots/draw/figure.h"

typedef struct Plot Plot;

/* A setting that `task` does not declare is treated as unset. */
typedef struct {
    const Plot *plot;
    const Task *task;
    const char *input; /* the name of the plotted input */
    const char *title; /* may be NULL */
    Figure *figure;
    GPtrArray *tables;
    GPtrArray *metadata; /* alternating names and values */
    char *scope; /* the values of the pooled labels in the rows shown, such as "fold 1, 2"; may be NULL */
} PlotContext;

/* A row of plots.def. */
struct Plot {
    Variant variant;
    const char *heading;       /* in a report, where there is no title */
    const char *const *inputs; /* the supported inputs, in order of preference */
    bool is_table, marks_solutions;
    bool (*build)(PlotContext *context, GError **err);
};

#define PLOT(row) extern const Plot row;
#include "tasks/plots/plots.def"
#undef PLOT
extern const Variant *const plots[];

/* The inputs that `visualize` and `report` can plot. */
#define PLOT_INPUTS \
    {.name = "front", .is_optional = true, .is_gathered = true, .help = "from optimize"}, \
        {.name = "solution", \
         .is_optional = true, \
         .is_gathered = true, \
         .help = "from decide, to mark on the front"}, \
        {.name = "history", .is_optional = true, .is_gathered = true, .help = "from optimize"}, \
        {.name = "trials", .is_optional = true, .is_gathered = true, .help = "from a search or tune"}, \
        {.name = "intervals", .is_optional = true, .is_gathered = true, .help = "from ci"}, \
        {.name = "tests", .is_optional = true, .is_gathered = true, .help = "from compare"}, \
        {.name = "per_user", .is_optional = true, .is_gathered = true, .help = "from evaluate"}, \
        {.name = "summary", \
         .is_optional = true, \
         .is_gathered = true, \
         .help = "from evaluate, or a metrics.json"}, \
        {.name = "data", .is_optional = true, .is_gathered = true, .help = "any CSV with a header"}, \
    { \
        .name = "ratings", .is_optional = true, .help = "a ratings file" \
    }
#define TABULAR_INPUTS "data", "per_user", "summary", "history", "front", "solution", "trials"

PlotContext *plot_context_build(const Plot *plot, const Task *task, const char *input, const char *title,
                                GError **err);
void plot_context_free(PlotContext *context);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PlotContext, plot_context_free)

void plot_context_add_metadata(PlotContext *context, const char *name, const char *value);
/* Returns the value of the setting `name`, or `default_value`. */
const char *plot_context_get_setting(const PlotContext *context, const char *name, const char *default_value);
/* Returns the title, or the plot type's default heading. */
const char *plot_context_get_heading(const PlotContext *context);
Drawing *plot_context_draw_figure(const PlotContext *context, TextLayout *text_layout, bool with_title,
                                  GError **err);

/* The first line of a report section file, which contains its format version. */
#define SECTION_FIRST_LINE "<!-- xpflow report section, format 1 -->\n"
bool plot_context_append_section(const PlotContext *context, TextLayout *text_layout, GString *out,
                                 GError **err);
