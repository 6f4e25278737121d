/* The task `rerank`: maximal marginal relevance (Carbonell and Goldstein, 1998). */
#include "tasks/core/task.h"
#include "tasks/data/item_features.h"
#include "tasks/models/user_lists.h"
#include "tasks/numeric/sparse.h"

#include <math.h>
#include <string.h>

typedef struct {
    uint32_t item;
    double relevance;
    double similarity; /* to the most similar selected item */
} Candidate;

/* Relevance runs from 0 for the list's lowest score to 1 for its highest. */
static Candidate *create_candidates(const TopK *list)
{
    double min_score = INFINITY, max_score = -INFINITY;
    for (uint32_t n = 0; n < list->count; n++) {
        min_score = MIN(min_score, list->entries[n].score);
        max_score = MAX(max_score, list->entries[n].score);
    }
    Candidate *candidates = g_new0(Candidate, list->count + 1);
    for (uint32_t n = 0; n < list->count; n++)
        candidates[n] = (Candidate){
            .item = list->entries[n].id,
            .relevance =
                max_score > min_score ? (list->entries[n].score - min_score) / (max_score - min_score) : 1};
    return candidates;
}

static void scatter_item_vector(const Sparse *vectors, uint32_t item, double scale, double *dense)
{
    for (size_t offset = vectors->start[item]; offset < vectors->start[item + 1]; offset++)
        dense[vectors->column[offset]] = scale * vectors->value[offset];
}

static double compute_marginal_relevance(const Candidate *candidate, double lambda)
{
    return lambda * candidate->relevance - (1 - lambda) * candidate->similarity;
}

/* Ties are broken by the original rank. `dense` is all 0 on entry and on return. */
static void rerank_list(TopK *list, const Sparse *vectors, double lambda, uint32_t top_n, double *dense)
{
    g_autofree Candidate *candidates = create_candidates(list);
    uint32_t remaining_count = list->count;
    for (list->count = 0; list->count < top_n && remaining_count > 0;) {
        uint32_t best_index = 0;
        for (uint32_t n = 1; n < remaining_count; n++)
            if (compute_marginal_relevance(&candidates[n], lambda) >
                compute_marginal_relevance(&candidates[best_index], lambda))
                best_index = n;
        uint32_t item = candidates[best_index].item;
        list->entries[list->count++] =
            (ScoredId){compute_marginal_relevance(&candidates[best_index], lambda), item};
        memmove(&candidates[best_index], &candidates[best_index + 1],
                (--remaining_count - best_index) * sizeof *candidates);
        scatter_item_vector(vectors, item, 1, dense);
        for (uint32_t n = 0; n < remaining_count; n++)
            candidates[n].similarity =
                fmax(candidates[n].similarity, sparse_compute_dense_dot(vectors, candidates[n].item, dense));
        scatter_item_vector(vectors, item, 0, dense);
    }
}

static void log_items_without_features(const Sparse *vectors, uint32_t listed_count)
{
    uint32_t missing_count = 0;
    for (uint32_t item = 0; item < listed_count; item++)
        missing_count += sparse_get_row_length(vectors, item) == 0;
    if (missing_count > 0)
        task_log_message("listed items that have no description, and count as unlike all others: %u",
                         missing_count);
}

static bool run_rerank(const Task *task, GError **err)
{
    const Settings *settings = task_get_settings(task);
    g_autoptr(Ids) users = ids_new();
    g_autoptr(Ids) items = ids_new();
    g_autoptr(UserLists) lists = user_lists_read(task_get_input_path(task, "lists"), users, items, err);
    uint32_t listed_count = ids_get_count(items);
    ItemOptions options = item_options_from_settings(settings);
    options.prefer_categories = true;
    options.add_items = true; /* so that a word's weight does not depend on which items were listed */
    g_autoptr(ItemFeatures) features =
        lists ? item_features_read(task_get_input_path(task, "items"), items, &options, err) : NULL;
    if (!features)
        return false;
    vectors_normalize_rows(features->vectors);
    log_items_without_features(features->vectors, listed_count);
    double lambda = settings_get_double(settings, "lambda");
    uint32_t top_n = (uint32_t)settings_get_int(settings, "top_n");
#pragma omp parallel
    {
        double *dense = g_new0(double, (size_t)features->vectors->column_count + 1);
#pragma omp for schedule(dynamic, 64)
        for (uint32_t user = 0; user < lists->user_count; user++)
            rerank_list(&lists->by_user[user], features->vectors, lambda, top_n, dense);
        g_free(dense);
    }
    return user_lists_write(lists, task_get_output_path(task, "lists"), err);
}

static const InputSpec inputs[] = {
    {.name = "lists", .help = "the candidates: lists that are several times longer than `top_n`"},
    {.name = "items", .help = "item descriptions; their categories are compared or, if none, their words"},
    {0},
};

static const OutputSpec outputs[] = {OUTPUT_LISTS, {0}};

static const ParamSpec params[] = {
    PARAM_TOP_N,
    {.name = "lambda",
     .type = PARAM_REAL,
     .default_value = "0.5",
     .max = 1,
     .help = "weight of relevance against diversity; 1 keeps the order"},
    {.include = item_params},
    {0},
};

const TaskType task_rerank = {
    .name = "rerank",
    .help = "Make lists more diverse, by maximal marginal relevance (MMR)",
    .inputs = inputs,
    .outputs = outputs,
    .params = params,
    .run = run_rerank,
};
