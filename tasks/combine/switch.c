/* The task `switch`: a switching hybrid (Burke, 2002), which uses the primary model only above minimum rating
 * counts. */
#include "tasks/core/task.h"
#include "tasks/core/text_decoder.h"
#include "tasks/data/ratings_file.h"
#include "tasks/models/scoring.h"
#include "tasks/models/user_lists.h"

typedef struct {
    const TrainingSet *training;
    int64_t min_user_ratings, min_item_ratings;
} SwitchRule;

static bool has_min_ratings(const Sparse *ratings, uint32_t row, int64_t min_count)
{
    return (row < ratings->row_count ? sparse_get_row_length(ratings, row) : 0) >= min_count;
}

static Ratings *read_scores(const TrainingSet *training, const char *path, GError **err)
{
    RatingsFormat format = {.columns = {[ROLE_RATING] = "score", [ROLE_TIME] = "none"},
                            .duplicates = DUPLICATES_ERROR};
    g_autoptr(Ratings) scores =
        ratings_read_with_format(path, &format, training->users, training->items, NULL, err);
    return scores && training_set_check_overlap(training, scores, path, err) ? g_steal_pointer(&scores)
                                                                             : NULL;
}

static bool switch_scores(const Task *task, const SwitchRule *rule, GError **err)
{
    const TrainingSet *training = rule->training;
    g_autoptr(Ratings) fallback = read_scores(training, task_get_input_path(task, "fallback"), err);
    g_autoptr(Ratings) primary =
        fallback ? read_scores(training, task_get_input_path(task, "primary"), err) : NULL;
    if (!primary)
        return false;
    g_autoptr(Sparse) by_item = training_set_build_item_matrix(primary, primary->item_count);
    size_t switched_count = 0;
    for (size_t row = 0; row < fallback->count; row++) {
        uint32_t user = fallback->user[row], item = fallback->item[row];
        if (has_min_ratings(training->by_user, user, rule->min_user_ratings) &&
            has_min_ratings(training->by_item, item, rule->min_item_ratings) &&
            sparse_has_entry(by_item, item, user))
            fallback->rating[row] = by_item->value[sparse_find_lower_bound(by_item, item, user)];
        else
            switched_count++;
    }
    size_t primary_only_count = primary->count;
    for (size_t row = 0; row < fallback->count; row++)
        primary_only_count -= sparse_has_entry(by_item, fallback->item[row], fallback->user[row]);
    if (primary_only_count > 0)
        return fail(err, "%s lacks %zu of the pairs in %s; the fallback must score them all",
                    task_get_input_path(task, "fallback"), primary_only_count,
                    task_get_input_path(task, "primary"));
    task_log_message("pairs that took the fallback: %zu of %zu", switched_count, fallback->count);
    return scoring_write(fallback, fallback->rating, task_get_output_path(task, "scores"), err);
}

static UserLists *read_lists(const TrainingSet *training, const char *path, GError **err)
{
    g_autoptr(UserLists) lists = user_lists_read(path, training->users, training->items, err);
    for (uint32_t user = 0; lists && user < training->user_count; user++)
        if (lists->by_user[user].count > 0)
            return g_steal_pointer(&lists);
    if (lists)
        error_set(err, ERROR_INPUT, "%s has no user in common with the training data", path);
    return NULL;
}

static bool switch_lists(const Task *task, const SwitchRule *rule, GError **err)
{
    const TrainingSet *training = rule->training;
    g_autoptr(UserLists) fallback = read_lists(training, task_get_input_path(task, "fallback"), err);
    g_autoptr(UserLists) primary =
        fallback ? read_lists(training, task_get_input_path(task, "primary"), err) : NULL;
    if (!primary)
        return false;
    uint32_t switched_count = 0, user_count = 0;
    for (uint32_t user = 0; user < primary->user_count; user++) {
        TopK fallback_list = user_lists_get_list(fallback, user);
        bool use_primary = primary->by_user[user].count > 0 &&
                           has_min_ratings(training->by_user, user, rule->min_user_ratings);
        if (!use_primary && fallback_list.count > 0) {
            primary->by_user[user] = fallback_list;
            switched_count++;
        }
        user_count += primary->by_user[user].count > 0;
    }
    task_log_message("users who took the fallback: %u of %u", switched_count, user_count);
    return user_lists_write(primary, task_get_output_path(task, "lists"), err);
}

static bool is_list_mode(const Settings *settings)
{
    return g_str_equal(settings_get_string(settings, "of"), "lists");
}

static bool run_switch(const Task *task, GError **err)
{
    const Settings *settings = task_get_settings(task);
    g_autoptr(TrainingSet) training = training_set_read(task_get_input_path(task, "train"), NULL, NULL, err);
    SwitchRule rule = {training, settings_get_int(settings, "min_user_ratings"),
                       is_list_mode(settings) ? 0 : settings_get_int(settings, "min_item_ratings")};
    return training && (is_list_mode(settings) ? switch_lists : switch_scores)(task, &rule, err);
}

static char *get_scores_filename(const Settings *settings)
{
    return is_list_mode(settings) ? NULL : g_strdup("scores.csv");
}

static char *get_lists_filename(const Settings *settings)
{
    return is_list_mode(settings) ? g_strdup("lists.csv") : NULL;
}

static const InputSpec inputs[] = {
    {.name = "primary", .help = "the scores or lists to use where there were enough ratings"},
    {.name = "fallback", .help = "those to use elsewhere, and where `primary` has none"},
    {.name = "train", .help = "the ratings that the models learned from"},
    {0},
};

static const OutputSpec outputs[] = {
    {.name = "scores",
     .format_filename = get_scores_filename,
     .help = "user,item,score, when switching scores"},
    {.name = "lists",
     .format_filename = get_lists_filename,
     .help = "user,item,rank,score, when switching lists"},
    {0},
};

static const ParamSpec score_params[] = {
    {.name = "min_item_ratings",
     .type = PARAM_INT,
     .default_value = "5",
     .max = 1e9,
     .help = "an item with fewer training ratings takes the fallback"},
    {0},
};

static const Variant scores_variant = {"scores", "choose for each pair", score_params};
static const Variant lists_variant = {"lists", "choose for each user", NULL};

static const ParamSpec params[] = {
    {.name = "of",
     .type = PARAM_CHOICE,
     .variants = (const Variant *const[]){&scores_variant, &lists_variant, NULL},
     .help = "the type of the inputs `primary` and `fallback`"},
    {.name = "min_user_ratings",
     .type = PARAM_INT,
     .default_value = "20",
     .max = 1e9,
     .help = "a user with fewer training ratings takes the fallback"},
    PARAM_ENCODING,
    {0},
};

const TaskType task_switch = {
    .name = "switch",
    .help = "Use one model where there were enough ratings, and another elsewhere",
    .inputs = inputs,
    .outputs = outputs,
    .params = params,
    .run = run_switch,
};
