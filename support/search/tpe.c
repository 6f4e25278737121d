/* The tree-structured Parzen estimator (Bergstra et al., 2011), with joint kernels (Falkner et al., 2018):
 * samples candidates near the best trials, and selects the one with the highest ratio of the density of the
 * best trials to that of the others.
 *
 * The kernel is Student's t with three degrees of freedom. Its heavy tails move single coordinates out of
 * local optima, and it needs no libm function. Its width follows the spread of the best trials, so it
 * narrows only in the dimensions that matter. */
#include "support/search/study.h"

#include <math.h>
#include <string.h>

enum {
    CANDIDATE_COUNT = 24,
    MIN_GOOD_COUNT = 2,
    MAX_GOOD_COUNT = 25,
    MAX_RETAINED_COUNT = 512, /* so that a proposal takes the same time however long the search is */
};
#define GOOD_FRACTION 0.12
#define RESAMPLE_PROBABILITY 0.4  /* of a categorical value */
#define CROSSOVER_PROBABILITY 0.5 /* that a candidate's next coordinate comes from another good trial */
#define PRIOR_WEIGHT 0.15         /* of the uniform density among the other trials, which weigh 1 each */
#define PENDING_WEIGHT 0.5        /* of a trial without a result yet, which parallel trials should avoid */
#define MIN_WIDTH_FACTOR 2.4      /* divided by the number of results */
#define MIN_WIDTH_IN_STEPS 0.7    /* for a range of integers */
#define MAX_WIDTH 0.4
#define BAD_WIDTH_RATIO 0.65

typedef struct {
    const Study *study;
    const uint32_t *ranking; /* of the pool */
    size_t good_count;
    double weights[MAX_GOOD_COUNT]; /* of the good trials; their sum is 1 */
    double good_inverse_widths[MAX_DIMENSIONS], bad_inverse_widths[MAX_DIMENSIONS];
} ParzenEstimator;

static const double *get_ranked_point(const ParzenEstimator *parzen, size_t rank)
{
    return population_get_genes(parzen->study->pool, parzen->ranking[rank]);
}

/* With several objectives, the good trials are trade-offs of equal merit. */
static void assign_weights(ParzenEstimator *parzen)
{
    double sum = 0;
    for (size_t rank = 0; rank < parzen->good_count; rank++)
        sum += parzen->weights[rank] =
            parzen->study->options.objective_count > 1 ? 1 : 1 / (double)(rank + 1);
    for (size_t rank = 0; rank < parzen->good_count; rank++)
        parzen->weights[rank] /= sum;
}

static double compute_width(const ParzenEstimator *parzen, size_t d)
{
    double mean = 0, variance = 0;
    for (size_t rank = 0; rank < parzen->good_count; rank++)
        mean += parzen->weights[rank] * get_ranked_point(parzen, rank)[d];
    for (size_t rank = 0; rank < parzen->good_count; rank++) {
        double deviation = get_ranked_point(parzen, rank)[d] - mean;
        variance += parzen->weights[rank] * deviation * deviation;
    }
    double min_width = MIN_WIDTH_FACTOR / (double)parzen->study->reported_count;
    double step = 1 / dimension_count_values(&parzen->study->options.dimensions[d]);
    return fmin(MAX_WIDTH, fmax(sqrt(variance + min_width * min_width), MIN_WIDTH_IN_STEPS * step));
}

/* Relative to the uniform density. Truncation at the bounds affects both sides of the ratio, and is ignored.
 */
static double compute_kernel_density(const StudyOptions *options, const double *inverse_widths,
                                     const double *centre, const double *point)
{
    double density = 1;
    for (size_t d = 0; d < options->dimension_count; d++) {
        const Dimension *dimension = &options->dimensions[d];
        double distance = (point[d] - centre[d]) * inverse_widths[d], base = 1 + distance * distance;
        density *= !dimension->values ? M_2_PI * inverse_widths[d] / (base * base)
                   : distance != 0
                       ? RESAMPLE_PROBABILITY
                       : RESAMPLE_PROBABILITY + (1 - RESAMPLE_PROBABILITY) * dimension->value_count;
    }
    return density;
}

/* Stops early, with a result of at most `ratio_to_beat`, once the candidate cannot exceed that. */
static double compute_density_ratio(const ParzenEstimator *parzen, const double *point, double ratio_to_beat)
{
    const Study *study = parzen->study;
    const StudyOptions *options = &study->options;
    double good = 0, bad = PRIOR_WEIGHT;
    for (size_t rank = 0; rank < parzen->good_count; rank++)
        good += parzen->weights[rank] * compute_kernel_density(options, parzen->good_inverse_widths,
                                                               get_ranked_point(parzen, rank), point);
    for (size_t rank = parzen->good_count; rank < study->pool->count && good / bad > ratio_to_beat; rank++)
        bad += compute_kernel_density(options, parzen->bad_inverse_widths, get_ranked_point(parzen, rank),
                                      point);
    size_t pending_count = MIN(study->trial_count - study->reported_count, MAX_RETAINED_COUNT);
    for (size_t trial = study->trial_count - pending_count; trial < study->trial_count; trial++)
        bad += PENDING_WEIGHT * compute_kernel_density(options, parzen->bad_inverse_widths,
                                                       study_get_point(study, trial), point);
    return good / bad;
}

/* The density 1 / (1 + x^2)^2, by the ratio of uniforms (Kinderman and Monahan, 1977). */
static double sample_kernel(Rng *rng)
{
    for (;;) {
        double u = rng_next_uniform(rng), v = rng_next_uniform(rng) - 0.5;
        if (u * u + v * v < u)
            return v / u;
    }
}

static const double *sample_good_point(const ParzenEstimator *parzen, Rng *rng)
{
    size_t rank = 0;
    for (double rest = rng_next_uniform(rng); rank + 1 < parzen->good_count && rest >= parzen->weights[rank];
         rank++)
        rest -= parzen->weights[rank];
    return get_ranked_point(parzen, rank);
}

static void sample_candidate(const ParzenEstimator *parzen, Rng *rng, double *point)
{
    const StudyOptions *options = &parzen->study->options;
    const double *centre = NULL;
    for (size_t d = 0; d < options->dimension_count; d++) {
        if (!centre || rng_next_uniform(rng) < CROSSOVER_PROBABILITY)
            centre = sample_good_point(parzen, rng);
        if (options->dimensions[d].values) {
            point[d] = rng_next_uniform(rng) < RESAMPLE_PROBABILITY ? rng_next_uniform(rng) : centre[d];
            continue;
        }
        do
            point[d] = centre[d] + sample_kernel(rng) / parzen->good_inverse_widths[d];
        while (point[d] < 0 || point[d] > 1);
    }
}

static void propose_point(const Study *study, Rng *rng, double *point)
{
    size_t success_count = 0, dimension_count = study->options.dimension_count;
    g_autofree uint32_t *ranking = study_rank_pool(study, &success_count);
    if (!study_needs_results(study) || success_count < MIN_GOOD_COUNT) {
        study_propose_initial_point(study, rng, point);
        return;
    }
    size_t good_count = (size_t)ceil(GOOD_FRACTION * (double)study->pool->count);
    ParzenEstimator parzen = {.study = study,
                              .ranking = ranking,
                              .good_count =
                                  MIN(success_count, CLAMP(good_count, MIN_GOOD_COUNT, MAX_GOOD_COUNT))};
    assign_weights(&parzen);
    for (size_t d = 0; d < dimension_count; d++) {
        parzen.good_inverse_widths[d] = 1 / compute_width(&parzen, d);
        parzen.bad_inverse_widths[d] = parzen.good_inverse_widths[d] / BAD_WIDTH_RATIO;
    }
    double candidate[MAX_DIMENSIONS], max_ratio = -1;
    for (int n = 0; n < CANDIDATE_COUNT; n++) {
        sample_candidate(&parzen, rng, candidate);
        bool is_duplicate = study_round_point(study, candidate);
        double ratio = is_duplicate ? 0 : compute_density_ratio(&parzen, candidate, max_ratio);
        if (ratio > max_ratio) {
            max_ratio = ratio;
            memcpy(point, candidate, dimension_count * sizeof *point);
        }
    }
}

/* Removes the oldest trial that is not a good one. */
static void trim_pool(Study *study)
{
    if (study->pool->count <= MAX_RETAINED_COUNT)
        return;
    size_t success_count = 0, oldest = SIZE_MAX;
    g_autofree uint32_t *ranking = study_rank_pool(study, &success_count);
    for (size_t rank = MAX_GOOD_COUNT; rank < study->pool->count; rank++)
        oldest = MIN(oldest, ranking[rank]);
    population_remove(study->pool, oldest);
}

const Sampler sampler_tpe = {
    .name = "tpe", .propose_point = propose_point, .trim_pool = trim_pool, .default_warm_up_count = 10};
