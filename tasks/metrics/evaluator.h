/* evaluator.h: evaluates in-memory lists or predicted ratings against held-out ratings.
 *
 *     MetricSpec spec;
 *     metric_spec_parse("ndcg@10", &spec, err);
 *     g_autoptr(Evaluator) evaluator = evaluator_new(train, validation, &(EvaluatorOptions){0});
 *     double ndcg = evaluator_evaluate_lists(evaluator, &spec, &lists, NULL);
 */
#pragma once

#include "tasks/data/relevance.h"
#include "tasks/metrics/metric_spec.h"

/* The list of user u is item[start[u]] to item[start[u + 1] - 1], in rank order and without duplicates. Users
 * with an index of at least `user_count` have no list. */
struct Rankings {
    uint32_t user_count;
    size_t *start;
    uint32_t *item;
};

typedef enum { GAIN_RATING, GAIN_BINARY, GAIN_EXPONENTIAL } Gain;
typedef enum { DISCOUNT_LOG, DISCOUNT_RECIPROCAL, DISCOUNT_EXPONENTIAL } Discount;

/* Groups of users or items. An entity whose index is at least `size`, or whose group is ID_NONE, is in no
 * group. */
typedef struct {
    uint32_t size, group_count;
    uint32_t *group;
} Partition;

/* Fills `distances` with those from `item` to each of `others`: NaN where either has no features. */
typedef void ItemDistances(const void *data, uint32_t item, const uint32_t *others, size_t count,
                           double *distances);

/* Zero selects the default of each field. The referenced data must outlive the evaluator. */
typedef struct {
    bool has_threshold; /* without one, every held-out item is relevant */
    double threshold;
    Gain gain;
    bool gain_ignores_threshold;                /* an item below the threshold still gains its rating */
    bool lists_all_candidates;                  /* otherwise the candidates are the unseen items of `train` */
    Discount discount;                          /* of the -rank metrics */
    double discount_base;                       /* the base of the exponential discount */
    uint32_t min_hits;                          /* of k-call */
    double head_fraction;                       /* fraction of items that are popular, and of users active */
    const Partition *user_groups, *item_groups; /* default: head and tail */
    ItemDistances *distances;                   /* for metrics that have `needs_distance` */
    const void *distances_data;
} EvaluatorOptions;

/* The settings `threshold`, `gain` and `threshold_gain`. */
extern const ParamSpec relevance_params[];
/* Sets the threshold and gain from those settings and INPUT_RELEVANCE. Fails if no row of `held_out`, read
 * from `path`, is relevant. */
bool evaluator_options_set_relevance(EvaluatorOptions *options, const Task *task, const Ratings *held_out,
                                     const char *path, GError **err);

/* `train` may be NULL unless a metric has `needs_train`. `train` and `test` share their Ids and must outlive
 * the evaluator. */
Evaluator *evaluator_new(const Ratings *train, const Ratings *test, const EvaluatorOptions *options);
void evaluator_free(Evaluator *evaluator);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Evaluator, evaluator_free)

/* The users that have held-out ratings, in the order of their ids, which is the order of `per_user`. */
const uint32_t *evaluator_get_users(const Evaluator *evaluator, uint32_t *count);

/* Returns the mean over those users; a user without a list scores 0. `per_user` may be NULL, and is not
 * modified for an aggregate metric. */
double evaluator_evaluate_lists(const Evaluator *evaluator, const MetricSpec *spec, const Rankings *lists,
                                double *per_user);
/* The value over all rows. `predicted` has a rating for each row of `test`; `per_user` may be NULL. */
double evaluator_evaluate_predictions(const Evaluator *evaluator, const MetricSpec *spec,
                                      const double *predicted, double *per_user);
