/* The task `report`. */
#include "support/files.h"
#include "tasks/core/text_decoder.h"
#include "tasks/plots/plot_context.h"
#include "tasks/plots/report_setup.h"
#include "tasks/stats/design.h"
#include "tasks/text/markup.h"

#include <string.h>

extern const char asset_report_css[], asset_report_js[];

enum { MAX_DRAWN_PAIRS = 120 };

#define SECTIONS(number) \
    { \
        .name = "sections" #number, .is_optional = true, .is_gathered = true, \
        .help = "additional sections, from another task" \
    }

static const InputSpec inputs[] = {
    {.name = "sections",
     .is_optional = true,
     .is_gathered = true,
     .help = "the output `section` of visualize"},
    SECTIONS(2),
    SECTIONS(3),
    SECTIONS(4),
    SECTIONS(5),
    SECTIONS(6),
    SECTIONS(7),
    SECTIONS(8),
    SECTIONS(9),
    SECTIONS(10),
    SECTIONS(11),
    SECTIONS(12),
    PLOT_INPUTS,
    REPORT_SETUP_INPUTS,
    {0},
};

static const OutputSpec outputs[] = {
    {.name = "report", .file = "report.html", .help = "a self-contained HTML file"},
    {0},
};

static const ParamSpec params[] = {
    {.name = "title", .default_value = "Experiment report", .help = "the report's title"},
    {.name = "description", .is_optional = true, .help = "a paragraph under the title"},
    {.include = report_setup_params},
    {.include = design_params},
    PARAM_ENCODING,
    {0},
};

/* The sections generated from each input, in report order. */
static const struct {
    const char *input;
    const Plot *plot;
    const char *title;
} contents[] = {
    {"intervals", &plot_table, "Results"},
    {"intervals", &plot_intervals, NULL},
    {"summary", &plot_table, "Summary metrics"},
    {"summary", &plot_bar, "Summary metrics, drawn"},
    {"tests", &plot_differences, NULL},
    {"tests", &plot_table, "Significance tests"},
    {"per_user", &plot_box, "Metrics by user"},
    {"front", &plot_front, NULL},
    {"solution", &plot_table, "Chosen solutions"},
    {"history", &plot_convergence, NULL},
    {"data", &plot_table, "Data"},
    {"ratings", &plot_dataset, NULL},
};

static bool check_report(const Task *task, GError **err)
{
    for (const InputSpec *input = inputs; input->name; input++)
        if (task_has_input(task, input->name))
            return true;
    return fail(err, "'report' needs an input to show, such as 'intervals', 'front' or 'sections'");
}

/* Equal sections that were gathered over a param are distinct results, and not duplicates. */
static bool has_param_values(const GatheredInput *files, size_t file)
{
    for (size_t p = 0; p < files->param_count; p++)
        if (*files->values[file][p] && !names_contain(CHOICES("source", "name"), files->params[p]))
            return true;
    return false;
}

static bool append_sections(const GatheredInput *files, GString *body, GError **err)
{
    g_autoptr(GHashTable) headings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (size_t i = 0; i < files->count; i++) {
        g_autofree char *text = files_read(files->paths[i], NULL, err);
        if (!text)
            return false;
        const char *heading_end = strstr(text, "</h2>");
        if (!g_str_has_prefix(text, SECTION_FIRST_LINE) || !heading_end)
            return fail(err, "%s is not the output `section` of this version's `visualize`", files->paths[i]);
        const char *start = text + strlen(SECTION_FIRST_LINE);
        if (!has_param_values(files, i) && strstr(body->str, start))
            continue;
        g_string_append_len(body, start, heading_end - start);
        /* The param `source` is appended only to distinguish duplicate headings. */
        bool is_duplicate = !g_hash_table_add(headings, g_strndup(start, (gsize)(heading_end - start)));
        for (size_t p = 0, shown_count = 0; files->count > 1 && p < files->param_count; p++) {
            if (!*files->values[i][p] || (!is_duplicate && g_str_equal(files->params[p], "source")))
                continue;
            g_autofree char *term =
                g_strconcat(shown_count++ ? ", " : " · ", files->params[p], "=", files->values[i][p], NULL);
            markup_append_escaped(body, term);
        }
        g_string_append(body, heading_end);
    }
    return true;
}

static guint count_pairs(const Figure *figure)
{
    guint count = 0;
    for (guint i = 0; i < figure->panels->len; i++)
        count += ((const Panel *)figure->panels->pdata[i])->y.categories->len;
    return count;
}

/* True if `body` already contains this plot type under its default heading. */
static bool has_default_figure(const GString *body, const Plot *plot)
{
    g_autofree char *heading = g_strdup_printf("<h2>%s</h2>", plot->heading);
    return !plot->is_table && strstr(body->str, heading);
}

static bool append_input_sections(const Task *task, GString *body, GError **err)
{
    g_autoptr(TextLayout) text_layout = text_layout_new();
    for (size_t i = 0; i < G_N_ELEMENTS(contents); i++) {
        if (!task_has_input(task, contents[i].input))
            continue;
        if (!contents[i].title && has_default_figure(body, contents[i].plot)) {
            task_log_message("'sections' has the figure '%s', so it is not drawn again from the input '%s'",
                             contents[i].plot->heading, contents[i].input);
            continue;
        }
        /* Tests without intervals, or with more than MAX_DRAWN_PAIRS pairs, appear only in their table, which
         * also reports an invalid file. */
        bool is_optional = contents[i].plot == &plot_differences;
        g_autoptr(GError) ignored_error = NULL;
        g_autoptr(PlotContext) context = plot_context_build(
            contents[i].plot, task, contents[i].input, contents[i].title, is_optional ? &ignored_error : err);
        if (is_optional && (!context || count_pairs(context->figure) > MAX_DRAWN_PAIRS))
            continue;
        if (!context || !plot_context_append_section(context, text_layout, body, err))
            return fail_with_context(err, "in the report section for the input '%s'", contents[i].input);
    }
    return true;
}

/* Adds an anchor to each section, and a list of their headings, which are already escaped. */
static void append_navigation_and_body(const char *body, GString *page)
{
    g_auto(GStrv) sections = g_strsplit(body, "<section>\n<h2>", -1);
    g_string_append(page, "<nav aria-label=\"Contents\">\n");
    for (guint i = 1; sections[0] && sections[i]; i++)
        g_string_append_printf(page, "<a href=\"#s%u\">%.*s</a>\n", i, (int)strcspn(sections[i], "<"),
                               sections[i]);
    g_string_append(page, "</nav>\n</header>\n<main>\n");
    for (guint i = 1; sections[0] && sections[i]; i++)
        g_string_append_printf(page, "<section id=\"s%u\">\n<h2>%s", i, sections[i]);
    g_string_append(page, "</main>\n");
}

static bool run_report(const Task *task, GError **err)
{
    const Settings *settings = task_get_settings(task);
    g_autoptr(GString) body = g_string_new(NULL);
    if (!report_setup_append(task, body, err))
        return false;
    for (const InputSpec *input = inputs; g_str_has_prefix(input->name, "sections"); input++)
        if (!append_sections(task_get_gathered_input(task, input->name), body, err))
            return false;
    if (!append_input_sections(task, body, err))
        return false;
    g_autoptr(GString) page =
        g_string_new("<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
                     "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n");
    markup_append_security_policy(page, (const char *)asset_report_js);
    markup_append_element(page, "title", settings_get_string(settings, "title"));
    g_string_append_printf(page, "\n<style>%s</style>\n</head>\n<body>\n<header>\n", asset_report_css);
    markup_append_element(page, "h1", settings_get_string(settings, "title"));
    if (settings_has_value(settings, "description"))
        markup_append_element(page, "p", settings_get_string(settings, "description"));
    append_navigation_and_body(body->str, page);
    g_string_append_printf(page,
                           "<footer>Made by xpflow " XPFLOW_VERSION
                           ". <code>xpflow why</code> on this file shows "
                           "the commit, inputs and settings of every step behind it.</footer>\n"
                           "<script type=\"module\">%s</script>\n</body>\n</html>\n",
                           asset_report_js);
    return files_write(task_get_output_path(task, "report"), page->str, page->len, err);
}

const TaskType task_report = {
    .name = "report",
    .help =
        "Put tables and figures into one HTML file, with the settings behind each\n"
        "Each input is shown in the way that suits it. For any other view, pass a section from `visualize`.",
    .inputs = inputs,
    .outputs = outputs,
    .params = params,
    .check = check_report,
    .run = run_report,
};
