#include "tasks/plots/plot_context.h"
#include "tasks/plots/tables/html.h"

#include "tasks/text/markup.h"

#include <string.h>

static const double POINTS_PER_MM = 72 / 25.4;

const Variant *const plots[] = {
#define PLOT(row) &row.variant,
#include "tasks/plots/plots.def"
#undef PLOT
    NULL,
};

const char *plot_context_get_setting(const PlotContext *context, const char *name, const char *default_value)
{
    return settings_get_string_or_default(task_get_settings(context->task), name, default_value);
}

static double get_number_setting(const PlotContext *context, const char *name)
{
    return g_ascii_strtod(plot_context_get_setting(context, name, "0"), NULL);
}

static void apply_axis_settings(const PlotContext *context, Axis *axis, const char *setting, char letter)
{
    const char *label = plot_context_get_setting(context, setting, NULL);
    if (label) {
        g_free(axis->label);
        axis->label = g_strdup(label);
    }
    axis->is_log |=
        !axis->categories && !axis->is_hidden && strchr(plot_context_get_setting(context, "log", ""), letter);
}

static bool finish_figure(PlotContext *context, GError **err)
{
    Figure *figure = context->figure;
    size_t mark_count = 0;
    for (guint i = 0; i < figure->panels->len; i++) {
        Panel *panel = figure->panels->pdata[i];
        mark_count += panel->marks->len;
        /* With categories on the vertical axis, the setting `y` refers to the horizontal axis. */
        bool is_transposed = panel->y.categories != NULL;
        apply_axis_settings(context, is_transposed ? &panel->y : &panel->x, "x_label", 'x');
        apply_axis_settings(context, is_transposed ? &panel->x : &panel->y, "y_label", 'y');
    }
    if (mark_count == 0)
        return fail(err, "the input '%s' has no values to draw", context->input);
    if (settings_has_value(task_get_settings(context->task), "across"))
        figure->column_count = (guint)get_number_setting(context, "across");
    if (g_str_equal(plot_context_get_setting(context, "note", "true"), "false"))
        g_clear_pointer(&figure->footnote, g_free);
    return true;
}

static void prepend_caption(const PlotContext *context, char **footnote)
{
    const char *caption = plot_context_get_setting(context, "caption", NULL);
    if (!caption)
        return;
    g_autoptr(GString) text = g_string_new(caption);
    if (context->scope)
        g_string_append_printf(text, " Shown: %s.", context->scope);
    if (*footnote && **footnote)
        g_string_append_printf(text, " %s", *footnote);
    g_free(*footnote);
    *footnote = markup_sanitize_line(text->str);
}

PlotContext *plot_context_build(const Plot *plot, const Task *task, const char *input, const char *title,
                                GError **err)
{
    g_autoptr(PlotContext) context = g_new(PlotContext, 1);
    *context = (PlotContext){
        plot, task, input, title, figure_new(), display_tables_new(), g_ptr_array_new_with_free_func(g_free),
        NULL};
    plot_context_add_metadata(context, "plot", plot->variant.name);
    plot_context_add_metadata(context, "input", input);
    if (!plot->build(context, err) || (!plot->is_table && !finish_figure(context, err)))
        return NULL;
    prepend_caption(context, &context->figure->footnote);
    for (guint i = 0; i < context->tables->len; i++)
        prepend_caption(context, &((DisplayTable *)context->tables->pdata[i])->footnote);
    static const char *const data_settings[] = {"x",    "y",  "series", "facet", "where",
                                                "unit", "by", "higher", "lower", "band"};
    for (size_t i = 0; i < G_N_ELEMENTS(data_settings); i++)
        plot_context_add_metadata(context, data_settings[i],
                                  plot_context_get_setting(context, data_settings[i], ""));
    return g_steal_pointer(&context);
}

void plot_context_free(PlotContext *context)
{
    if (!context)
        return;
    figure_free(context->figure);
    g_ptr_array_unref(context->tables);
    g_ptr_array_unref(context->metadata);
    g_free(context->scope);
    g_free(context);
}

void plot_context_add_metadata(PlotContext *context, const char *name, const char *value)
{
    if (!*value)
        return;
    g_ptr_array_add(context->metadata, g_strdup(name));
    g_ptr_array_add(context->metadata, g_strdup(value));
}

const char *plot_context_get_heading(const PlotContext *context)
{
    return context->title ? context->title : context->plot->heading;
}

Drawing *plot_context_draw_figure(const PlotContext *context, TextLayout *text_layout, bool with_title,
                                  GError **err)
{
    LayoutOptions options = {
        .title = with_title ? context->title : NULL,
        .width = POINTS_PER_MM * get_number_setting(context, "width"),
        .panel_height = POINTS_PER_MM * get_number_setting(context, "height"),
        .font_size = get_number_setting(context, "font_size"),
        .free_scales = g_str_equal(plot_context_get_setting(context, "scales", "shared"), "free"),
    };
    return figure_draw(context->figure, &options, text_layout, err);
}

bool plot_context_append_section(const PlotContext *context, TextLayout *text_layout, GString *out,
                                 GError **err)
{
    g_string_append(out, "<section>\n");
    markup_append_element(out, "h2", plot_context_get_heading(context));
    g_string_append_c(out, '\n');
    if (context->plot->is_table) {
        display_tables_append_html(context->tables, out);
    } else {
        g_autoptr(Drawing) drawing = plot_context_draw_figure(context, text_layout, false, err);
        if (!drawing)
            return false;
        drawing_append_svg(drawing, plot_context_get_heading(context), true, out);
    }
    g_string_append(out, "<details><summary>Settings</summary><dl>");
    for (guint i = 0; i < context->metadata->len; i++)
        markup_append_element(out, i % 2 ? "dd" : "dt", context->metadata->pdata[i]);
    g_string_append(out, "</dl></details>\n</section>\n");
    return true;
}
