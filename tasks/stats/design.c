#include "tasks/stats/design.h"

#include "tasks/numeric/sorting.h"

#include <math.h>

const ParamSpec design_params[] = {
    {.name = "pool",
     .is_list = true,
     .default_value = "fold",
     .help = "params or columns whose values are repeats of one group, or none"},
    {.name = "unit",
     .is_optional = true,
     .help = "the column of independent units, or none for rows (default: user, or a like column)"},
    {.name = "by",
     .is_list = true,
     .is_optional = true,
     .help = "the files' own columns that label groups (default: those of text)"},
    {.name = "higher",
     .is_list = true,
     .is_optional = true,
     .help = "your own measurements in which higher is better"},
    {.name = "lower",
     .is_list = true,
     .is_optional = true,
     .help = "your own measurements in which lower is better"},
    {0},
};

/* In order of preference. */
static const char *const unit_names[] = {"user",    "user_id", "userid", "uid",   "query", "qid", "topic",
                                         "subject", "id",      "run",    "trial", "seed",  NULL};

/* Per-row text columns, which define groups only if the setting `by` names them. */
static const char *const non_grouping_columns[] = {
    "user", "user_id", "userid", "item", "note", "notes", "comment", "comments", "remark", "remarks", NULL};

GStrv design_list_label_names(const Settings *settings, const char *const *extra_names)
{
    const char *const *lists[] = {unit_names,
                                  CHOICES("item", "fold"),
                                  settings_get_optional_list(settings, "pool"),
                                  settings_get_optional_list(settings, "unit"),
                                  settings_get_optional_list(settings, "by"),
                                  extra_names};
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        if (lists[i])
            g_strv_builder_addv(names, (const char **)lists[i]);
    return g_strv_builder_end(names);
}

static bool find_pooled_labels(Design *design, GError **err)
{
    for (const char *const *name = settings_get_optional_list(design->settings, "pool"); name && *name;
         name++) {
        if (names_contain(CHOICES("none", "fold"), *name) && !data_frame_find_column(design->frame, *name))
            continue;
        Column *label = data_frame_require_label(design->frame, *name, err);
        if (!label)
            return fail_with_context(err, "in the setting 'pool'");
        g_ptr_array_add(design->pooled, label);
    }
    return true;
}

static bool is_unassigned_label(const Design *design, const Column *column)
{
    return column && column->levels && !column->is_param && !g_ptr_array_find(design->pooled, column, NULL) &&
           !names_contain(settings_get_optional_list(design->settings, "by"), column->name);
}

static bool is_repeat_name(const char *name)
{
    return names_contain(CHOICES("run", "trial", "seed", "fold"), name);
}

static bool find_unit_label(Design *design, GError **err)
{
    const char *const *named = settings_get_optional_list(design->settings, "unit");
    if (named)
        return g_str_equal(*named, "none") ||
               (design->unit_label = data_frame_require_label(design->frame, *named, err)) ||
               fail_with_context(err, "in the setting 'unit'");
    for (const char *const *name = unit_names; *name && !design->unit_label; name++) {
        Column *column = data_frame_find_column(design->frame, *name);
        /* A seed that every file repeats is a setting, and would merge all folds into one unit. */
        if (is_unassigned_label(design, column) &&
            (!is_repeat_name(*name) || ids_get_count(column->levels) > 2))
            design->unit_label = column;
    }
    return true;
}

static bool find_measured_columns(Design *design, const char *const *names, GError **err)
{
    for (const char *const *name = names; name && *name; name++) {
        Column *column = data_frame_require_numeric(design->frame, *name, err);
        if (!column)
            return false;
        g_ptr_array_add(design->measured, column);
    }
    for (guint i = 0; !names && i < design->frame->columns->len; i++) {
        Column *column = design->frame->columns->pdata[i];
        if (!column->levels && g_ascii_strcasecmp(column->name, "timestamp") != 0)
            g_ptr_array_add(design->measured, column);
    }
    return true;
}

static bool find_labels(Design *design, GError **err)
{
    const char *const *by = settings_get_optional_list(design->settings, "by");
    g_autoptr(GPtrArray) named = labels_find_by_names(design->frame, by, err);
    if (!named)
        return fail_with_context(err, "in the setting 'by'");
    for (guint i = 0; i < design->frame->columns->len; i++) {
        Column *column = design->frame->columns->pdata[i];
        if (!column->levels || column == design->unit_label ||
            g_ptr_array_find(design->pooled, column, NULL) ||
            g_ptr_array_find(design->measured, column, NULL))
            continue;
        bool is_excluded = names_contain(non_grouping_columns, column->name);
        if (column->is_param || (by ? names_contain(by, column->name) : !is_excluded))
            g_ptr_array_add(design->labels, column);
    }
    return true;
}

/* Numbers units in id order, so that results are independent of row order. */
static bool assign_units_by_label(Design *design, GError **err)
{
    const Column *label = design->unit_label;
    g_autofree uint32_t *ranks = ids_compute_ranks(label->levels);
    for (uint32_t row = 0; row < design->frame->row_count; row++) {
        if (column_get_code(label, row) == 0) {
            g_autofree char *group = labels_format_values(design->labels, row);
            return fail(err, "a row of %s has no '%s'", *group ? group : design->frame->first_path,
                        label->name);
        }
        design->unit[row] = ranks[column_get_code(label, row)];
    }
    return true;
}

/* A unit is a value of the pooled labels, such as a fold, plus a row index within the group. */
static void assign_units_by_position(Design *design)
{
    g_autoptr(Rows) all_rows = rows_select_all(design->frame);
    g_autoptr(GPtrArray) repeats = rows_group_by_labels(all_rows, design->pooled);
    uint32_t next = 0;
    for (guint i = 0; i < repeats->len; i++) {
        g_autoptr(GPtrArray) groups = rows_group_by_labels(repeats->pdata[i], design->labels);
        uint32_t first = next;
        for (guint j = 0; j < groups->len; j++) {
            const Rows *rows = groups->pdata[j];
            for (guint position = 0; position < rows->len; position++)
                design->unit[rows_get_row(rows, position)] = first + position;
            next = MAX(next, first + rows->len);
            design->is_paired_by_position |= rows->len > 1;
        }
    }
}

static void assign_repeat_indexes(Design *design)
{
    g_autoptr(Rows) all_rows = rows_select_all(design->frame);
    g_autoptr(GPtrArray) repeats = rows_group_by_labels(all_rows, design->pooled);
    design->repeat = g_new0(uint32_t, design->frame->row_count + 1);
    for (guint i = 0; i < repeats->len; i++) {
        const Rows *rows = repeats->pdata[i];
        for (guint j = 0; j < rows->len; j++)
            design->repeat[rows_get_row(rows, j)] = i;
    }
}

bool design_is_aggregate(const Design *design, const Column *measured)
{
    return metric_spec_is_aggregate_name(measured->name) && data_frame_find_column(design->frame, "user");
}

Design *design_new_empty(DataFrame *frame, const Settings *settings)
{
    Design *design = g_new(Design, 1);
    *design = (Design){.frame = frame,
                       .settings = settings,
                       .labels = g_ptr_array_new(),
                       .pooled = g_ptr_array_new(),
                       .measured = g_ptr_array_new()};
    return design;
}

Design *design_new(DataFrame *frame, const Settings *settings, const char *const *measured, GError **err)
{
    g_autoptr(Design) design = design_new_empty(frame, settings);
    design->unit = g_new(uint32_t, frame->row_count);
    if (!find_pooled_labels(design, err) || !find_unit_label(design, err) ||
        !find_measured_columns(design, measured, err) || !find_labels(design, err))
        return NULL;
    for (guint i = 0; i < frame->columns->len && !design->repeat; i++)
        if (design_is_aggregate(design, frame->columns->pdata[i]))
            assign_repeat_indexes(design);
    if (!design->unit_label)
        assign_units_by_position(design);
    else if (!assign_units_by_label(design, err))
        return NULL;
    return g_steal_pointer(&design);
}

void design_free(Design *design)
{
    if (!design)
        return;
    data_frame_free(design->frame);
    g_ptr_array_unref(design->labels);
    g_ptr_array_unref(design->pooled);
    g_ptr_array_unref(design->measured);
    g_free(design->unit);
    g_free(design->repeat);
    g_free(design);
}

static Sample build_sample(const Design *design, const Rows *rows, const Column *measured)
{
    g_autofree uint64_t *keys = g_new(uint64_t, rows->len + 1);
    const uint32_t *unit = design_is_aggregate(design, measured) ? design->repeat : design->unit;
    size_t count = 0, unit_count = 0;
    for (guint position = 0; position < rows->len; position++) {
        uint32_t row = rows_get_row(rows, position);
        if (!isnan(column_get_number(measured, row)))
            keys[count++] = (uint64_t)unit[row] << 32 | row;
    }
    sort_keys(keys, count);
    for (size_t i = 0; i < count; i++)
        unit_count += i == 0 || keys[i] >> 32 != keys[i - 1] >> 32;
    Sample sample = {.value = g_new(double, unit_count + 1), .unit = g_new(uint32_t, unit_count + 1)};
    for (size_t first = 0, end = 0; first < count; first = end) {
        double sum = 0;
        for (; end < count && keys[end] >> 32 == keys[first] >> 32; end++)
            sum += column_get_number(measured, (uint32_t)keys[end]);
        sample.unit[sample.count] = (uint32_t)(keys[first] >> 32);
        /* The mean of copies of one value would differ from that value by rounding. */
        double first_value = column_get_number(measured, (uint32_t)keys[first]);
        bool is_copied = unit == design->repeat && fabs(sum / (double)(end - first) - first_value) < 1e-9;
        sample.value[sample.count++] = is_copied ? first_value : sum / (double)(end - first);
    }
    /* A metric may be undefined for some users, but a run without it has failed or diverged. */
    if (!design->unit_label || is_repeat_name(design->unit_label->name))
        sample.missing_count = rows->len - count;
    return sample;
}

void design_collect_samples(const Design *design, const GPtrArray *groups, const Column *measured,
                            GArray *samples, Rows *first_rows)
{
    g_autofree Sample *group_samples = g_new(Sample, groups->len);
#pragma omp parallel for schedule(dynamic)
    for (guint i = 0; i < groups->len; i++)
        group_samples[i] = build_sample(design, groups->pdata[i], measured);
    for (guint i = 0; i < groups->len; i++) {
        if (group_samples[i].count == 0) {
            sample_clear(&group_samples[i]);
            continue;
        }
        g_array_append_val(samples, group_samples[i]);
        g_array_append_vals(first_rows, ((const Rows *)groups->pdata[i])->data, 1);
    }
}

MetricDirection design_get_direction(const Design *design, const char *name)
{
    if (names_contain(settings_get_optional_list(design->settings, "lower"), name))
        return DIRECTION_MINIMIZE;
    if (names_contain(settings_get_optional_list(design->settings, "higher"), name) ||
        g_str_equal(name, "hypervolume"))
        return DIRECTION_MAXIMIZE;
    return metric_spec_find_direction(name);
}
