/* feature_selection.h: resolves the setting `features` to a list of meta-features. */
#pragma once

#include "tasks/metafeatures/collaborative.h"
#include "tasks/metafeatures/content.h"

/* Both arrays are in the order of the setting, without duplicates. */
typedef struct {
    GPtrArray *collaborative, *content;
} FeatureSelection;

FeatureSelection feature_selection_new(void);
void feature_selection_clear(FeatureSelection *selection);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(FeatureSelection, feature_selection_clear)

/* Adds the feature or group `name`, which is case-insensitive. The groups `all` and `collaborative` omit
 * features whose inputs are missing; any other request for such a feature is an error. */
bool feature_selection_add(FeatureSelection *selection, const char *name, bool has_time, bool has_items,
                           GError **err);
