/* The task `negatives`. */
#include "tasks/core/text_decoder.h"
#include "tasks/io/csv_writer.h"
#include "tasks/metrics/results_file.h"
#include "tasks/metrics/sampled_negatives.h"

static bool write_pairs(const Rankings *candidates, const Ratings *test, const char *path, GError **err)
{
    g_autoptr(CsvWriter) out = csv_writer_open(path, "user,item", err);
    if (!out)
        return false;
    g_autofree uint32_t *users = ids_sort_indexes(test->users);
    for (const uint32_t *user = users; user < users + candidates->user_count; user++) {
        for (size_t offset = candidates->start[*user]; offset < candidates->start[*user + 1]; offset++) {
            csv_write_text(out, ids_get_name(test->users, *user));
            csv_write_text(out, ids_get_name(test->items, candidates->item[offset]));
            csv_end_row(out);
        }
    }
    return csv_writer_finish(out, err);
}

static bool run_negatives(const Task *task, GError **err)
{
    const Settings *settings = task_get_settings(task);
    const char *test_path = task_get_input_path(task, "test");
    g_autoptr(Ids) users = ids_new();
    g_autoptr(Ids) items = ids_new();
    g_autoptr(Ratings) train = ratings_read(task_get_input_path(task, "train"), users, items, err);
    g_autoptr(Ratings) test = train ? ratings_read(test_path, users, items, err) : NULL;
    if (!test || !ratings_check_overlap(train, test, test_path, err))
        return false;
    g_auto(Rankings) candidates =
        sampled_negatives_list_candidates(train, test, (uint32_t)settings_get_int(settings, "negatives"),
                                          (uint64_t)settings_get_int(settings, "seed"));
    return write_pairs(&candidates, test, task_get_output_path(task, "pairs"), err);
}

static const InputSpec inputs[] = {
    {.name = "train", .help = "the training ratings, whose items are sampled"},
    {.name = "test", .help = "the held-out ratings"},
    {0},
};

static const OutputSpec outputs[] = {
    {.name = "pairs", .help = "user,item: each user's held-out and sampled items, in id order"},
    {0},
};

static const ParamSpec params[] = {
    PARAM_NEGATIVES("100", "unrated items to sample for each user"),
    PARAM_SEED,
    PARAM_ENCODING,
    {0},
};

const TaskType task_negatives = {
    .name = "negatives",
    .help = "List each user's held-out items with a sample of unrated ones, for every model to score\n"
            "Give the scores to `evaluate`, with the same `negatives` and `seed`. Sampled metrics can order "
            "models\n"
            "differently from a full ranking, so use them only to compare with figures that were sampled.",
    .inputs = inputs,
    .outputs = outputs,
    .params = params,
    .run = run_negatives,
};
