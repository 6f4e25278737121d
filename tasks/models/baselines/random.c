/* Random scores: a hash of the seed and the two ids, so a pair's score does not depend on the other pairs. */
#include "support/rng.h"
#include "tasks/models/model.h"

typedef struct {
    FittedModel base;
    uint64_t seed;
    uint64_t *item_hashes;
} RandomModel;

static uint64_t hash_id(uint64_t hash, const char *id)
{
    for (; *id; id++)
        hash = rng_mix_bits(hash + (unsigned char)*id);
    return hash;
}

static double compute_random_score(const TrainingSet *training, uint64_t user_hash, uint64_t item_hash)
{
    double unit = (double)(rng_mix_bits(user_hash + item_hash) >> 11) * 0x1p-53;
    bool has_rating_range = training->max_rating > training->min_rating;
    return has_rating_range ? training->min_rating + unit * (training->max_rating - training->min_rating)
                            : unit;
}

static void score_query(const FittedModel *self, void *workspace G_GNUC_UNUSED, const Query *query)
{
    const RandomModel *random = (const RandomModel *)self;
    uint64_t user_hash = hash_id(random->seed, ids_get_name(self->training->users, query->subject));
    for (uint32_t n = 0; n < query->count; n++)
        query->scores[n] =
            compute_random_score(self->training, user_hash, random->item_hashes[query->others[n]]);
}

static double score_cold_pair(const FittedModel *self, uint32_t user, uint32_t item)
{
    uint64_t seed = ((const RandomModel *)self)->seed;
    return compute_random_score(self->training, hash_id(seed, ids_get_name(self->training->users, user)),
                                hash_id(~seed, ids_get_name(self->training->items, item)));
}

static void clear_model(FittedModel *self)
{
    g_free(((RandomModel *)self)->item_hashes);
}

static FittedModel *fit_model(const TrainingSet *training, const Settings *settings,
                              GError **err G_GNUC_UNUSED)
{
    static const FittedModelOps ops = {
        .score = score_query, .score_cold = score_cold_pair, .clear = clear_model};
    RandomModel *random = g_new(RandomModel, 1);
    *random = (RandomModel){
        .base = {.ops = &ops, .training = training, .cold_start_description = "random scores too"},
        .seed = rng_from_seed((uint64_t)settings_get_int(settings, "seed"), 0).state[0],
        .item_hashes = g_new(uint64_t, training->item_count)};
    for (uint32_t item = 0; item < training->item_count; item++)
        random->item_hashes[item] = hash_id(~random->seed, ids_get_name(training->items, item));
    return &random->base;
}

const Model model_random = {
    .variant = {.name = "random", .help = "uniform random scores"},
    .fit = fit_model,
};
