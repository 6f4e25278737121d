#include "tasks/hybrid/initial_population.h"

#include "tasks/data/moments.h"
#include "tasks/hybrid/ridge.h"
#include "tasks/hybrid/softmax.h"
#include "tasks/numeric/top_k.h"

#include <math.h>
#include <string.h>

enum { TARGET_RATING, TARGET_RELEVANT_NOVELTY, TARGET_NOVELTY, TARGET_COUNT };
enum { MAX_FIT_COUNT = 40, TOP_ROW_MARGIN = 10 };

/* Every weight starts above 0, so that the other features break the ties of a single one. */
#define MIN_WEIGHT 1e-4
/* Only a weighting's direction matters; a maximum below 1 lets mutation increase it. */
#define MAX_WEIGHT 0.9

/* Returns a row limit that suffices for a seed, and costs little relative to the search. */
static size_t get_max_fit_rows(size_t width)
{
    return MAX(20 * width, (size_t)2e8 / (width * width));
}

static void add_seed(Population *seeds, const double *weights, bool signed_weights)
{
    double max_magnitude = 0, *genes = population_get_genes(seeds, seeds->count);
    for (size_t i = 0; i < seeds->variable_count; i++)
        max_magnitude = MAX(max_magnitude, fabs(weights[i]));
    if (max_magnitude == 0)
        return;
    for (size_t i = 0; i < seeds->variable_count; i++) {
        double weight = MAX_WEIGHT * weights[i] / max_magnitude;
        genes[i] = signed_weights ? (weight + 1) / 2 : MAX(weight, MIN_WEIGHT);
    }
    seeds->count++;
}

/* A sum of gains is greatest when rows are in order of expected gain, which is what a regression estimates.
 */
typedef struct {
    float *gains, *relevant_novelty; /* of each row */
    Ridge *ridge;
} Regression;

static void regression_clear(Regression *regression)
{
    g_free(regression->gains);
    g_free(regression->relevant_novelty);
    ridge_free(regression->ridge);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Regression, regression_clear)

static Regression create_regression(const FeatureTable *table, const FitnessOptions *options)
{
    Regression regression = {g_new(float, table->row_count), g_new(float, table->row_count), NULL};
    for (size_t row = 0; row < table->row_count; row++) {
        bool is_relevant = rating_is_relevant(table->rating[row], options->threshold);
        regression.gains[row] = is_relevant || !options->threshold_gain ? table->rating[row] : 0;
        regression.relevant_novelty[row] = is_relevant ? table->novelty[row] : 0;
    }
    const float *targets[TARGET_COUNT] = {regression.gains, regression.relevant_novelty, table->novelty};
    RidgeOptions ridge_options = {.within_users = true, .max_rows = get_max_fit_rows(table->feature_count)};
    regression.ridge = ridge_new(table, targets, TARGET_COUNT, &ridge_options);
    return regression;
}

static void add_regression_seeds(Population *seeds, const FeatureTable *table, const FitnessOptions *options,
                                 size_t count)
{
    g_auto(Regression) regression = create_regression(table, options);
    g_autofree double *weights = g_new(double, table->feature_count);
    for (size_t fit = 0; fit < count; fit++) {
        double novelty_fraction = 1.25 * (double)fit / (double)count, blend[TARGET_COUNT];
        blend[TARGET_RATING] = MAX(1 - novelty_fraction, 0);
        blend[TARGET_RELEVANT_NOVELTY] = MIN(novelty_fraction, 1);
        blend[TARGET_NOVELTY] = 4 * MAX(novelty_fraction - 1, 0);
        (options->signed_weights ? ridge_solve : ridge_solve_nonnegative)(regression.ridge, blend,
                                                                          fit % 2 ? 0.1 : 0.001, weights);
        add_seed(seeds, weights, options->signed_weights);
    }
}

Population *initial_population_create(const FeatureTable *table, const FitnessOptions *options,
                                      size_t max_count)
{
    Population *seeds =
        population_new(max_count, options->basis ? options->basis->count : table->feature_count, 0);
    if (!options->basis)
        add_regression_seeds(seeds, table, options, MIN(max_count / 2, MAX_FIT_COUNT));
    for (size_t variable = 0; variable < seeds->variable_count && seeds->count < max_count; variable++) {
        g_autofree double *weights = g_new0(double, seeds->variable_count);
        weights[variable] = 1;
        add_seed(seeds, weights, options->signed_weights && !options->basis);
    }
    return seeds;
}

/* Divides each user's gains by their ideal DCG, so that users count as they do in the mean NDCG. */
static void normalize_gains(const FeatureTable *table, uint32_t top_n, float *gains)
{
    g_autofree ScoredId *entries = g_new0(ScoredId, MIN(top_n, table->row_count));
    for (uint32_t group = 0; group < table->group_count; group++) {
        TopK ideal = {entries, 0, top_n};
        for (size_t row = table->start[group]; row < table->start[group + 1]; row++)
            top_k_add_candidate(&ideal, gains[row], (uint32_t)row);
        top_k_sort(&ideal);
        double ideal_dcg = 0;
        for (uint32_t rank = 0; rank < ideal.count; rank++)
            ideal_dcg += entries[rank].score / log2(rank + 2.0);
        for (size_t row = table->start[group]; ideal_dcg > 0 && row < table->start[group + 1]; row++)
            gains[row] = (float)(gains[row] / ideal_dcg);
    }
}

static void scale_to_unit_variance(const FeatureTable *table, double *weights)
{
    Moments pooled = {0};
    for (uint32_t group = 0; group < table->group_count; group++) {
        Moments user = {0};
        for (size_t row = table->start[group]; row < table->start[group] + table->ranked_count[group]; row++)
            moments_add_value(&user, feature_table_score_row(table, row, weights));
        user.mean = 0; /* only the variance within a user affects a list */
        pooled = moments_merge(pooled, user);
    }
    double deviation = moments_compute_population_sd(pooled);
    for (size_t i = 0; deviation > 0 && i < table->feature_count; i++)
        weights[i] /= deviation;
}

/* Only the order near the top of a list counts, so this fits again to each user's best rows under `weights`.
 */
static void refit_to_top_rows(const FeatureTable *table, const float *targets, uint32_t top_n,
                              const double *weights, double *refitted)
{
    uint32_t max_length = top_n + TOP_ROW_MARGIN;
    size_t width = table->feature_count,
           capacity = MIN(table->row_count, (size_t)table->group_count * max_length);
    g_autofree float *features = g_new(float, capacity *width);
    g_autofree float *top_targets = g_new(float, capacity);
    g_autofree size_t *start = g_new0(size_t, (size_t)table->group_count + 1);
    g_autofree uint32_t *ranked_count = g_new(uint32_t, table->group_count);
    g_autofree ScoredId *entries = g_new0(ScoredId, MIN(max_length, table->row_count));
    FeatureTable top_table = {.feature_count = width,
                              .features = features,
                              .group_count = table->group_count,
                              .start = start,
                              .ranked_count = ranked_count};
    for (uint32_t group = 0; group < table->group_count; group++) {
        TopK top = {entries, 0, max_length};
        for (uint32_t index = 0; index < table->ranked_count[group]; index++)
            top_k_add_candidate(&top, feature_table_score_row(table, table->start[group] + index, weights),
                                index);
        for (uint32_t n = 0; n < top.count; n++, top_table.row_count++) {
            size_t row = table->start[group] + entries[n].id;
            memcpy(features + top_table.row_count * width, feature_table_get_row(table, row),
                   width * sizeof *features);
            top_targets[top_table.row_count] = targets[row];
        }
        ranked_count[group] = top.count;
        start[group + 1] = top_table.row_count;
    }
    softmax_fit(&top_table, top_targets, get_max_fit_rows(width), refitted);
}

Population *fit_regression_basis(const FeatureTable *table, const FitnessOptions *options)
{
    Population *basis = population_new(5, table->feature_count, 0);
    g_auto(Regression) regression = create_regression(table, options);
    normalize_gains(table, options->top_n, regression.gains);
    size_t max_rows = get_max_fit_rows(table->feature_count);
    softmax_fit(table, regression.gains, max_rows, population_get_genes(basis, basis->count++));
    refit_to_top_rows(table, regression.gains, options->top_n, population_get_genes(basis, 0),
                      population_get_genes(basis, basis->count++));
    softmax_fit(table, regression.relevant_novelty, max_rows, population_get_genes(basis, basis->count++));
    ridge_solve(regression.ridge, (double[TARGET_COUNT]){[TARGET_RATING] = 1}, 0.01,
                population_get_genes(basis, basis->count++));
    ridge_solve(regression.ridge, (double[TARGET_COUNT]){[TARGET_NOVELTY] = 1}, 0.01,
                population_get_genes(basis, basis->count++));
    for (size_t k = 0; k < basis->count; k++)
        scale_to_unit_variance(table, population_get_genes(basis, k));
    return basis;
}
