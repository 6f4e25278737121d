#include "tasks/stats/grouped_input.h"

#include "tasks/core/text_decoder.h"

#include <math.h>

const InputSpec grouped_input_specs[] = {
    {.name = "per_user",
     .is_gathered = true,
     .help = "from evaluate; or its summary, a metrics.json, or any CSV of numbers"},
    {.name = "baselines",
     .is_gathered = true,
     .is_optional = true,
     .help = "additional groups, from another task"},
    {.name = "others",
     .is_gathered = true,
     .is_optional = true,
     .help = "additional groups, from a third task"},
    {0},
};

const ParamSpec grouped_input_params[] = {
    {.name = "metrics",
     .is_list = true,
     .is_optional = true,
     .help = "the columns to use (default: all numbers)"},
    {.name = "names",
     .is_list = true,
     .is_optional = true,
     .help = "with several inputs, the name of each in the column 'source'"},
    {.include = design_params},
    PARAM_ENCODING,
    {0},
};

const char *const interval_columns[] = {"metric", "mean",  "low",    "high",   "n",
                                        "sd",     "level", "method", "better", NULL};
const char *const test_columns[] = {
    "metric", "test",   "a",           "b",          "n",     "mean_a", "mean_b",     "difference",
    "low",    "high",   "statistic",   "df",         "df2",   "p",      "p_adjusted", "significant",
    "winner", "effect", "effect_name", "correction", "alpha", NULL};
const char *const direction_names[] = {"higher", "lower", "", NULL};

static size_t count_inputs(const Task *task)
{
    size_t count = 0;
    for (const InputSpec *input = grouped_input_specs; input->name; input++)
        count += task_has_input(task, input->name);
    return count;
}

bool grouped_input_check_names(const Task *task, GError **err)
{
    const char *const *names = settings_get_optional_list(task_get_settings(task), "names");
    if (names && g_strv_length((char **)names) != count_inputs(task))
        return fail(err, "the setting 'names' needs one name for each of the %zu inputs", count_inputs(task));
    for (; names && *names; names++)
        if (!**names || g_strv_contains(names + 1, *names))
            return fail(err, "the setting 'names' has a name that is empty or repeated: '%s'", *names);
    return true;
}

/* Rejects unknown columns in `higher` and `lower`, which would otherwise be ignored. */
static bool check_directions(const Design *design, GError **err)
{
    for (const char *const *setting = CHOICES("higher", "lower"); *setting; setting++)
        for (const char *const *name = settings_get_optional_list(design->settings, *setting); name && *name;
             name++)
            if (!g_str_equal(*name, "value") && !data_frame_require_column(design->frame, *name, err))
                return fail_with_context(err, "in the setting '%s'", *setting);
    return true;
}

static void log_missing_values(const Design *design)
{
    for (guint i = 0; i < design->measured->len; i++) {
        const Column *column = design->measured->pdata[i];
        size_t missing_count = 0;
        for (uint32_t row = 0; row < design->frame->row_count; row++)
            missing_count += isnan(column_get_number(column, row)) != 0;
        if (missing_count)
            task_log_message("rows with no '%s', which are left out of it: %zu", column->name, missing_count);
    }
}

Design *grouped_input_read(const Task *task, const char *const *extra_labels, GError **err)
{
    const Settings *settings = task_get_settings(task);
    const char *const *names = settings_get_optional_list(settings, "names");
    g_auto(GStrv) labels = design_list_label_names(settings, extra_labels);
    g_autoptr(DataFrame) frame = data_frame_new();
    for (const InputSpec *input = grouped_input_specs; input->name; input++) {
        if (!task_has_input(task, input->name))
            continue;
        DataFrameOptions options = {.labels = (const char *const *)labels,
                                    .extra_label = SOURCE_LABEL,
                                    .extra_label_value = names                    ? *names++
                                                         : count_inputs(task) > 1 ? input->name
                                                                                  : NULL};
        if (!data_frame_read_files(frame, task_get_gathered_input(task, input->name), &options, err))
            return NULL;
    }
    g_autoptr(Design) design =
        design_new(g_steal_pointer(&frame), settings, settings_get_optional_list(settings, "metrics"), err);
    if (!design || !check_directions(design, err))
        return NULL;
    if (design->measured->len == 0) {
        error_set(err, ERROR_INPUT, "%s has no column of numbers to measure", design->frame->first_path);
        return NULL;
    }
    log_missing_values(design);
    return g_steal_pointer(&design);
}

void write_label_names(CsvWriter *out, const GPtrArray *labels, const char *suffix)
{
    for (guint i = 0; i < labels->len; i++) {
        const char *name = ((const Column *)labels->pdata[i])->name;
        bool is_reserved = names_contain(interval_columns, name) || names_contain(test_columns, name);
        g_autofree char *header = g_strconcat(is_reserved ? "by_" : "", name, suffix, NULL);
        csv_write_text(out, header);
    }
}

void write_label_values(CsvWriter *out, const GPtrArray *labels, uint32_t row)
{
    for (guint i = 0; i < labels->len; i++)
        csv_write_text(out, column_get_text(labels->pdata[i], row));
}

void write_text_fields(CsvWriter *out, const char *const *texts)
{
    for (; *texts; texts++)
        csv_write_text(out, *texts);
}
