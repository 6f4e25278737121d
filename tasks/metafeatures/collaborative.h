/* collaborative.h: RecMetrics' meta-features of a list of ratings. */
#pragma once

#include "tasks/metafeatures/profiles.h"

/* The ratings of a user, of an item, or of both for a pair. */
typedef struct {
    Profile profile;
    const ValueRun *item_runs; /* the item's, in a pair */
    size_t item_run_count;
    ProfileScale scale;
} FeatureInput;

FeatureInput feature_input_from_entity(const Profiles *profiles, uint32_t entity);
FeatureInput feature_input_from_pair(const Profiles *users, uint32_t user, const Profiles *items,
                                     uint32_t item);

typedef struct {
    const char *name;
    double (*compute)(const FeatureInput *input);
    bool needs_time, needs_neighbours;
} CollaborativeFeature;

/* Terminated by a zeroed element. */
extern const CollaborativeFeature collaborative_features[];
