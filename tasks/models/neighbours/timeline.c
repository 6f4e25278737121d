/* Item weights from co-occurrence in time: two items are related if users rate them a few positions apart.
 * Only training timestamps are read. Without them all ratings tie, and the window is a random sample of each
 * user's item pairs. */
#include "support/counting_sort.h"
#include "tasks/data/tie_break.h"
#include "tasks/models/neighbours/product.h"

#include <math.h>

typedef struct {
    const TrainingSet *training;
    const uint32_t *items;     /* each user's items in time order, at the offsets of `by_user` */
    const Sparse *positions;   /* items by users; each value is an index into `items` */
    const double *item_scales; /* rater count ^ -beta */
    size_t window;
    double alpha;
} Timelines;

/* Returns the entry indices of `by_user`, sorted by user and timestamp. Ties are ordered by a hash of the
 * ids, because both row order and id order can encode popularity or the split. */
static uint32_t *sort_entries(const TrainingSet *training, uint64_t seed)
{
    const Sparse *ratings = training->by_user;
    size_t entry_count = ratings->start[ratings->row_count];
    g_auto(TieBreakKeys) hashes = tie_break_keys_new(training->users, training->items, seed);
    g_autofree int64_t *tie_keys = g_new(int64_t, entry_count);
    g_autofree int64_t *users = g_new(int64_t, entry_count);
    uint32_t *entries = g_new(uint32_t, entry_count);
    for (uint32_t user = 0; user < ratings->row_count; user++) {
        for (size_t entry = ratings->start[user]; entry < ratings->start[user + 1]; entry++) {
            entries[entry] = (uint32_t)entry;
            users[entry] = user;
            tie_keys[entry] = (int64_t)(tie_break_compute_key(&hashes, user, ratings->column[entry]) >> 32);
        }
    }
    counting_sort_order_rows(entries, entry_count, tie_keys);
    if (training->timestamps)
        counting_sort_order_rows(entries, entry_count, training->timestamps);
    counting_sort_order_rows(entries, entry_count, users);
    return entries;
}

static void *create_workspace(const void *context)
{
    return row_sums_new(((const Timelines *)context)->training->item_count);
}

static void offer_neighbours(const void *context, void *workspace, uint32_t item, TopK *top_k)
{
    const Timelines *timelines = context;
    const Sparse *positions = timelines->positions;
    const RowSums *row = workspace;
    size_t window = timelines->window;
    uint32_t touched_count = 0;
    for (size_t entry = positions->start[item]; entry < positions->start[item + 1]; entry++) {
        const size_t *bounds = timelines->training->by_user->start + positions->column[entry];
        size_t centre = (size_t)positions->value[entry];
        size_t first = centre - MIN(window, centre - bounds[0]), end = MIN(centre + window + 1, bounds[1]);
        for (size_t position = first; position < end; position++) {
            uint32_t other = timelines->items[position];
            size_t distance = MAX(position, centre) - MIN(position, centre);
            row->nonzero_columns[touched_count] = other;
            touched_count += row->sums[other] == 0;
            row->sums[other] += (double)(window + 1 - distance);
        }
    }
    double scale = pow(sparse_get_row_length(positions, item), -timelines->alpha) / (double)window;
    for (uint32_t n = 0; n < touched_count; n++) {
        uint32_t other = row->nonzero_columns[n];
        if (other != item)
            top_k_add_candidate(top_k, row->sums[other] * scale * timelines->item_scales[other], other);
        row->sums[other] = 0;
    }
}

static FittedModel *fit_model(const TrainingSet *training, const Settings *settings,
                              GError **err G_GNUC_UNUSED)
{
    const Sparse *ratings = training->by_user;
    size_t entry_count = ratings->start[ratings->row_count];
    g_autofree uint32_t *entries = sort_entries(training, (uint64_t)settings_get_int(settings, "seed"));
    g_autofree uint32_t *items = g_new(uint32_t, entry_count);
    g_autoptr(Sparse) user_positions = sparse_copy(ratings);
    for (size_t position = 0; position < entry_count; position++) {
        items[position] = ratings->column[entries[position]];
        user_positions->value[entries[position]] = (double)position;
    }
    g_autoptr(Sparse) positions = sparse_transpose(user_positions);
    g_autofree double *item_scales = g_new(double, training->item_count);
    double beta = settings_get_double(settings, "beta");
    for (uint32_t item = 0; item < training->item_count; item++)
        item_scales[item] = pow(sparse_get_row_length(positions, item), -beta);
    Timelines timelines = {.training = training,
                           .items = items,
                           .positions = positions,
                           .item_scales = item_scales,
                           .window = (size_t)settings_get_int(settings, "window"),
                           .alpha = settings_get_double(settings, "alpha")};
    Sparse *weights = sparse_build_top_k(
        &(SparseBuilder){.row_count = training->item_count,
                         .column_count = training->item_count,
                         .max_row_length = (uint32_t)settings_get_int(settings, "neighbours"),
                         .context = &timelines,
                         .workspace_new = create_workspace,
                         .workspace_free = row_sums_free,
                         .collect_row = offer_neighbours});
    return product_new(training, NULL, weights);
}

static const ParamSpec params[] = {
    PARAM_COUNT("window", "5", 1e6, "greatest distance, in positions of a user's timeline, that counts"),
    {.name = "alpha",
     .type = PARAM_REAL,
     .default_value = "0.6",
     .max = 10,
     .help = "penalty on the popularity of the user's item"},
    {.name = "beta",
     .type = PARAM_REAL,
     .default_value = "0.3",
     .max = 10,
     .help = "penalty on the popularity of the scored item"},
    PARAM_COUNT("neighbours", "100", 1e9, "weights kept for each item"),
    {0},
};

const Model model_timeline = {
    .variant = {.name = "timeline", .help = "items that users rate close together in time", .params = params},
    .space = "window=2..30:log,alpha=0.4..1,beta=0.1..0.5",
    .fit = fit_model,
    .load = product_load,
};
