/* The task `collect`. */
#include "support/files.h"
#include "tasks/collect/gathered_metrics.h"

static const InputSpec inputs[] = {
    {.name = "metrics",
     .is_gathered = true,
     .help = "JSON, JSON Lines, CSV or TSV files, or directories of them"},
    {0},
};

static const OutputSpec outputs[] = {
    {.name = "table", .help = "a row for each file: its params, then its metrics"},
    {0},
};

static const ParamSpec params[] = {
    {.include = gathered_metrics_params},
    {.name = "sort", .is_optional = true, .help = "order the rows by this metric or param, lowest first"},
    {.name = "descending", .type = PARAM_BOOL, .default_value = "false", .help = "put the highest first"},
    {0},
};

static bool run_collect(const Task *task, GError **err)
{
    const Settings *settings = task_get_settings(task);
    g_autoptr(GString) text =
        gathered_metrics_format_csv(task, settings_get_string_or_default(settings, "sort", NULL),
                                    settings_get_bool(settings, "descending"), err);
    return text && files_write(task_get_output_path(task, "table"), text->str, text->len, err);
}

const TaskType task_collect = {
    .name = "collect",
    .help = "Collect the metrics of a sweep in one table\nIt is the table that `xpflow metrics --format csv` "
            "prints.",
    .inputs = inputs,
    .outputs = outputs,
    .params = params,
    .run = run_collect,
};
