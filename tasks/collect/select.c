/* The task `select`. */
#include "support/csv.h"
#include "support/files.h"
#include "support/metrics/metric_table.h"
#include "support/suggest.h"
#include "tasks/collect/gathered_metrics.h"
#include "tasks/core/text_decoder.h"
#include "tasks/io/table.h"

#include <math.h>
#include <string.h>

static const InputSpec inputs[] = {
    {.name = "table", .is_optional = true, .help = "from collect, or any table with a header"},
    {.name = "metrics",
     .is_optional = true,
     .is_gathered = true,
     .help = "in place of table: the input of collect"},
    {0},
};

static const OutputSpec outputs[] = {
    {.name = "best", .help = "the best row of each group, for a param's `from`"},
    {0},
};

static const ParamSpec params[] = {
    {.name = "minimize", .is_optional = true, .help = "the metric in which lower is better"},
    {.name = "maximize", .is_optional = true, .help = "the metric in which higher is better"},
    {.name = "per",
     .is_list = true,
     .is_optional = true,
     .help = "the columns that form groups (default: one group)"},
    {.include = gathered_metrics_params},
    PARAM_ENCODING,
    {0},
};

typedef struct {
    char *label;
    char **best_row; /* NULL while no row has a value */
    double best_score;
} Group;

static void group_free(gpointer data)
{
    Group *group = data;
    g_free(group->label);
    g_free(group);
}

static bool check_select_settings(const Task *task, GError **err)
{
    const Settings *settings = task_get_settings(task);
    if (settings_has_value(settings, "minimize") == settings_has_value(settings, "maximize"))
        return fail(err, "give one of the settings 'minimize' and 'maximize'");
    if (task_has_input(task, "table") == task_has_input(task, "metrics"))
        return fail(err, "give one of the inputs 'table' and 'metrics'");
    for (const ParamSpec *param = gathered_metrics_params; param->name; param++)
        if (task_has_input(task, "table") && settings_has_value(settings, param->name))
            return fail(err, "the setting '%s' needs the input 'metrics'; with 'table', give it to collect",
                        param->name);
    return true;
}

/* Both return the header, and then the rows. */
static GPtrArray *read_table_rows(const char *path, GError **err)
{
    g_autoptr(Table) table = table_open(path, err);
    if (!table)
        return NULL;
    g_autoptr(GPtrArray) rows = g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev);
    do {
        char **row = g_new0(char *, table_get_column_count(table) + 1);
        for (size_t i = 0; i < table_get_column_count(table); i++)
            row[i] = g_strdup(rows->len ? table_get_field(table, i, NULL) : table_get_column_name(table, i));
        g_ptr_array_add(rows, row);
    } while (table_next(table, err));
    return *err ? NULL : g_steal_pointer(&rows);
}

static GPtrArray *read_gathered_rows(const Task *task, GError **err)
{
    g_autoptr(GString) text = gathered_metrics_format_csv(task, NULL, false, err);
    return text ? csv_parse_text("metrics", text->str, err) : NULL;
}

static int find_column(char **header, const char *name, const char *source, GError **err)
{
    for (int ignores_case = 0; ignores_case < 2; ignores_case++)
        for (int i = 0; header[i]; i++)
            if ((ignores_case ? g_ascii_strcasecmp : strcmp)(header[i], name) == 0)
                return i;
    g_autofree char *suggestion = suggest_name(name, (const char *const *)header, g_strv_length(header));
    error_set(err, ERROR_INPUT, "%s has no column '%s'%s", source, name, suggestion);
    return -1;
}

static char *format_group_label(const Task *task, char **header, char **row, const char *source, GError **err)
{
    g_autoptr(GString) label = g_string_new(NULL);
    for (const char *const *name = settings_get_optional_list(task_get_settings(task), "per"); name && *name;
         name++) {
        int column = find_column(header, *name, source, err);
        if (column < 0)
            return NULL;
        g_string_append_printf(label, "%s%s=", label->len ? "," : " with ", *name);
        csv_append_field(label, row[column]);
    }
    return g_strdup(label->str);
}

/* Sets `*score` to NaN for a row that cannot win. */
static bool parse_score(const char *text, const char *status, double *score)
{
    g_autofree char *normalized = g_strdelimit(g_strdup(text), ",", '.');
    bool is_number = metric_parse_number(normalized, strlen(normalized), score);
    if (!is_number || !isfinite(*score) ||
        g_strcmp0(status, metric_row_status_names[METRIC_ROW_OUTDATED]) == 0)
        *score = NAN;
    return is_number || dialect_is_missing(text);
}

/* Returns the groups in the order of their first rows. Of equal rows, the first wins. */
static GPtrArray *find_best_rows(const Task *task, const GPtrArray *rows, const char *source, GError **err)
{
    const Settings *settings = task_get_settings(task);
    bool maximizes = settings_has_value(settings, "maximize");
    const char *metric = settings_get_string(settings, maximizes ? "maximize" : "minimize");
    char **header = rows->pdata[0];
    int column = find_column(header, metric, source, err),
        status_column = find_column(header, "status", source, NULL);
    g_autoptr(GPtrArray) groups = g_ptr_array_new_with_free_func(group_free);
    g_autoptr(GHashTable) groups_by_label = g_hash_table_new(g_str_hash, g_str_equal);
    size_t skipped_count = 0;
    for (guint i = 1; column >= 0 && i < rows->len; i++) {
        char **row = rows->pdata[i];
        g_autofree char *label = format_group_label(task, header, row, source, err);
        double score = NAN;
        if (!label || !(parse_score(row[column], status_column < 0 ? NULL : row[status_column], &score) ||
                        fail(err, "%s: row %u has '%s' in the column '%s', which is not a number", source, i,
                             row[column], metric)))
            return NULL;
        Group *group = g_hash_table_lookup(groups_by_label, label);
        if (!group) {
            g_ptr_array_add(groups, group = g_new0(Group, 1));
            group->label = g_steal_pointer(&label);
            g_hash_table_insert(groups_by_label, group->label, group);
        }
        skipped_count += isnan(score) != 0;
        if (!isnan(score) &&
            (!group->best_row || (maximizes ? score > group->best_score : score < group->best_score)))
            *group = (Group){group->label, row, score};
    }
    for (guint i = 0; i < groups->len; i++) {
        const Group *group = groups->pdata[i];
        if (!group->best_row) {
            error_set(err, ERROR_INPUT, "%s: no row%s has a complete, finite value of '%s'", source,
                      group->label, metric);
            return NULL;
        }
    }
    if (skipped_count)
        task_log_message("rows without a complete, finite value of '%s', which cannot win: %zu", metric,
                         skipped_count);
    return column >= 0 ? g_steal_pointer(&groups) : NULL;
}

static void append_row(GString *text, char **row)
{
    for (; *row; row++) {
        csv_append_field(text, *row);
        g_string_append_c(text, row[1] ? ',' : '\n');
    }
}

static bool run_select(const Task *task, GError **err)
{
    const char *path = task_has_input(task, "table") ? task_get_input_path(task, "table") : NULL;
    g_autoptr(GPtrArray) rows = path ? read_table_rows(path, err) : read_gathered_rows(task, err);
    if (!rows)
        return false;
    g_autoptr(GString) text = g_string_new(NULL);
    if (rows->len > 0) {
        g_autoptr(GPtrArray) groups = find_best_rows(task, rows, path ? path : "the input 'metrics'", err);
        if (!groups)
            return false;
        append_row(text, rows->pdata[0]);
        for (guint i = 0; i < groups->len; i++)
            append_row(text, ((const Group *)groups->pdata[i])->best_row);
    }
    return files_write(task_get_output_path(task, "best"), text->str, text->len, err);
}

const TaskType task_select = {
    .name = "select",
    .help = "Keep the best row of each group of a table\n"
            "A row whose metric is NaN, infinite or an incomplete mean cannot win. Of equal rows, the first "
            "wins.",
    .inputs = inputs,
    .outputs = outputs,
    .params = params,
    .check = check_select_settings,
    .run = run_select,
};
