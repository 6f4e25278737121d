/* The task `predict`. */
#include "support/suggest.h"
#include "tasks/core/task.h"
#include "tasks/core/text_decoder.h"
#include "tasks/evolve/front.h"
#include "tasks/hybrid/feature_table.h"
#include "tasks/io/table.h"
#include "tasks/models/user_lists.h"

#include <string.h>

static const InputSpec inputs[] = {
    {.name = "table", .help = "from features, or RecSysExp's NAME.skl"},
    {.name = "solution", .is_optional = true, .help = "from decide: one row, with w_NAME for each feature"},
    INPUT_KEYS,
    {0},
};

static const OutputSpec outputs[] = {OUTPUT_LISTS, {0}};

static const ParamSpec params[] = {
    PARAM_HYBRID_TOP_N,
    {.name = "user", .is_list = true, .is_optional = true, .help = "recommend only to these users"},
    {.name = "feature", .is_optional = true, .help = "instead of a solution, rank by this feature alone"},
    PARAM_ENCODING,
    {0},
};

static bool check_predict(const Task *task, GError **err)
{
    if (task_has_input(task, "solution") == settings_has_value(task_get_settings(task), "feature"))
        return fail(err, "'predict' needs either the input 'solution' or the setting 'feature'");
    return true;
}

static bool set_single_feature_weight(const FeatureTable *table, const char *name, double *weights,
                                      GError **err)
{
    for (size_t i = 0; i < table->feature_count; i++) {
        if (g_ascii_strcasecmp(table->names[i], name) == 0) {
            weights[i] = (double)table->feature_count;
            return true;
        }
    }
    g_autofree char *suggestion = suggest_name(name, (const char *const *)table->names, table->feature_count);
    return fail(err, "the table has no feature '%s'%s", name, suggestion);
}

static bool read_weights(const FeatureTable *table, const char *path, double *weights, GError **err)
{
    g_autoptr(Table) file = table_open(path, err);
    if (!file)
        return false;
    if (!table_next(file, err))
        return !*err && fail(err, "%s has no rows", path);
    g_autofree bool *is_used = g_new0(bool, table_get_column_count(file));
    for (size_t i = 0; i < table->feature_count; i++) {
        g_autofree char *name = g_strconcat(WEIGHT_PREFIX, table->names[i], NULL);
        bool is_unprefixed =
            table_find_column(file, name) < 0 && table_find_column(file, table->names[i]) >= 0;
        int column = table_require_column(file, is_unprefixed ? table->names[i] : name, err);
        if (column < 0 || !table_parse_number(file, column, &weights[i], err))
            return fail_with_context(err, "in the weight of the table's feature '%s'", table->names[i]);
        is_used[column] = true;
    }
    for (size_t i = 0; i < table_get_column_count(file); i++)
        if (!is_used[i] && g_str_has_prefix(table_get_column_name(file, i), WEIGHT_PREFIX))
            return fail(err, "%s has the weight '%s', but the table has no such feature", path,
                        table_get_column_name(file, i));
    if (table_next(file, err))
        return table_set_error(file, err, "a solution is one row; `decide` selects it from a front");
    return !*err;
}

static bool *select_users(const Task *task, const FeatureTable *table, GError **err)
{
    const Settings *settings = task_get_settings(task);
    const char *const *names =
        settings_has_value(settings, "user") ? settings_get_list(settings, "user", NULL) : CHOICES(NULL);
    g_autofree bool *is_selected = g_new(bool, ids_get_count(table->users));
    memset(is_selected, !*names, ids_get_count(table->users));
    for (; *names; names++) {
        uint32_t user = ids_find(table->users, *names, strlen(*names));
        if (user == ID_NONE) {
            error_set(err, ERROR_INPUT, "%s has no user '%s'", task_get_input_path(task, "table"), *names);
            return NULL;
        }
        is_selected[user] = true;
    }
    return g_steal_pointer(&is_selected);
}

static void rank_group(const FeatureTable *table, uint32_t group, const double *weights, TopK *list)
{
    size_t first = table->start[group];
    for (uint32_t row = 0; row < table->ranked_count[group]; row++)
        top_k_add_candidate(list, feature_table_score_row(table, first + row, weights), row);
    top_k_sort(list);
    for (ScoredId *entry = list->entries; entry < list->entries + list->count; entry++)
        *entry = (ScoredId){entry->score / (double)table->feature_count, table->item[first + entry->id]};
}

static bool run_predict(const Task *task, GError **err)
{
    const Settings *settings = task_get_settings(task);
    g_autoptr(FeatureTable) table =
        feature_table_read(task_get_input_path(task, "table"), task_get_input_path(task, "keys"), err);
    g_autofree bool *is_selected = table ? select_users(task, table, err) : NULL;
    if (!is_selected)
        return false;
    g_autofree double *weights = g_new0(double, table->feature_count);
    if (!(task_has_input(task, "solution")
              ? read_weights(table, task_get_input_path(task, "solution"), weights, err)
              : set_single_feature_weight(table, settings_get_string(settings, "feature"), weights, err)))
        return false;
    size_t top_n = (size_t)settings_get_int(settings, "top_n");
    g_autoptr(UserLists) lists =
        user_lists_new(table->users, table->items, MIN(table->row_count, top_n * table->group_count));
    for (uint32_t group = 0; group < table->group_count; group++)
        if (is_selected[table->user[group]] && table->ranked_count[group] > 0)
            rank_group(table, group, weights,
                       user_lists_reserve(lists, table->user[group],
                                          (uint32_t)MIN(top_n, table->ranked_count[group])));
    return user_lists_write(lists, task_get_output_path(task, "lists"), err);
}

const TaskType task_predict = {
    .name = "predict",
    .help = "Rank each user's rows of a table by a solution's weights\n"
            "A row's score is the mean of weight times feature. Ratings are not used, even to break ties.",
    .inputs = inputs,
    .outputs = outputs,
    .params = params,
    .check = check_predict,
    .run = run_predict,
};
