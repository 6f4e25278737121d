/* study.h: a sequence of trials, each proposed by a sampler from the results reported so far. The same calls
 * give the same trials on every machine, and no trial depends on how many will follow it. */
#pragma once

#include "support/rng.h"
#include "support/search/dimension.h"
#include "support/search/population.h"

enum { MAX_TRIALS = 100000 };

typedef struct Sampler Sampler;

typedef struct {
    const Sampler *sampler;
    const Dimension *dimensions; /* borrowed */
    size_t dimension_count, objective_count;
    uint64_t seed;
    size_t warm_up_count; /* tpe: the trials before it uses results. nsga2: likewise, and its population */
    size_t step_count;    /* grid: the values along each range; 0 for the default */
} StudyOptions;

typedef struct {
    StudyOptions options;
    size_t trial_count, reported_count;
    GArray *points;        /* a coordinate for each dimension of each trial */
    GHashTable *point_set; /* the same, as GBytes */
    Population *pool;      /* the reported trials that the sampler retains, oldest first */
} Study;

struct Sampler {
    const char *name;
    /* Optional: returns the number of points that it can propose. */
    double (*count_points)(const StudyOptions *options);
    /* `rng` belongs to this trial. */
    void (*propose_point)(const Study *study, Rng *rng, double *point);
    /* NULL if the sampler ignores results. Called after each report; leaves at most MAX_POOL_SIZE trials in
     * the pool. */
    void (*trim_pool)(Study *study);
    size_t default_warm_up_count;
};

enum { MAX_POOL_SIZE = 1024 };

#define SAMPLER(name) extern const Sampler name;
#include "support/search/samplers.def"
#undef SAMPLER

/* NULL, with an error that suggests a name, if there is none. */
const Sampler *sampler_find(const char *name, GError **err);

/* The number of distinct points that the sampler can propose, which may be infinity. */
double study_options_count_points(const StudyOptions *options);

Study *study_new(const StudyOptions *options);
void study_free(Study *study); /* accepts NULL */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Study, study_free)

/* Adds a trial, which repeats no earlier one while other points are easily found. Returns its point, which is
 * valid until the next trial is added. */
const double *study_propose_trial(Study *study);
/* Adds a trial that the caller chose. */
void study_add_trial(Study *study, const double *point);
/* Reports the earliest unreported trial. Greater values are better; if any is not finite, the trial failed.
 */
void study_report_trial(Study *study, const double *values);
/* Replaces all reports by `results`, which has the values of every trial; minus infinity for a failed one. */
void study_revise_results(Study *study, const Population *results);
/* True if the next proposal depends on the results reported before it. */
bool study_needs_results(const Study *study);

static inline const double *study_get_point(const Study *study, size_t trial)
{
    return &g_array_index(study->points, double, trial * study->options.dimension_count);
}

/* The rest is for samplers. */

/* Rounds `point` to values that the dimensions have. Returns true if an earlier trial is at that point. */
bool study_round_point(const Study *study, double *point);
/* Returns the indexes of the pool from best to worst; with several objectives, by front and then by crowding
 * distance. Failed trials come last, and `*success_count` is the number of the others. */
uint32_t *study_rank_pool(const Study *study, size_t *success_count);
/* Proposes the next point of a Latin hypercube of `warm_up_count` points, or after those a random one. */
void study_propose_initial_point(const Study *study, Rng *rng, double *point);
