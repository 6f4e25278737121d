/* The task `compare`. */
#include "tasks/stats/grouped_input.h"
#include "tasks/stats/selector.h"
#include "tasks/stats/significance.h"

#include <math.h>

enum { MAX_PAIRS = 200000 };

static char *get_ranks_filename(const Settings *settings)
{
    return g_strv_contains(settings_get_list(settings, "tests", NULL), "friedman") ? g_strdup("ranks.csv")
                                                                                   : NULL;
}

static const OutputSpec outputs[] = {
    {.name = "tests", .help = "a row for each metric, test and pair, with p, p_adjusted and the effect size"},
    {.name = "ranks",
     .format_filename = get_ranks_filename,
     .help = "with friedman: each group's mean rank, 1 being the smallest"},
    {0},
};

static const ParamSpec params[] = {
    {.name = "tests",
     .type = PARAM_CHOICE,
     .is_list = true,
     .variants = significance_tests,
     .default_value = "paired-t,wilcoxon",
     .help = "the tests to run"},
    {.name = "correction",
     .type = PARAM_CHOICE,
     .choices = CHOICES("holm", "bonferroni", "bh", "none"),
     .default_value = "holm",
     .help = "over the pairs of one metric and test"},
    {.name = "alpha",
     .type = PARAM_REAL,
     .default_value = "0.05",
     .min = 1e-6,
     .max = 0.5,
     .help = "significance level"},
    {.name = "baseline",
     .is_optional = true,
     .help = "test the other groups only against these, as in popular or model=ease,l2=50"},
    {.name = "within",
     .is_list = true,
     .is_optional = true,
     .help = "compare only groups that agree on these labels"},
    {.name = "wilcoxon_p",
     .type = PARAM_CHOICE,
     .choices = CHOICES("auto", "exact", "normal"),
     .default_value = "auto",
     .help = "exact up to 50 ranks, exact up to 500, or always the normal approximation"},
    {.name = "zeros",
     .type = PARAM_CHOICE,
     .choices = CHOICES("wilcox", "pratt"),
     .default_value = "wilcox",
     .help = "wilcoxon drops zero differences before ranking, or after"},
    {.name = "continuity",
     .type = PARAM_BOOL,
     .default_value = "false",
     .help = "correct wilcoxon's normal approximation for continuity"},
    {.include = grouped_input_params},
    {0},
};

typedef struct {
    const Design *design;
    TestOptions options;
    GPtrArray *within, *distinguishing_labels; /* labels */
    bool *is_baseline;                         /* of each row; NULL to test all pairs */
    CsvWriter *tests, *ranks;
    size_t written_count, unmatched_count;
} Comparison;

static void comparison_clear(Comparison *comparison)
{
    g_clear_pointer(&comparison->within, g_ptr_array_unref);
    g_clear_pointer(&comparison->distinguishing_labels, g_ptr_array_unref);
    g_free(comparison->is_baseline);
    g_clear_pointer(&comparison->tests, csv_writer_free);
    g_clear_pointer(&comparison->ranks, csv_writer_free);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Comparison, comparison_clear)

/* The groups that are compared with each other on one metric. */
typedef struct {
    uint32_t first_row; /* a row with its `within` labels */
    const char *metric;
    const Rows *groups; /* a row of each */
    TestInput test_input;
} Family;

static GArray *create_pair_results(const Comparison *comparison, const Family *family,
                                   const SignificanceTest *test)
{
    GArray *results = g_array_new(FALSE, FALSE, sizeof(TestResult));
    const bool *is_baseline = comparison->is_baseline;
    for (size_t a = 0; a < family->groups->len && results->len <= MAX_PAIRS; a++) {
        for (size_t b = 0; b < family->groups->len; b++) {
            bool is_selected = test->test_all_samples ? a + b == 0
                               : is_baseline          ? !is_baseline[rows_get_row(family->groups, a)] &&
                                                   is_baseline[rows_get_row(family->groups, b)]
                                             : a < b;
            TestResult result = test_result_new(a, b);
            if (is_selected)
                g_array_append_val(results, result);
        }
    }
    return results;
}

static void write_test_result(const Comparison *comparison, const Family *family,
                              const SignificanceTest *test, const TestResult *result, double adjusted)
{
    CsvWriter *out = comparison->tests;
    const Design *design = comparison->design;
    uint32_t rows[] = {rows_get_row(family->groups, result->a), rows_get_row(family->groups, result->b)};
    g_autofree char *a = test->test_all_samples
                             ? g_strdup("")
                             : labels_format_values(comparison->distinguishing_labels, rows[0]);
    g_autofree char *b = test->test_all_samples
                             ? g_strdup("")
                             : labels_format_values(comparison->distinguishing_labels, rows[1]);
    write_label_values(out, comparison->within, family->first_row);
    write_text_fields(out, CHOICES(family->metric, test->variant.name, a, b));
    csv_write_int(out, (int64_t)result->n);
    const double numbers[] = {result->mean_a, result->mean_b,    result->difference, result->low,
                              result->high,   result->statistic, result->df,         result->df2,
                              result->p,      adjusted};
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
        csv_write_double(out, isfinite(numbers[i]) ? numbers[i] : NAN);
    bool is_significant = adjusted <= comparison->options.alpha;
    MetricDirection direction = design_get_direction(design, family->metric);
    bool has_winner = is_significant && direction != DIRECTION_UNKNOWN && result->effect_sign != 0;
    csv_write_text(out, is_significant ? "true" : "false");
    csv_write_text(out, !has_winner                                                      ? ""
                        : (result->effect_sign > 0) == (direction == DIRECTION_MAXIMIZE) ? a
                                                                                         : b);
    csv_write_double(out, isfinite(result->effect) ? result->effect : NAN);
    const char *correction =
        test->test_differences ? settings_get_string(design->settings, "correction") : "none";
    write_text_fields(out, CHOICES(test->effect_name, test->test_pairs ? test->variant.name : correction,
                                   settings_get_string(design->settings, "alpha")));
    for (size_t side = 0; side < 2; side++)
        for (guint i = 0; i < design->labels->len; i++)
            csv_write_text(
                out, test->test_all_samples ? "" : column_get_text(design->labels->pdata[i], rows[side]));
    csv_end_row(out);
}

static void write_ranks(const Comparison *comparison, const Family *family)
{
    g_autoptr(GPtrArray) other_labels = columns_subtract(comparison->design->labels, comparison->within);
    for (guint i = 0; i < family->groups->len; i++) {
        write_label_values(comparison->ranks, comparison->within, family->first_row);
        write_label_values(comparison->ranks, other_labels, rows_get_row(family->groups, i));
        csv_write_text(comparison->ranks, family->metric);
        csv_write_double(comparison->ranks, family->test_input.mean_ranks[i]);
        csv_end_row(comparison->ranks);
    }
}

static bool check_test_result(Comparison *comparison, const Family *family, const SignificanceTest *test,
                              const TestResult *result, GError **err)
{
    const Design *design = comparison->design;
    size_t n_a = family->test_input.samples[result->a].count,
           n_b = family->test_input.samples[result->b].count;
    bool is_paired = test->test_differences || test == &test_friedman;
    bool has_unmatched_units = is_paired && result->n < MAX(n_a, n_b);
    for (size_t i = 0; test == &test_friedman && i < family->test_input.count; i++)
        has_unmatched_units |= result->n < family->test_input.samples[i].count;
    comparison->unmatched_count += has_unmatched_units;
    if (!isnan(result->p))
        return true;
    g_autofree char *a =
        labels_format_values(comparison->distinguishing_labels, rows_get_row(family->groups, result->a));
    g_autofree char *b =
        labels_format_values(comparison->distinguishing_labels, rows_get_row(family->groups, result->b));
    g_autofree char *subject =
        test->test_all_samples ? g_strdup("the groups") : g_strdup_printf("'%s' and '%s'", a, b);
    if (is_paired && design->unit_label && MIN(n_a, n_b) > 1)
        return fail(err, "%s of %s: %s have fewer than two values of '%s' in common", test->variant.name,
                    family->metric, subject, design->unit_label->name);
    return fail(err, "%s of %s: %s have too few values; name their repeats with 'pool' or 'unit'",
                test->variant.name, family->metric, subject);
}

static bool run_test(Comparison *comparison, const Family *family, const SignificanceTest *test, GError **err)
{
    g_autoptr(GArray) result_array = create_pair_results(comparison, family, test);
    if (result_array->len > MAX_PAIRS)
        return fail(err, "%u groups make more than %d pairs; set 'baseline', 'within' or 'by'",
                    family->groups->len, MAX_PAIRS);
    TestResult *results = (TestResult *)result_array->data;
    significance_run_test(test, &family->test_input, results, result_array->len);
    g_autofree double *adjusted = g_new(double, result_array->len + 1);
    for (guint i = 0; i < result_array->len; i++) {
        if (!check_test_result(comparison, family, test, &results[i], err))
            return false;
        adjusted[i] = results[i].p;
    }
    if (test->test_differences)
        correct_p_values((Correction)settings_get_choice_index(comparison->design->settings, "correction"),
                         adjusted, result_array->len);
    for (guint i = 0; i < result_array->len; i++)
        write_test_result(comparison, family, test, &results[i], adjusted[i]);
    comparison->written_count += result_array->len;
    if (test == &test_friedman)
        write_ranks(comparison, family);
    return true;
}

static bool compare_metric(Comparison *comparison, uint32_t first_row, const GPtrArray *groups,
                           const Column *metric, GError **err)
{
    g_autoptr(GArray) samples = samples_new();
    g_autoptr(Rows) first_rows = rows_new();
    design_collect_samples(comparison->design, groups, metric, samples, first_rows);
    for (guint i = 0; i < samples->len && design_is_aggregate(comparison->design, metric); i++) {
        if (g_array_index(samples, Sample, i).count < 2) {
            task_log_message("%s is not tested: it has no value per user, and a test needs several folds",
                             metric->name);
            return true;
        }
    }
    g_autofree double *mean_ranks = g_new(double, samples->len + 1);
    Family family = {first_row,
                     metric->name,
                     first_rows,
                     {(const Sample *)samples->data, samples->len, &comparison->options, mean_ranks}};
    const char *const *selected_tests = settings_get_list(comparison->design->settings, "tests", NULL);
    for (const Variant *const *test = significance_tests; *test && samples->len > 1; test++)
        if (g_strv_contains(selected_tests, (*test)->name) &&
            !run_test(comparison, &family, (const SignificanceTest *)*test, err))
            return false;
    return true;
}

/* Groups that are paired by row order must have equal row counts. */
static bool check_row_counts(const Comparison *comparison, const GPtrArray *groups, GError **err)
{
    const char *const *selected_tests = settings_get_list(comparison->design->settings, "tests", NULL);
    bool pairs_rows =
        comparison->design->is_paired_by_position &&
        (g_strv_contains(selected_tests, "paired-t") || g_strv_contains(selected_tests, "wilcoxon") ||
         g_strv_contains(selected_tests, "friedman"));
    const Rows *first = groups->pdata[0];
    for (guint i = 1; pairs_rows && i < groups->len; i++) {
        const Rows *other = groups->pdata[i];
        if (other->len == first->len)
            continue;
        g_autofree char *a = labels_format_values(comparison->distinguishing_labels, rows_get_row(first, 0));
        g_autofree char *b = labels_format_values(comparison->distinguishing_labels, rows_get_row(other, 0));
        return fail(err,
                    "'%s' has %u rows and '%s' has %u, so they cannot be paired by their order; name the "
                    "column that pairs them with 'unit', or set tests=anova,tukey",
                    a, first->len, b, other->len);
    }
    return true;
}

static bool compare_families(Comparison *comparison, GError **err)
{
    const Design *design = comparison->design;
    g_autoptr(Rows) all_rows = rows_select_all(design->frame);
    g_autoptr(Rows) first_rows = rows_new();
    g_autoptr(GPtrArray) families = rows_group_with_wildcards(all_rows, comparison->within, first_rows);
    for (guint i = 0; i < families->len; i++) {
        g_autoptr(GPtrArray) groups = rows_group_by_labels(families->pdata[i], design->labels);
        g_autoptr(Rows) group_first_rows = rows_get_first_rows(groups);
        g_autoptr(GPtrArray) other_labels = columns_subtract(design->labels, comparison->within);
        g_clear_pointer(&comparison->distinguishing_labels, g_ptr_array_unref);
        comparison->distinguishing_labels = labels_select_distinguishing(other_labels, group_first_rows);
        if (!check_row_counts(comparison, groups, err))
            return false;
        for (guint m = 0; m < design->measured->len; m++)
            if (!compare_metric(comparison, rows_get_row(first_rows, i), groups, design->measured->pdata[m],
                                err))
                return false;
    }
    if (comparison->written_count == 0)
        return fail(err, "there are no two groups to compare; gather several files, or check 'by', 'pool', "
                         "'within' and 'baseline'");
    if (comparison->unmatched_count)
        task_log_message("tests that left out units which a group lacks (see the column n): %zu",
                         comparison->unmatched_count);
    if (design->is_paired_by_position)
        task_log_message("no column is the 'unit', so paired tests match rows by their order");
    return true;
}

static bool mark_baseline_rows(Comparison *comparison, const Selector *baseline, GError **err)
{
    const DataFrame *frame = comparison->design->frame;
    g_autoptr(Rows) all_rows = rows_select_all(frame);
    g_autoptr(Rows) rows = selector_filter_rows(baseline, frame, all_rows, false, err);
    if (!rows)
        return fail_with_context(err, "in the setting 'baseline'");
    comparison->is_baseline = g_new0(bool, frame->row_count);
    for (guint i = 0; i < rows->len; i++)
        comparison->is_baseline[rows_get_row(rows, i)] = true;
    return true;
}

static bool open_outputs(const Task *task, Comparison *comparison, GError **err)
{
    const GPtrArray *labels = comparison->design->labels;
    if (!(comparison->tests = csv_writer_open(task_get_output_path(task, "tests"), NULL, err)))
        return false;
    write_label_names(comparison->tests, comparison->within, "");
    write_text_fields(comparison->tests, test_columns);
    write_label_names(comparison->tests, labels, "_a");
    write_label_names(comparison->tests, labels, "_b");
    csv_end_row(comparison->tests);
    if (!task_get_output_path(task, "ranks"))
        return true;
    if (!(comparison->ranks = csv_writer_open(task_get_output_path(task, "ranks"), NULL, err)))
        return false;
    g_autoptr(GPtrArray) ordered_labels = columns_merge(comparison->within, labels);
    write_label_names(comparison->ranks, ordered_labels, "");
    write_text_fields(comparison->ranks, CHOICES("metric", "mean_rank"));
    csv_end_row(comparison->ranks);
    return true;
}

/* True for wide format: no label varies, and each of several non-metric columns is a group. */
static bool is_wide_format(const Design *design)
{
    g_autoptr(Rows) all_rows = rows_select_all(design->frame);
    g_autoptr(GPtrArray) varying = labels_select_varying(design->labels, all_rows, false);
    for (guint i = 0; i < design->measured->len; i++)
        if (metric_spec_find_direction(((const Column *)design->measured->pdata[i])->name) !=
            DIRECTION_UNKNOWN)
            return false;
    return varying->len == 0 && design->measured->len > 1;
}

static Design *read_groups(const Task *task, const Selector *baseline, GError **err)
{
    const Settings *settings = task_get_settings(task);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    if (baseline)
        g_strv_builder_addv(builder, (const char **)selector_get_names(baseline));
    if (settings_get_optional_list(settings, "within"))
        g_strv_builder_addv(builder, (const char **)settings_get_optional_list(settings, "within"));
    g_auto(GStrv) labels = g_strv_builder_end(builder);
    g_autoptr(Design) design = grouped_input_read(task, (const char *const *)labels, err);
    if (design && is_wide_format(design))
        return design_new(data_frame_melt_columns(design->frame, design->measured), settings, NULL, err);
    return g_steal_pointer(&design);
}

static bool run_compare(const Task *task, GError **err)
{
    const Settings *settings = task_get_settings(task);
    g_autoptr(Selector) baseline = settings_has_value(settings, "baseline")
                                       ? selector_new(settings_get_string(settings, "baseline"))
                                       : NULL;
    g_autoptr(Design) design = read_groups(task, baseline, err);
    if (!design)
        return false;
    g_auto(Comparison) comparison = {
        .design = design,
        .options = {.alpha = settings_get_double(settings, "alpha"),
                    .wilcoxon = (WilcoxonMethod)settings_get_choice_index(settings, "wilcoxon_p"),
                    .rank_zeros = g_str_equal(settings_get_string(settings, "zeros"), "pratt"),
                    .continuity = settings_get_bool(settings, "continuity")},
        .within = labels_find_by_names(design->frame, settings_get_optional_list(settings, "within"), err),
    };
    if (!comparison.within)
        return fail_with_context(err, "in the setting 'within'");
    return (!baseline || mark_baseline_rows(&comparison, baseline, err)) &&
           open_outputs(task, &comparison, err) && compare_families(&comparison, err) &&
           csv_writer_finish(comparison.tests, err) &&
           (!comparison.ranks || csv_writer_finish(comparison.ranks, err));
}

const TaskType task_compare = {
    .name = "compare",
    .help = "Test whether groups differ, with effect sizes and corrected p-values\n"
            "Pairs are matched by user. A user who is in several pooled files counts once.",
    .inputs = grouped_input_specs,
    .outputs = outputs,
    .params = params,
    .check = grouped_input_check_names,
    .run = run_compare,
};
