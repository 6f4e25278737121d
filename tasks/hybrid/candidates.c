/* The task `candidates`. */
#include "tasks/core/task.h"
#include "tasks/core/text_decoder.h"
#include "tasks/io/csv_writer.h"
#include "tasks/models/user_lists.h"

static const InputSpec inputs[] = {
    {.name = "lists", .is_gathered = true, .help = "each model's recommendations"},
    {0},
};

static const OutputSpec outputs[] = {
    {.name = "pairs", .help = "user, item: every pair that is in any list"},
    {0},
};

static const ParamSpec params[] = {
    {.name = "top_n",
     .type = PARAM_INT,
     .is_optional = true,
     .min = 1,
     .max = 1e9,
     .help = "maximum number of items to use from each list"},
    PARAM_ENCODING,
    {0},
};

static bool write_union(const GPtrArray *model_lists, uint32_t top_n, const Ids *users, const Ids *items,
                        const char *path, GError **err)
{
    g_autoptr(CsvWriter) out = csv_writer_open(path, "user,item", err);
    if (!out)
        return false;
    g_autofree uint32_t *order = ids_sort_indexes(users);
    g_autofree uint32_t *last_user_rank =
        g_new0(uint32_t, ids_get_count(items)); /* 1-based index in `order` */
    for (uint32_t user_rank = 1; user_rank <= ids_get_count(users); user_rank++) {
        for (guint model = 0; model < model_lists->len; model++) {
            TopK list = user_lists_get_list(model_lists->pdata[model], order[user_rank - 1]);
            for (uint32_t rank = 0; rank < MIN(list.count, top_n); rank++) {
                uint32_t item = list.entries[rank].id;
                if (last_user_rank[item] == user_rank)
                    continue;
                last_user_rank[item] = user_rank;
                csv_write_text(out, ids_get_name(users, order[user_rank - 1]));
                csv_write_text(out, ids_get_name(items, item));
                csv_end_row(out);
            }
        }
    }
    return csv_writer_finish(out, err);
}

static bool run_candidates(const Task *task, GError **err)
{
    const GatheredInput *files = task_get_gathered_input(task, "lists");
    const Settings *settings = task_get_settings(task);
    g_autoptr(Ids) users = ids_new();
    g_autoptr(Ids) items = ids_new();
    g_autoptr(GPtrArray) model_lists = g_ptr_array_new_with_free_func((GDestroyNotify)user_lists_free);
    for (size_t i = 0; i < files->count; i++) {
        UserLists *lists = user_lists_read(files->paths[i], users, items, err);
        if (!lists)
            return false;
        g_ptr_array_add(model_lists, lists);
    }
    uint32_t top_n =
        settings_has_value(settings, "top_n") ? (uint32_t)settings_get_int(settings, "top_n") : UINT32_MAX;
    return write_union(model_lists, top_n, users, items, task_get_output_path(task, "pairs"), err);
}

const TaskType task_candidates = {
    .name = "candidates",
    .help = "Merge several models' lists into the pairs that a hybrid ranks\n"
            "With these in place of the held-out pairs, the hybrid recommends from the whole catalogue.",
    .inputs = inputs,
    .outputs = outputs,
    .params = params,
    .run = run_candidates,
};
