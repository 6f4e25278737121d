/* results_file.h: reads a file of recommendation lists or scores into arrays for the evaluator. */
#pragma once

#include "tasks/data/recommendation_file.h"
#include "tasks/metrics/evaluator.h"

typedef struct Results Results;

/* Uses the Ids of `test`. Fails if the file shares no user or no item with the ratings. `train` may be NULL.
 * `train` and `test` must outlive the results. */
Results *results_read(const char *path, RecommendationKind kind, const RecommendationFormat *format,
                      const Ratings *train, const Ratings *test, GError **err);
void results_free(Results *results);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Results, results_free)

/* The score of each row of `test`. A row that has none is an error. */
double *results_get_predictions(const Results *results, GError **err);

/* Returns each test user's list, sorted by rank, then by score, with ties broken by `seed`. */
Rankings results_build_rankings(const Results *results, bool only_held_out, uint64_t seed);
/* The largest cut-off that the file supports: the length of its longest list, or UINT32_MAX if no list could
 * be longer because each has all of its user's candidates. */
uint32_t results_get_max_cutoff(const Results *results, bool only_held_out);
void rankings_clear(Rankings *lists);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Rankings, rankings_clear)
