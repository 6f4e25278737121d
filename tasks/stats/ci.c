/* The task `ci`. */
#include "tasks/stats/grouped_input.h"

static const OutputSpec outputs[] = {
    {.name = "intervals",
     .help = "each group's labels, then metric, mean, low, high, n, sd, level, method, better"},
    {0},
};

static const ParamSpec bootstrap_params[] = {
    {.name = "resamples",
     .type = PARAM_INT,
     .default_value = "10000",
     .min = 100,
     .max = 1e7,
     .help = "number of bootstrap resamples"},
    PARAM_SEED,
    {0},
};

static const Variant student = {.name = "t", .help = "Student's t"};
static const Variant bca = {
    .name = "bootstrap", .help = "bias-corrected and accelerated (BCa)", .params = bootstrap_params};
static const Variant percentile = {
    .name = "percentile", .help = "the percentile bootstrap", .params = bootstrap_params};

static const ParamSpec params[] = {
    {.name = "level",
     .type = PARAM_REAL,
     .default_value = "0.95",
     .min = 0.5,
     .max = 0.999999,
     .help = "confidence level"},
    {.name = "method",
     .type = PARAM_CHOICE,
     .default_value = "t",
     .variants = (const Variant *const[]){&student, &bca, &percentile, NULL},
     .help = "how the interval is computed"},
    {.include = grouped_input_params},
    {0},
};

static void estimate_intervals(const Settings *settings, const Sample *samples, size_t count,
                               Interval *intervals)
{
    double level = settings_get_double(settings, "level");
    const Variant *method = settings_get_variant(settings, "method");
    if (method == &student) {
        for (size_t i = 0; i < count; i++)
            intervals[i] = interval_compute_student_t(samples[i].value, samples[i].count, level);
        return;
    }
    BootstrapOptions options = {.level = level,
                                .resample_count = (size_t)settings_get_int(settings, "resamples"),
                                .seed = (uint64_t)settings_get_int(settings, "seed"),
                                .is_percentile = method == &percentile};
    intervals_compute_bootstrap(samples, count, &options, intervals);
}

static bool write_intervals(const Task *task, const Design *design, const Rows *first_rows,
                            const GPtrArray *metrics, const Interval *intervals, GError **err)
{
    g_autoptr(CsvWriter) out = csv_writer_open(task_get_output_path(task, "intervals"), NULL, err);
    if (!out)
        return false;
    write_label_names(out, design->labels, "");
    write_text_fields(out, interval_columns);
    bool has_missing_values = false;
    for (guint i = 0; i < first_rows->len; i++)
        has_missing_values |= intervals[i].missing_count > 0;
    if (has_missing_values)
        csv_write_text(out, "missing");
    csv_end_row(out);
    size_t single_value_count = 0;
    for (guint i = 0; i < first_rows->len; i++) {
        write_label_values(out, design->labels, rows_get_row(first_rows, i));
        csv_write_text(out, metrics->pdata[i]);
        csv_write_double(out, intervals[i].mean);
        csv_write_double(out, intervals[i].low);
        csv_write_double(out, intervals[i].high);
        csv_write_int(out, (int64_t)intervals[i].n);
        csv_write_double(out, intervals[i].sd);
        csv_write_text(out, settings_get_string(design->settings, "level"));
        csv_write_text(out, settings_get_string(design->settings, "method"));
        csv_write_text(out, direction_names[design_get_direction(design, metrics->pdata[i])]);
        if (has_missing_values)
            csv_write_int(out, (int64_t)intervals[i].missing_count);
        csv_end_row(out);
        single_value_count += intervals[i].n == 1;
    }
    if (single_value_count)
        task_log_message(
            "means of one value, which have no interval: %zu; name the repeats with 'pool' or 'unit'",
            single_value_count);
    return csv_writer_finish(out, err);
}

static bool run_ci(const Task *task, GError **err)
{
    g_autoptr(Design) design = grouped_input_read(task, NULL, err);
    if (!design)
        return false;
    g_autoptr(Rows) all_rows = rows_select_all(design->frame);
    g_autoptr(GPtrArray) groups = rows_group_by_labels(all_rows, design->labels);
    g_autoptr(GArray) samples = samples_new();
    g_autoptr(Rows) first_rows = rows_new();
    g_autoptr(GPtrArray) metrics = g_ptr_array_new();
    for (guint m = 0; m < design->measured->len; m++) {
        const Column *column = design->measured->pdata[m];
        design_collect_samples(design, groups, column, samples, first_rows);
        while (metrics->len < samples->len)
            g_ptr_array_add(metrics, column->name);
    }
    if (samples->len == 0)
        return fail(err, "%s has only missing values", design->frame->first_path);
    g_autofree Interval *intervals = g_new(Interval, samples->len);
    estimate_intervals(design->settings, (const Sample *)samples->data, samples->len, intervals);
    for (guint i = 0; i < samples->len; i++)
        intervals[i].missing_count = g_array_index(samples, Sample, i).missing_count;
    return write_intervals(task, design, first_rows, metrics, intervals, err);
}

const TaskType task_ci = {
    .name = "ci",
    .help = "Compute the mean of each metric in each group, with a confidence interval\n"
            "A user who is in several pooled files counts once, with the mean of their values.",
    .inputs = grouped_input_specs,
    .outputs = outputs,
    .params = params,
    .check = grouped_input_check_names,
    .run = run_ci,
};
