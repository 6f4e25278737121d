/* sampled_negatives.h: evaluation on each user's held-out items and a sample of the unrated ones. */
#pragma once

#include "tasks/metrics/evaluator.h"

#define PARAM_NEGATIVES(default_value_, help_) \
    { \
        .name = "negatives", .type = PARAM_INT, .default_value = default_value_, .is_optional = true, \
        .min = 1, .max = 1e9, .help = help_ \
    }

/* Returns each test user's held-out items, and `count` items of `train` that the user has in neither, or all
 * of those if they are fewer. They are in id order, and depend only on the sets of pairs and on `seed`. */
Rankings sampled_negatives_list_candidates(const Ratings *train, const Ratings *test, uint32_t count,
                                           uint64_t seed);

/* Removes the other items from `lists`, which were read from `path`. Fails if a list that is not empty lacks
 * a candidate that `train` has. */
bool sampled_negatives_filter_lists(Rankings *lists, const Rankings *candidates, const Ratings *train,
                                    const char *path, GError **err);

/* Returns N if `lists` look like another program's sample: many users, each with all held-out items and N
 * others. Otherwise returns 0. `train` may be NULL. */
uint32_t sampled_negatives_infer_count(const Rankings *lists, const Ratings *train, const Ratings *test);
