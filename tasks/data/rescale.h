/* rescale.h: normalisation and discretisation of rating values. */
#pragma once

#include "tasks/core/settings.h"
#include "tasks/data/ratings.h"

/* The variants of the setting `normalize`; ends in NULL. */
extern const Variant *const normalizations[];
bool rescale_normalize_ratings(Ratings *ratings, const Variant *normalization, bool has_counts, GError **err);

/* Replaces each rating with its 1-based bin index. Equal ratings are always in the same bin. */
void rescale_discretize_by_width(Ratings *ratings, uint32_t bin_count);
void rescale_discretize_by_frequency(Ratings *ratings, uint32_t bin_count);
