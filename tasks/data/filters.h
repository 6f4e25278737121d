/* filters.h: row filters for ratings. Each preserves the row order, and is independent of it. */
#pragma once

#include "tasks/data/ratings.h"

void filter_by_rating(Ratings *ratings, double min_rating, double max_rating);

typedef enum { SAMPLE_ROWS, SAMPLE_USERS, SAMPLE_ITEMS } SampleUnit;
/* Retains `fraction` of the rows, or all rows of that fraction of the users or items. */
void filter_by_sampling(Ratings *ratings, double fraction, SampleUnit unit, uint64_t seed);

/* Retains the largest set of rows in which every user has at least `min_user_degree` rows and every item at
 * least `min_item_degree`. */
void filter_k_core(Ratings *ratings, uint32_t min_user_degree, uint32_t min_item_degree);
