/* The task `mix`: a mixed hybrid (Burke, 2002), which interleaves several models' lists. */
#include "tasks/core/task.h"
#include "tasks/core/text_decoder.h"
#include "tasks/models/user_lists.h"

typedef struct {
    const UserLists *lists;
    double share;
    uint32_t next_rank, selected_count; /* for the current user */
} ListSource;

/* Returns the source with the highest Sainte-Laguë quotient that has an unlisted item, or NULL. */
static ListSource *select_next_source(ListSource *sources, size_t count, uint32_t user, const bool *is_listed)
{
    ListSource *selected_source = NULL;
    for (ListSource *source = sources; source < sources + count; source++) {
        TopK list = user_lists_get_list(source->lists, user);
        while (source->next_rank < list.count && is_listed[list.entries[source->next_rank].id])
            source->next_rank++;
        if (source->next_rank < list.count &&
            (!selected_source || source->share * (2 * selected_source->selected_count + 1) >
                                     selected_source->share * (2 * source->selected_count + 1)))
            selected_source = source;
    }
    return selected_source;
}

static void mix_user_lists(ListSource *sources, size_t count, uint32_t user, uint32_t top_n, bool *is_listed,
                           UserLists *mixed)
{
    size_t candidate_count = 0;
    for (ListSource *source = sources; source < sources + count; source++) {
        source->next_rank = source->selected_count = 0;
        candidate_count += user_lists_get_list(source->lists, user).count;
    }
    TopK *list = user_lists_reserve(mixed, user, (uint32_t)MIN(top_n, candidate_count));
    for (ListSource *selected_source;
         list->count < list->capacity &&
         (selected_source = select_next_source(sources, count, user, is_listed));) {
        uint32_t item = selected_source->lists->by_user[user].entries[selected_source->next_rank].id;
        selected_source->selected_count++;
        is_listed[item] = true;
        list->entries[list->count] = (ScoredId){1.0 / (list->count + 1), item};
        list->count++;
    }
    for (uint32_t rank = 0; rank < list->count; rank++)
        is_listed[list->entries[rank].id] = false;
}

/* The users of `first` have the lowest ids. */
static bool has_common_user(const UserLists *first, const UserLists *lists)
{
    for (uint32_t user = 0; user < first->user_count; user++)
        if (lists->by_user[user].count > 0)
            return true;
    return false;
}

static bool run_mix(const Task *task, GError **err)
{
    const Settings *settings = task_get_settings(task);
    const GatheredInput *files = task_get_gathered_input(task, "lists");
    size_t count = files->count, entry_count = 0;
    const char *const *shares =
        settings_has_value(settings, "shares") ? settings_get_list(settings, "shares", &count) : NULL;
    if (count != files->count)
        return fail(err, "there are %zu `shares` for %zu files of lists", count, files->count);
    g_autoptr(Ids) users = ids_new();
    g_autoptr(Ids) items = ids_new();
    g_autoptr(GPtrArray) owned = g_ptr_array_new_with_free_func((GDestroyNotify)user_lists_free);
    g_autofree ListSource *sources = g_new0(ListSource, count);
    for (size_t n = 0; n < count; n++) {
        UserLists *lists = user_lists_read(files->paths[n], users, items, err);
        if (!lists)
            return false;
        g_ptr_array_add(owned, lists);
        sources[n] = (ListSource){.lists = lists, .share = shares ? g_ascii_strtod(shares[n], NULL) : 1};
        entry_count += lists->reserved_count;
        if (n > 0 && !has_common_user(sources[0].lists, lists))
            return fail(err, "%s has no user in common with %s", files->paths[n], files->paths[0]);
    }
    g_autoptr(UserLists) mixed = user_lists_new(users, items, entry_count);
    g_autofree bool *is_listed = g_new0(bool, ids_get_count(items));
    uint32_t top_n = (uint32_t)settings_get_int(settings, "top_n");
    for (uint32_t user = 0; user < mixed->user_count; user++)
        mix_user_lists(sources, count, user, top_n, is_listed, mixed);
    return user_lists_write(mixed, task_get_output_path(task, "lists"), err);
}

static const InputSpec inputs[] = {
    {.name = "lists", .is_gathered = true, .help = "each model's lists; the first supplies rank 1"},
    {0},
};

static const OutputSpec outputs[] = {OUTPUT_LISTS, {0}};

static const ParamSpec params[] = {
    PARAM_TOP_N,
    {.name = "shares",
     .type = PARAM_REAL,
     .is_list = true,
     .is_optional = true,
     .max = 1e12,
     .help = "each model's fraction of the ranks, in the order of the lists (default: equal)"},
    PARAM_ENCODING,
    {0},
};

const TaskType task_mix = {
    .name = "mix",
    .help = "Interleave several models' lists into one for each user\n"
            "Each gives its best item that is not yet listed. The score is 1 / rank.",
    .inputs = inputs,
    .outputs = outputs,
    .params = params,
    .run = run_mix,
};
