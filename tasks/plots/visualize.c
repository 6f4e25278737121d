/* The task `visualize`. */
#include "support/files.h"
#include "tasks/core/text_decoder.h"
#include "tasks/plots/plot_context.h"
#include "tasks/stats/design.h"
#include "tasks/text/markup.h"

typedef struct {
    Variant variant;
    const char *file;
    void (*append_tables)(const GPtrArray *tables, GString *out); /* NULL for a format of figures */
} Format;

static const ParamSpec png_params[] = {
    {.name = "dpi",
     .type = PARAM_REAL,
     .default_value = "300",
     .min = 30,
     .max = 2400,
     .help = "pixels per inch"},
    {0},
};

static const Format svg = {{"svg", "a figure whose text can be edited", NULL}, "figure.svg", NULL};
static const Format pdf = {{"pdf", "a figure with its fonts embedded", NULL}, "figure.pdf", NULL};
static const Format png = {{"png", "a raster figure", png_params}, "figure.png", NULL};
static const Format csv = {
    {"csv", "a table for a spreadsheet", NULL}, "table.csv", display_tables_append_csv};
static const Format markdown = {{"markdown", "a table", NULL}, "table.md", display_tables_append_markdown};
static const Format md = {{"md", "an alias of markdown", NULL}, "table.md", display_tables_append_markdown};
static const Format latex = {
    {"latex", "a table in the style of booktabs", NULL}, "table.tex", display_tables_append_latex};
static const Format tex = {{"tex", "an alias of latex", NULL}, "table.tex", display_tables_append_latex};

static const ParamSpec params[] = {
    {.name = "plot",
     .type = PARAM_CHOICE,
     .variants = plots,
     .is_optional = true,
     .help = "the plot type (default: selected from the input)"},
    {.name = "format",
     .type = PARAM_CHOICE,
     .is_optional = true,
     .variants = (const Variant *const[]){&svg.variant, &pdf.variant, &png.variant, &csv.variant,
                                          &markdown.variant, &md.variant, &latex.variant, &tex.variant, NULL},
     .help = "the file format (default: svg, or markdown for a table)"},
    {.name = "x",
     .is_list = true,
     .is_optional = true,
     .help = "the column on the horizontal axis; or the labels that name groups"},
    {.name = "y",
     .is_list = true,
     .is_optional = true,
     .help = "the columns or metrics to show, each in a panel"},
    {.name = "series",
     .is_list = true,
     .is_optional = true,
     .help = "labels that select the colour, or a table's columns"},
    {.name = "facet",
     .is_list = true,
     .is_optional = true,
     .help = "labels whose values each get a panel, or a table"},
    {.name = "where", .is_optional = true, .help = "the rows to show, as in hybrid=hr,population=100"},
    {.name = "first",
     .is_optional = true,
     .help = "a label, such as fold, of which only the first value is shown"},
    {.include = design_params},
    {.name = "title", .is_optional = true, .help = "above a figure, or a table's caption"},
    {.name = "caption",
     .is_optional = true,
     .help = "below the figure or table; the folds shown are appended"},
    {.name = "x_label", .is_optional = true, .help = "replaces the label of the x axis"},
    {.name = "y_label", .is_optional = true, .help = "replaces the label of the y axis"},
    {.name = "log",
     .type = PARAM_CHOICE,
     .choices = CHOICES("x", "y", "xy"),
     .is_optional = true,
     .help = "logarithmic axes"},
    {.name = "scales",
     .type = PARAM_CHOICE,
     .choices = CHOICES("shared", "free"),
     .default_value = "shared",
     .help = "whether panels have the same ranges"},
    {.name = "across",
     .type = PARAM_INT,
     .is_optional = true,
     .min = 1,
     .max = 20,
     .help = "panels in a row"},
    {.name = "width",
     .type = PARAM_REAL,
     .is_optional = true,
     .min = 30,
     .max = 2000,
     .help = "in millimetres (default: 85 for one panel across, else 175)"},
    {.name = "height",
     .type = PARAM_REAL,
     .is_optional = true,
     .min = 10,
     .max = 2000,
     .help = "of each panel's plotting area, in millimetres"},
    {.name = "font_size", .type = PARAM_REAL, .default_value = "8", .min = 4, .max = 48, .help = "in points"},
    {.name = "note",
     .type = PARAM_BOOL,
     .default_value = "true",
     .help = "add a footnote that explains the bands"},
    PARAM_ENCODING,
    {0},
};

static const Plot *get_requested_plot(const Settings *settings)
{
    return settings_has_value(settings, "plot") ? settings_get_variant(settings, "plot") : NULL;
}

static const Format *get_output_format(const Settings *settings)
{
    if (settings_has_value(settings, "format"))
        return settings_get_variant(settings, "format");
    return get_requested_plot(settings) == &plot_table ? &markdown : &svg;
}

static char *get_figure_filename(const Settings *settings)
{
    return get_output_format(settings)->append_tables ? NULL : g_strdup(get_output_format(settings)->file);
}

static char *get_table_filename(const Settings *settings)
{
    return get_output_format(settings)->append_tables ? g_strdup(get_output_format(settings)->file) : NULL;
}

static const InputSpec inputs[] = {PLOT_INPUTS, {0}};

static const OutputSpec outputs[] = {
    {.name = "figure",
     .format_filename = get_figure_filename,
     .help = "figure.svg, figure.pdf or figure.png"},
    {.name = "table", .format_filename = get_table_filename, .help = "table.csv, table.md or table.tex"},
    {.name = "section", .file = "section.html", .help = "the same, for the `sections` of a report"},
    {0},
};

static const char *select_input(const Task *task, const Plot *plot)
{
    const char *const *input = plot->inputs;
    while (*input && !task_has_input(task, *input))
        input++;
    return *input;
}

static const Plot *select_plot(const Task *task, GError **err)
{
    const Settings *settings = task_get_settings(task);
    if (get_requested_plot(settings) || get_output_format(settings)->append_tables)
        return get_requested_plot(settings) ? get_requested_plot(settings) : &plot_table;
    const Plot *found = NULL;
    for (const Variant *const *row = plots; *row; row++) {
        const Plot *plot = (const Plot *)*row;
        const char *input = plot->inputs[0];
        if (!task_has_input(task, input) || g_str_equal(input, "data") ||
            (found && g_str_equal(found->inputs[0], input)) || plot->is_table)
            continue;
        if (found) {
            error_set(err, ERROR_INPUT, "both '%s' and '%s' are given; select one with 'plot'",
                      found->inputs[0], input);
            return NULL;
        }
        found = plot;
    }
    if (!found)
        error_set(err, ERROR_INPUT,
                  task_has_input(task, "data")
                      ? "the input 'data' needs the setting 'plot': scatter, line, bar, box, pie or table"
                      : "'visualize' needs an input to show, such as 'front', 'history' or 'intervals'");
    return found;
}

static bool check_visualize(const Task *task, GError **err)
{
    const Plot *plot = select_plot(task, err);
    if (!plot)
        return false;
    const Format *format = get_output_format(task_get_settings(task));
    if (plot->is_table != (format->append_tables != NULL))
        return fail(err, "the plot '%s' cannot be %s; choose from %s", plot->variant.name,
                    format->variant.name, plot->is_table ? "csv, markdown, latex" : "svg, pdf, png");
    return select_input(task, plot) ||
           fail(err, "the plot '%s' needs the input '%s'", plot->variant.name, plot->inputs[0]);
}

static bool write_table(const PlotContext *context, const Format *format, GError **err)
{
    for (guint i = 0; context->title && i < context->tables->len; i++) {
        DisplayTable *table = context->tables->pdata[i];
        g_autofree char *original_caption = table->caption;
        g_autofree char *caption =
            g_strconcat(context->title, *original_caption ? ": " : "", original_caption, NULL);
        table->caption = markup_sanitize_line(caption);
    }
    g_autoptr(GString) text = g_string_new(NULL);
    g_assert(format->append_tables); /* check_visualize rejects a table in a figure format */
    format->append_tables(context->tables, text);
    return files_write(task_get_output_path(context->task, "table"), text->str, text->len, err);
}

static bool write_figure(const PlotContext *context, const Format *format, TextLayout *text_layout,
                         GError **err)
{
    const char *path = task_get_output_path(context->task, "figure");
    g_autoptr(Drawing) drawing = plot_context_draw_figure(context, text_layout, true, err);
    if (!drawing)
        return false;
    if (format == &pdf)
        return drawing_write_pdf(drawing, text_layout, path, err);
    if (format == &png)
        return drawing_write_png(drawing, text_layout,
                                 settings_get_double(task_get_settings(context->task), "dpi"), path, err);
    g_autoptr(GString) text = g_string_new(NULL);
    drawing_append_svg(drawing, plot_context_get_heading(context), false, text);
    return files_write(path, text->str, text->len, err);
}

static bool run_visualize(const Task *task, GError **err)
{
    const Settings *settings = task_get_settings(task);
    const Plot *plot = select_plot(task, err);
    const char *title = settings_get_string_or_default(settings, "title", NULL);
    g_autoptr(PlotContext) context =
        plot ? plot_context_build(plot, task, select_input(task, plot), title, err) : NULL;
    if (!context)
        return false;
    g_autoptr(TextLayout) text_layout = plot->is_table ? NULL : text_layout_new();
    g_autoptr(GString) section = g_string_new(SECTION_FIRST_LINE);
    return plot_context_append_section(context, text_layout, section, err) &&
           files_write(task_get_output_path(task, "section"), section->str, section->len, err) &&
           (plot->is_table ? write_table(context, get_output_format(settings), err)
                           : write_figure(context, get_output_format(settings), text_layout, err));
}

const TaskType task_visualize = {
    .name = "visualize",
    .help = "Render a figure or a table for publication\n"
            "The params of gathered files, and columns of text, are labels that make series and panels.",
    .inputs = inputs,
    .outputs = outputs,
    .params = params,
    .check = check_visualize,
    .run = run_visualize,
};
