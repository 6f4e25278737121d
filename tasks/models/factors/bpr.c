/* Bayesian personalised ranking (Rendle et al., 2009), with item biases: a rated item should outscore one
 * that is drawn at random from the user's unrated items.
 *
 * Each epoch partitions the users and the items at random into a grid. A cell draws its unrated items from
 * its own columns, so the cells of a diagonal share no vector and run in parallel (Gemulla et al., 2011). */
#include "tasks/models/factors/sgd.h"

#include <math.h>
#include <string.h>

/* The grid grows with the data, within these limits, and never depends on the thread count. */
enum { MAX_PART_COUNT = 64, MIN_CELL_RATING_COUNT = 4096, MIN_PART_ITEM_COUNT = 64 };

typedef struct {
    uint32_t user, positive, negative;
} Triple;

SIMD_CLONED static void apply_triple_gradients(Factors *model, SgdStep sgd, const Triple *triples,
                                               size_t count)
{
    size_t width = model->user.width;
    double *bias = model->biases.item;
    for (const Triple *triple = triples; triple < triples + count; triple++) {
        SimdVector *user = embedding_get_row(&model->user, triple->user),
                   *positive = embedding_get_row(&model->item, triple->positive);
        SimdVector *negative = embedding_get_row(&model->item, triple->negative);
        float margin = (float)(bias[triple->positive] - bias[triple->negative]) +
                       simd_compute_dot(user, positive, width) - simd_compute_dot(user, negative, width);
        float step = sgd.rate / (1 + expf(margin));
        bias[triple->positive] = sgd.decay * bias[triple->positive] + step;
        bias[triple->negative] = sgd.decay * bias[triple->negative] - step;
        for (size_t k = 0; k < width; k++) {
            SimdVector delta = step * user[k];
            user[k] = sgd.decay * user[k] + step * (positive[k] - negative[k]);
            positive[k] = sgd.decay * positive[k] + delta;
            negative[k] = sgd.decay * negative[k] - delta;
        }
    }
}

/* Returns exp(score), bounded so that sums and quotients of two stay finite. */
SIMD_INLINE float compute_odds(const Factors *model, const SimdVector *user, uint32_t item)
{
    float score = (float)model->biases.item[item] +
                  simd_compute_dot(user, embedding_get_row(&model->item, item), model->user.width);
    return expf(CLAMP(score, -40, 40));
}

/* Compares every rated item of `count` triples of one user with every unrated one. That averages up to 8
 * times as many pairs as apply_triple_gradients() with as many vector operations, so the gradient has less
 * variance. */
SIMD_CLONED static void descend_block(Factors *model, SgdStep sgd, const Triple *block, size_t count)
{
    SimdVector *user = embedding_get_row(&model->user, block->user);
    SimdVector rated_odds = {0}, unrated_odds = {0}, rated_steps = {0}, unrated_steps = {0};
    float user_decay = 1, rate = sgd.rate / (float)count;
    for (size_t n = 0; n < count; n++) {
        rated_odds[n] = compute_odds(model, user, block[n].positive);
        unrated_odds[n] = compute_odds(model, user, block[n].negative);
        user_decay *= sgd.decay;
    }
    for (size_t n = 0; n < count; n++) {
        rated_steps += rate * unrated_odds[n] / (rated_odds + unrated_odds[n]);
        unrated_steps += rate * unrated_odds / (rated_odds[n] + unrated_odds);
    }
    SimdVector *rated[SIMD_LANE_COUNT], *unrated[SIMD_LANE_COUNT];
    double *bias = model->biases.item;
    for (size_t n = 0; n < count; n++) {
        rated[n] = embedding_get_row(&model->item, block[n].positive);
        unrated[n] = embedding_get_row(&model->item, block[n].negative);
        bias[block[n].positive] = sgd.decay * bias[block[n].positive] + rated_steps[n];
        bias[block[n].negative] = sgd.decay * bias[block[n].negative] - unrated_steps[n];
    }
    for (size_t k = 0, width = model->user.width; k < width; k++) {
        SimdVector old_user = user[k], new_user = user_decay * old_user;
        for (size_t n = 0; n < count; n++) {
            new_user += rated_steps[n] * rated[n][k] - unrated_steps[n] * unrated[n][k];
            rated[n][k] = sgd.decay * rated[n][k] + rated_steps[n] * old_user;
            unrated[n][k] = sgd.decay * unrated[n][k] - unrated_steps[n] * old_user;
        }
        user[k] = new_user;
    }
}

/* One epoch's partition. A part is a range of a random permutation. */
typedef struct {
    const Sparse *ratings;
    uint32_t part_count;
    uint32_t *users, *items; /* the permutations */
    uint8_t *item_parts;
    uint32_t *rated_items; /* each user's, grouped by part, at the offsets of `ratings` */
    uint32_t *part_starts; /* for each user, part_count + 1 indexes into that user's `rated_items` */
    uint32_t *last_rater;  /* of each item: the last user whose update began, plus 1 */
} Grid;

static Grid grid_new(const Sparse *ratings)
{
    size_t rating_count = ratings->start[ratings->row_count], part_count = MAX_PART_COUNT;
    while (part_count > 1 && (rating_count < part_count * part_count * MIN_CELL_RATING_COUNT ||
                              ratings->column_count < part_count * MIN_PART_ITEM_COUNT))
        part_count /= 2;
    Grid grid = {.ratings = ratings,
                 .part_count = (uint32_t)part_count,
                 .users = g_new(uint32_t, ratings->row_count),
                 .items = g_new(uint32_t, ratings->column_count),
                 .item_parts = g_new(uint8_t, ratings->column_count),
                 .rated_items = g_new(uint32_t, rating_count),
                 .part_starts = g_new(uint32_t, ratings->row_count * (part_count + 1)),
                 .last_rater = g_new0(uint32_t, ratings->column_count)};
    for (uint32_t user = 0; user < ratings->row_count; user++)
        grid.users[user] = user;
    for (uint32_t item = 0; item < ratings->column_count; item++)
        grid.items[item] = item;
    return grid;
}

static void grid_clear(Grid *grid)
{
    g_free(grid->users);
    g_free(grid->items);
    g_free(grid->item_parts);
    g_free(grid->rated_items);
    g_free(grid->part_starts);
    g_free(grid->last_rater);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Grid, grid_clear)

static uint32_t get_part_start(const Grid *grid, uint32_t count, uint32_t part)
{
    return (uint32_t)((uint64_t)count * part / grid->part_count);
}

static void shuffle_grid(Grid *grid, Rng *rng)
{
    const Sparse *ratings = grid->ratings;
    rng_shuffle(rng, grid->users, ratings->row_count);
    rng_shuffle(rng, grid->items, ratings->column_count);
    for (uint32_t part = 0, index = 0; part < grid->part_count; part++)
        for (; index < get_part_start(grid, ratings->column_count, part + 1); index++)
            grid->item_parts[grid->items[index]] = (uint8_t)part;
#pragma omp parallel for schedule(dynamic, 256)
    for (uint32_t user = 0; user < ratings->row_count; user++) {
        uint32_t *starts = grid->part_starts + (size_t)user * (grid->part_count + 1);
        const uint32_t *items = ratings->column + ratings->start[user],
                       length = sparse_get_row_length(ratings, user);
        memset(starts, 0, (grid->part_count + 1) * sizeof *starts);
        for (uint32_t n = 0; n < length; n++)
            starts[grid->item_parts[items[n]]]++;
        for (uint32_t part = 0; part < grid->part_count; part++)
            starts[part + 1] += starts[part];
        for (uint32_t n = 0; n < length; n++)
            grid->rated_items[ratings->start[user] + --starts[grid->item_parts[items[n]]]] = items[n];
    }
}

static void descend_cell(Factors *model, const Grid *grid, uint32_t user_part, uint32_t item_part,
                         SgdStep sgd, bool uses_blocks, Rng rng)
{
    const Sparse *ratings = grid->ratings;
    uint32_t first_item = get_part_start(grid, ratings->column_count, item_part),
             item_count = get_part_start(grid, ratings->column_count, item_part + 1) - first_item,
             end_index = get_part_start(grid, ratings->row_count, user_part + 1);
    for (uint32_t index = get_part_start(grid, ratings->row_count, user_part); index < end_index; index++) {
        uint32_t user = grid->users[index];
        const uint32_t *starts = grid->part_starts + (size_t)user * (grid->part_count + 1) + item_part;
        uint32_t *rated = grid->rated_items + ratings->start[user] + starts[0],
                 rated_count = starts[1] - starts[0];
        if (rated_count == item_count)
            continue;
        rng_shuffle(&rng, rated, rated_count);
        for (uint32_t n = 0; n < rated_count; n++)
            grid->last_rater[rated[n]] = user + 1;
        for (uint32_t first = 0; first < rated_count; first += SIMD_LANE_COUNT) {
            Triple triples[SIMD_LANE_COUNT];
            size_t count = MIN(SIMD_LANE_COUNT, rated_count - first);
            for (size_t n = 0; n < count; n++) {
                triples[n] = (Triple){user, rated[first + n], rated[first + n]};
                while (grid->last_rater[triples[n].negative] == user + 1)
                    triples[n].negative = grid->items[first_item + rng_next_bounded(&rng, item_count)];
            }
            (uses_blocks ? descend_block : apply_triple_gradients)(model, sgd, triples, count);
        }
    }
}

static FittedModel *fit_model(const TrainingSet *training, const Settings *settings, GError **err)
{
    Factors *model = factors_new_random(training, settings, false, err);
    if (!model)
        return NULL;
    model->base.cold_start_description = ITEM_BIAS_COLD_START_DESCRIPTION;
    g_auto(Grid) grid = grid_new(training->by_user);
    Rng rng = rng_from_seed((uint64_t)settings_get_int(settings, "seed"), (uint64_t)STREAM_SAMPLES << 32);
    SgdStep sgd = sgd_step_from_settings(settings);
    bool has_rate_decay = settings_get_bool(settings, "decay"),
         uses_blocks = settings_get_bool(settings, "blocks");
    int64_t round_count = settings_get_int(settings, "epochs") * grid.part_count;
    for (int64_t round = 0; round < round_count; round++) {
        if (round % grid.part_count == 0)
            shuffle_grid(&grid, &rng);
        double scale = has_rate_decay ? 2 * (1 - ((double)round + 0.5) / (double)round_count) : 1;
        if (uses_blocks) /* the standard deviation of the gradient is lower by up to this factor */
            scale *= sqrt(SIMD_LANE_COUNT);
        SgdStep step = {.rate = (float)(scale * sgd.rate),
                        .decay = (float)(1 - scale * (1 - (double)sgd.decay))};
        uint64_t round_seed = rng_next(&rng);
#pragma omp parallel for schedule(dynamic)
        for (uint32_t part = 0; part < grid.part_count; part++)
            descend_cell(model, &grid, part, (uint32_t)((part + round) % grid.part_count), step, uses_blocks,
                         rng_from_seed(round_seed, part));
    }
    return &model->base;
}

static const ParamSpec params[] = {
    PARAM_FACTORS("64"),
    PARAM_EPOCHS("30"),
    PARAM_RATE("0.05"),
    PARAM_L2("0.01"),
    PARAM_INITIAL_DEVIATION("0.1"),
    {.name = "decay",
     .type = PARAM_BOOL,
     .default_value = "false",
     .help = "lower the learning rate linearly from twice `rate` to 0, which reduces noise"},
    {.name = "blocks",
     .type = PARAM_BOOL,
     .default_value = "false",
     .help =
         "compare up to 8 rated with as many unrated items of one user in each step, which converges sooner"},
    {0},
};

const Model model_bpr = {
    .variant = {.name = "bpr", .help = "factors that rank rated items above the rest", .params = params},
    .space = "factors=8..256:log,rate=0.005..0.2:log,l2=0.0005..0.05:log",
    .fit = fit_model,
    .load = factors_load,
};
