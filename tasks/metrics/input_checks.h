/* input_checks.h: rejects inputs of `evaluate` that would produce a plausible but wrong value. */
#pragma once

#include "tasks/data/ratings.h"

bool check_no_shared_pairs(const Ratings *train, const Ratings *test, const char *train_path,
                           const char *test_path, GError **err);
/* Fails unless `predicted`, which has a value for each row of `test`, is on the scale of the ratings.
 * `train` may be NULL. */
bool check_rating_scale(const double *predicted, const Ratings *train, const Ratings *test, const char *path,
                        GError **err);
