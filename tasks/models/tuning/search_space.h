/* search_space.h: the settings that `tune` may try. A point of the space has a coordinate in [0, 1] for each.
 */
#pragma once

#include "support/search/dimension.h"
#include "tasks/core/settings.h"

typedef struct {
    size_t count;
    Dimension *dimensions;
    bool for_lists; /* the metric measures lists */
} SearchSpace;

/* Parses the setting `space` or, if it is unset, the model's default space without the overridden settings.
 */
SearchSpace *search_space_new(const Settings *settings, GError **err);
void search_space_free(SearchSpace *space);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SearchSpace, search_space_free)

/* Sets `point` to the point of `space` that is nearest to `settings`. */
void search_space_find_point(const SearchSpace *space, const Settings *settings, double *point);
/* The model's settings at a point, or with a NULL `point` the `fixed` ones. Real numbers are rounded to six
 * digits. */
Settings *search_space_build_settings(const SearchSpace *space, const Settings *fixed, const double *point,
                                      GError **err);
