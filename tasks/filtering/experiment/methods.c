#include "tasks/filtering/experiment/method.h"

static Ecosystem *create_ecosystem(EcosystemOptions options, const GPtrArray *examples, uint64_t seed,
                                   bool is_evolution_enabled)
{
    options.seed = seed;
    options.is_evolution_enabled = is_evolution_enabled;
    Ecosystem *ecosystem = ecosystem_new(&options);
    for (guint i = 0; i < examples->len; i++)
        ecosystem_add_example(ecosystem, examples->pdata[i]);
    return ecosystem;
}

static void *create_evolving_ecosystem(const Settings *settings, const GPtrArray *examples, uint64_t seed)
{
    return create_ecosystem(ecosystem_options_from_settings(settings), examples, seed, true);
}

static void *create_static_ecosystem(const Settings *settings, const GPtrArray *examples, uint64_t seed)
{
    return create_ecosystem(ecosystem_options_from_settings(settings), examples, seed, false);
}

static GArray *select_by_auction(void *ecosystem, const DocumentIndex *document_index, bool *is_shown,
                                 uint32_t size, Rng *rng)
{
    return auction_run(ecosystem, document_index, is_shown, size, rng);
}

static void train_agents(void *ecosystem, const Feedback *feedback, size_t count)
{
    ecosystem_run_generation(ecosystem, feedback, count);
}

/* A single keyword vector per reader. */
typedef struct {
    Keywords *keywords;
    double alpha, gamma;
} Profile;

static void *create_fixed_profile(const Settings *settings G_GNUC_UNUSED, const GPtrArray *examples,
                                  uint64_t seed G_GNUC_UNUSED)
{
    Profile *profile = g_new0(Profile, 1);
    profile->keywords = keywords_new(0);
    for (guint i = 0; i < examples->len; i++)
        keywords_add_scaled(&profile->keywords, 1, examples->pdata[i], 1.0 / examples->len);
    return profile;
}

static void *create_empty_profile(const Settings *settings, const GPtrArray *examples G_GNUC_UNUSED,
                                  uint64_t seed)
{
    return create_fixed_profile(settings, &(GPtrArray){0}, seed);
}

static void *create_rocchio_profile(const Settings *settings, const GPtrArray *examples, uint64_t seed)
{
    Profile *profile = create_fixed_profile(settings, examples, seed);
    profile->alpha = settings_get_double(settings, "alpha");
    profile->gamma = settings_get_double(settings, "gamma");
    return profile;
}

static void profile_free(void *profile)
{
    keywords_free(((Profile *)profile)->keywords);
    g_free(profile);
}

/* Ties are broken randomly, so an empty profile selects uniformly at random. */
static GArray *select_nearest_documents(void *profile, const DocumentIndex *document_index, bool *is_shown,
                                        uint32_t size, Rng *rng)
{
    g_autofree double *scores = document_index_compute_scores(document_index, ((Profile *)profile)->keywords);
    g_autofree ScoredId *entries = g_new(ScoredId, size);
    TopK top_k = {entries, 0, size};
    for (uint32_t i = 0; i < document_index->count; i++)
        if (!is_shown[i])
            top_k_add_candidate(&top_k, scores[i] + 1e-12 * rng_next_uniform(rng), i);
    top_k_sort(&top_k);
    GArray *selected_documents = g_array_new(FALSE, FALSE, sizeof(SelectedDocument));
    for (uint32_t i = 0; i < top_k.count; i++) {
        g_array_append_vals(selected_documents, &(SelectedDocument){.document = entries[i].id}, 1);
        is_shown[entries[i].id] = true;
    }
    return selected_documents;
}

/* Rocchio (1971), with beta at 1. Negative weights are kept. */
static void update_rocchio_profile(void *learner, const Feedback *feedback, size_t count)
{
    Profile *profile = learner;
    size_t liked_count = 0;
    for (size_t i = 0; i < count; i++)
        liked_count += feedback[i].value > 0;
    for (size_t i = 0; i < count; i++)
        keywords_add_scaled(&profile->keywords, i == 0 ? profile->alpha : 1, feedback[i].document,
                            feedback[i].value > 0 ? 1.0 / (double)liked_count
                                                  : -profile->gamma / (double)(count - liked_count));
}

static const ParamSpec rocchio_params[] = {
    {.name = "alpha",
     .type = PARAM_REAL,
     .default_value = "0.3",
     .max = 1,
     .help = "weight of the profile so far"},
    {.name = "gamma",
     .type = PARAM_REAL,
     .default_value = "1",
     .max = 10,
     .help = "weight of the mean disliked document, against 1 for the mean liked one"},
    {0},
};

static const FilteringMethod ecosystem = {{"ecosystem", "Amalthaea's evolving agents", ecosystem_params},
                                          create_evolving_ecosystem,
                                          select_by_auction,
                                          train_agents,
                                          (GDestroyNotify)ecosystem_free};
static const FilteringMethod no_evolution = {
    {"no-evolution", "the same agents and economy, with no cloning, crossover or mutation", ecosystem_params},
    create_static_ecosystem,
    select_by_auction,
    train_agents,
    (GDestroyNotify)ecosystem_free};
static const FilteringMethod rocchio = {
    {"rocchio", "one profile, moved towards what is liked and away from the rest", rocchio_params},
    create_rocchio_profile,
    select_nearest_documents,
    update_rocchio_profile,
    profile_free};
static const FilteringMethod fixed = {{"fixed", "the mean of the examples, never changed", NULL},
                                      create_fixed_profile,
                                      select_nearest_documents,
                                      NULL,
                                      profile_free};
static const FilteringMethod random_method = {
    {"random", "any documents", NULL}, create_empty_profile, select_nearest_documents, NULL, profile_free};

const Variant *const filtering_methods[] = {&ecosystem.variant, &no_evolution.variant,  &rocchio.variant,
                                            &fixed.variant,     &random_method.variant, NULL};
