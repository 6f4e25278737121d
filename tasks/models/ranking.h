/* ranking.h: each user's best unseen items. */
#pragma once

#include "tasks/models/model.h"
#include "tasks/models/user_lists.h"

/* Ranks items for the users marked in `is_selected`, which has a flag for every user index, or for all
 * training users if it is NULL. Scores are not clipped, and are compared in single precision, so that ties
 * are broken by `seed` and not by rounding error. Cold users get the most popular items. */
UserLists *ranking_build_top_n(const FittedModel *fitted, const bool *is_selected, uint32_t top_n,
                               uint64_t seed, GError **err);

/* A cold user gets no list by default: a fallback list would credit the model with another model's hits. */
#define PARAM_COLD \
    { \
        .name = "cold", .type = PARAM_CHOICE, .choices = CHOICES("skip", "popular"), \
        .default_value = "skip", \
        .help = "the list of a user who is not in the training data: none, or the most popular items" \
    }

static inline bool ranking_has_popular_fallback(const Settings *settings)
{
    return g_str_equal(settings_get_string(settings, "cold"), "popular");
}
