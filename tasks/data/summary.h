/* summary.h: descriptive statistics of a ratings data set. */
#pragma once

#include "tasks/data/ratings_file.h"

/* Writes (statistic, value) rows to `path`. `ratings` must not be empty. */
bool summary_write(const Ratings *ratings, const RatingsCounts *counts, const char *path, GError **err);
