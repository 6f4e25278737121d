/* metric_spec.h: parses metric names such as "rmse", "ndcg@10" or "epc-rank-rel@5". */
#pragma once

#include "support/error.h"

#include <stdint.h>

typedef struct Evaluator Evaluator;
typedef struct GroupRateMetric GroupRateMetric;
typedef struct MetricSpec MetricSpec;
typedef struct Rankings Rankings;
typedef struct UserList UserList;

typedef enum { DIRECTION_MAXIMIZE, DIRECTION_MINIMIZE, DIRECTION_UNKNOWN } MetricDirection;

/* How a per-user value follows from those of one-item lists. A search uses this to compute those values once.
 */
typedef enum {
    COMPOSITION_NONE, /* the metric may then use only as many scratch values as the list has items */
    COMPOSITION_SUM,
    COMPOSITION_DISCOUNTED_SUM, /* with the discount of DCG */
    COMPOSITION_MEAN,           /* weighted by compute_position_weight() */
    COMPOSITION_PAIRWISE,       /* that mean of each item's mean distance to the others */
} Composition;

/* The cut-off of a metric of whole lists, and the greatest one. */
enum { MAX_CUTOFF = 100000000 };
/* Precedes the sample size in the name of a metric of sampled negatives, as in ndcg@10-sampled100. */
#define SAMPLED_SUFFIX "-sampled"

/* A row of metrics.def. It has `compute_per_user`, `compute_aggregate`, or `loss` with `finish`. */
typedef struct {
    const char *name;
    MetricDirection direction;
    bool needs_train, needs_distance;
    bool supports_weighting; /* accepts the suffixes -rank, -rel and -rank-rel */
    bool has_optional_cutoff;
    Composition composition;
    const GroupRateMetric *group_rate; /* for a disparity between groups */
    /* Called only for a list that is not empty. NaN excludes the user from the mean. */
    double (*compute_per_user)(const Evaluator *evaluator, const MetricSpec *spec, const UserList *list);
    double (*compute_aggregate)(const Evaluator *evaluator, const MetricSpec *spec, const Rankings *lists);
    /* The loss of one prediction, and an optional transformation of the mean loss. */
    double (*loss)(double error);
    double (*finish)(double mean_loss);
} Metric;

struct MetricSpec {
    const Metric *metric;
    uint32_t k; /* the cut-off; 0 for a metric of predicted ratings */
    bool is_rank_weighted, is_relevance_weighted;
};

bool metric_spec_parse(const char *name, MetricSpec *spec, GError **err);
/* For the `check` of a ParamSpec. */
bool metric_spec_check_name(const char *name, GError **err);

/* True for a metric of predicted ratings, false for one of lists. */
static inline bool metric_spec_needs_predictions(const MetricSpec *spec)
{
    return spec->metric->loss != NULL;
}

static inline bool metric_spec_is_per_user(const MetricSpec *spec)
{
    return spec->metric->compute_aggregate == NULL;
}

/* True if `name` denotes an aggregate metric over all lists, such as coverage@10. */
bool metric_spec_is_aggregate_name(const char *name);
/* Returns the direction of the metric `name`, whose cut-off is optional. */
MetricDirection metric_spec_find_direction(const char *name);
