#include "engine/cli/project_loader.h"
#include "engine/cli/terminal.h"
#include "engine/provenance/result_metrics.h"
#include "engine/status/dry_run_status.h"
#include "engine/status/instance_metrics.h"
#include "support/metrics/metric_writer.h"

#include <stdio.h>

static const Option options[] = {
    {.name = "mean-over",
     .value = "PARAM,...",
     .help = "average over these params: M becomes M, M_sd and M_n"},
    {.name = "sort", .value = "METRIC", .help = "order the rows by this metric or param, lowest first"},
    {.name = "descending", .letter = 'r', .help = "with --sort, put the highest first"},
    {.name = "metrics",
     .letter = 'm',
     .value = "NAME,...",
     .help = "only these metrics; a name may contain *"},
    {.name = "where",
     .value = "CONDITION",
     .help = "only rows with, for example, model=knn or 'loss<0.5'; may be repeated"},
    {.name = "runs", .value = "RUN,...", .help = "the results of these runs, in place of the current ones"},
    {.name = "format", .value = "FORMAT", .help = "text (the default), csv, json, markdown or latex"},
    {.name = "digits", .value = "N", .help = "decimal places in text, markdown and latex"},
    {.name = "varying", .help = "leave out the params that have one value"},
    {.include = sweep_options},
    OPTION_JSON,
    {0},
};

/* The option may be repeated, and each value may be a list. */
static GStrv get_list_option(const Arguments *arguments, const char *option)
{
    g_autofree char *joined = g_strjoinv(",", (char **)arguments_get_values(arguments, option));
    GStrv items = g_strsplit(joined, ",", -1);
    for (char **item = items; *item; item++)
        g_strstrip(*item);
    return items;
}

/* An unpublished result from a remote cache is downloaded on demand. */
static bool fetch_metric_outputs(const Run *run, const MetricSource *source)
{
    Entry output;
    for (EntryReader reader = result_read_outputs(source->result); entry_reader_next(&reader, &output);)
        if (output_can_have_metrics(output.path) &&
            !run_fetch_output(run, source->instance, &output.content, NULL))
            return false;
    return true;
}

static MetricTable *build_current_table(Project *project, const LoadedWorkflow *loaded, GError **err)
{
    g_autoptr(Run) run = run_new(project, loaded->graph, &(RunOptions){.is_dry_run = true});
    g_autoptr(StatusTable) status = run_execute(run, err) ? dry_run_status_build(project, run, err) : NULL;
    g_autofree bool *selected =
        status ? instance_metrics_select(status->graph, loaded->request.targets, err) : NULL;
    if (!selected)
        return NULL;
    g_autoptr(GArray) sources = instance_metrics_list_sources(status, selected);
    for (guint i = 0; i < sources->len; i++) {
        MetricSource *source = &g_array_index(sources, MetricSource, i);
        source->result = run_get_result(run, source->instance);
        if (source->result && !source->result->is_published && !fetch_metric_outputs(run, source))
            source->result = NULL;
    }
    return instance_metrics_build_table(project, status->graph, sources);
}

static bool parse_write_options(const Arguments *arguments, MetricWriteOptions *write_options, GError **err)
{
    const char *format =
        arguments_has_option(arguments, "json") ? "json" : arguments_get_string(arguments, "format");
    *write_options = (MetricWriteOptions){.digits = -1,
                                          .omits_constant_params = arguments_has_option(arguments, "varying"),
                                          .is_for_spreadsheet = true,
                                          .flush = print_and_clear};
    return (!format || metric_output_format_parse(format, &write_options->format, err)) &&
           arguments_get_int(arguments, "digits", 0, 17, &write_options->digits, err);
}

static void print_warnings(const MetricTable *table)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (guint i = 0; i < table->warnings->len; i++) {
        append_printable(g_string_append(text, "warning: "), table->warnings->pdata[i]);
        g_string_append_c(text, '\n');
    }
    if (table->rows->len == 0)
        g_string_append(text, "No instance has metrics: numbers in a JSON, JSON Lines, CSV or TSV output.\n");
    fputs(text->str, stderr);
}

static int print_metrics(const Arguments *arguments, GError **err)
{
    MetricWriteOptions write_options;
    g_auto(LoadedWorkflow) loaded = {0};
    g_autoptr(Project) project =
        parse_write_options(arguments, &write_options, err) && loaded_workflow_read(&loaded, arguments, err)
            ? open_workflow_project(&loaded, PROJECT_CHECK, err)
            : NULL;
    if (!project)
        return EXIT_BAD_INPUT;
    g_auto(GStrv) runs = get_list_option(arguments, "runs");
    g_autoptr(MetricTable) instances =
        *runs ? instance_metrics_build_history_table(project, loaded.workflow->name,
                                                     (const char *const *)runs, loaded.request.targets, err)
              : build_current_table(project, &loaded, err);
    if (!instances)
        return EXIT_BAD_INPUT;
    print_warnings(instances);
    g_auto(GStrv) metrics = get_list_option(arguments, "metrics");
    g_auto(GStrv) mean_over = get_list_option(arguments, "mean-over");
    MetricQuery query = {.metrics = (const char *const *)metrics,
                         .filters = arguments_get_values(arguments, "where"),
                         .mean_over = (const char *const *)mean_over,
                         .sort = arguments_get_string(arguments, "sort"),
                         .is_descending = arguments_has_option(arguments, "descending")};
    g_autoptr(MetricTable) table = metric_table_query(instances, &query, err);
    if (!table)
        return EXIT_BAD_INPUT;
    g_autoptr(GString) out = g_string_new(NULL);
    metric_table_write(table, &write_options, out);
    print_and_clear(out);
    return 0;
}

const Command command_metrics = {
    .name = "metrics",
    .usage = "FILE [TASK...]",
    .summary = "show a table of each instance's params and metrics",
    .details = "Metrics are the numbers in JSON, JSON Lines and small CSV outputs. A mean over a NaN, a "
               "missing or an "
               "outdated value is marked, and sorts last. Runs nothing, and does not wait for an active run.",
    .options = options,
    .min_operands = 1,
    .max_operands = -1,
    .run = print_metrics,
};
