/* The task `recommend`: lists each user's best unseen items. */
#include "tasks/io/column_roles.h"
#include "tasks/models/model_source.h"
#include "tasks/models/ranking.h"

/* Any file whose header names a column of users, or else a file of ratings or pairs. */
static bool read_users(const TrainingSet *training, const char *path, GArray *users, GError **err)
{
    g_autoptr(Table) table = table_open(path, NULL);
    int column = table ? column_find_by_role(table_get_dialect(table)->header, ROLE_USER) : -1;
    if (column < 0) {
        g_autoptr(Ratings) pairs = ratings_read_pairs(path, training->users, training->items, err);
        if (!pairs)
            return fail_with_context(err, "a list of users needs the header 'user' on its first line");
        g_array_append_vals(users, pairs->user, pairs->count);
        return true;
    }
    while (table_next(table, err)) {
        size_t length = 0;
        const char *id = table_get_field(table, column, &length);
        if (length == 0)
            return table_set_error(table, err, "the user is missing");
        uint32_t user = ids_intern(training->users, id, length);
        g_array_append_val(users, user);
    }
    return !*err;
}

static bool *read_selected_users(const TrainingSet *training, const char *path, bool popular_fallback,
                                 GError **err)
{
    g_autoptr(GArray) users = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    if (!read_users(training, path, users, err))
        return NULL;
    uint32_t cold_count = ids_get_count(training->users) - training->user_count;
    g_autofree bool *is_selected = g_new0(bool, ids_get_count(training->users));
    bool has_common_user = false;
    for (guint n = 0; n < users->len; n++) {
        uint32_t user = g_array_index(users, uint32_t, n);
        is_selected[user] = popular_fallback || user < training->user_count;
        has_common_user |= user < training->user_count;
    }
    if (!has_common_user) {
        error_set(err, ERROR_INPUT,
                  "%s: none of the listed users is in the training data, where ids look like '%s'", path,
                  ids_get_name(training->users, 0));
        return NULL;
    }
    if (cold_count > 0)
        task_log_message("cold users (not in the training data), who get %s: %u",
                         popular_fallback ? "the most popular items" : "no list", cold_count);
    return g_steal_pointer(&is_selected);
}

static bool run_recommend(const Task *task, GError **err)
{
    g_auto(ModelBundle) model = {0};
    if (!model_source_open(task, MODEL_FOR_LISTS, &model, err))
        return false;
    const char *users = task_get_input_path(task, "users");
    g_autofree bool *is_selected =
        users ? read_selected_users(model.training, users,
                                    ranking_has_popular_fallback(task_get_settings(task)), err)
              : NULL;
    if ((users && !is_selected) || !model_source_ensure_fitted(&model, err))
        return false;
    uint32_t top_n = (uint32_t)settings_get_int(task_get_settings(task), "top_n");
    uint64_t seed = (uint64_t)settings_get_int(model.settings, "seed");
    g_autoptr(UserLists) lists = ranking_build_top_n(model.fitted, is_selected, top_n, seed, err);
    return lists && user_lists_write(lists, task_get_output_path(task, "lists"), err);
}

static const InputSpec inputs[] = {
    INPUT_OPTIONAL_TRAIN,
    INPUT_FITTED,
    {.name = "users",
     .is_optional = true,
     .help = "the target users (default: every training user): a column `user`, or any ratings file"},
    INPUT_CONTENT,
    INPUT_SETTINGS,
    {0},
};

static const OutputSpec outputs[] = {
    OUTPUT_LISTS,
    {0},
};

static const ParamSpec params[] = {
    {.include = model_config_params},
    PARAM_TOP_N,
    PARAM_COLD,
    {0},
};

const TaskType task_recommend = {
    .name = "recommend",
    .help =
        "List each user's best unseen items with a recommender model\n"
        "Every item that the user did not rate in training is ranked. Ties are broken at random, by `seed`.",
    .inputs = inputs,
    .outputs = outputs,
    .params = params,
    .check = model_source_check_task,
    .run = run_recommend,
};
