/* RP3-beta (Paudel et al., 2016): the probability of a random walk from an item, through one of its users, to
 * another item, with each transition probability raised to alpha, divided by the destination's popularity
 * raised to beta. */
#include "tasks/models/neighbours/product.h"

#include <float.h>
#include <math.h>

typedef struct {
    const Sparse *to_users, *to_items;
    const double *discounts;
} RandomWalk;

static Sparse *compute_transition_probabilities(const Sparse *ratings, double alpha)
{
    Sparse *probabilities = sparse_copy(ratings);
    for (uint32_t row = 0; row < ratings->row_count; row++) {
        double probability = pow(sparse_get_row_length(ratings, row), -alpha);
        for (size_t offset = ratings->start[row]; offset < ratings->start[row + 1]; offset++)
            probabilities->value[offset] = probability;
    }
    return probabilities;
}

static void *workspace_new(const void *context)
{
    return row_sums_new(((const RandomWalk *)context)->to_items->column_count);
}

static void collect_destinations(const void *context, void *workspace, uint32_t item, TopK *top_k)
{
    const RandomWalk *walk = context;
    const RowSums *buffers = workspace;
    sparse_add_product_row(walk->to_users, item, walk->to_items, buffers->sums);
    uint32_t nonzero_count =
        sparse_list_product_columns(walk->to_users, item, walk->to_items, buffers->nonzero_columns);
    buffers->sums[item] = 0;
    /* One comparison rejects both zeros and low weights; a separate test for 0 would often be mispredicted.
     */
    double min_weight = DBL_TRUE_MIN;
    for (uint32_t n = 0; n < nonzero_count; n++) {
        uint32_t destination = buffers->nonzero_columns[n];
        double weight = buffers->sums[destination] * walk->discounts[destination];
        buffers->sums[destination] = 0;
        if (!(weight >= min_weight))
            continue;
        top_k_add_candidate(top_k, weight, destination);
        if (top_k->count == top_k->capacity)
            min_weight = top_k->entries[0].score;
    }
}

static void normalise_rows(Sparse *weights)
{
    g_autofree double *means = sparse_compute_row_means(weights);
    for (uint32_t row = 0; row < weights->row_count; row++)
        for (size_t offset = weights->start[row]; offset < weights->start[row + 1]; offset++)
            weights->value[offset] /= means[row] * sparse_get_row_length(weights, row);
}

static FittedModel *fit_model(const TrainingSet *training, const Settings *settings,
                              GError **err G_GNUC_UNUSED)
{
    double alpha = settings_get_double(settings, "alpha"), beta = settings_get_double(settings, "beta");
    g_autoptr(Sparse) to_users = compute_transition_probabilities(training->by_item, alpha);
    g_autoptr(Sparse) to_items = compute_transition_probabilities(training->by_user, alpha);
    g_autofree double *discounts = g_new(double, training->item_count);
    for (uint32_t item = 0; item < training->item_count; item++)
        discounts[item] = pow(sparse_get_row_length(training->by_item, item), -beta);
    Sparse *weights = sparse_build_top_k(
        &(SparseBuilder){.row_count = training->item_count,
                         .column_count = training->item_count,
                         .max_row_length = (uint32_t)settings_get_int(settings, "neighbours"),
                         .context = &(RandomWalk){to_users, to_items, discounts},
                         .workspace_new = workspace_new,
                         .workspace_free = row_sums_free,
                         .collect_row = collect_destinations});
    if (settings_get_bool(settings, "normalize"))
        normalise_rows(weights);
    return product_new(training, NULL, weights);
}

static const ParamSpec params[] = {
    {.name = "alpha",
     .type = PARAM_REAL,
     .default_value = "1",
     .max = 10,
     .help = "exponent of each transition probability"},
    {.name = "beta",
     .type = PARAM_REAL,
     .default_value = "0.6",
     .max = 10,
     .help = "penalty on popular items"},
    PARAM_COUNT("neighbours", "100", 1e9, "maximum number of weights per item"),
    {.name = "normalize",
     .type = PARAM_BOOL,
     .default_value = "true",
     .help = "make each item's weights sum to 1"},
    {0},
};

const Model model_rp3beta = {
    .variant = {.name = "rp3beta",
                .help = "random walks between items, with a popularity penalty",
                .params = params},
    .space = "alpha=0..2,beta=0..1,neighbours=10..1000:log",
    .fit = fit_model,
    .load = product_load,
};
