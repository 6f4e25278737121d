/* profiles.h: per-user and per-item rating statistics for the collaborative meta-features. */
#pragma once

#include "tasks/data/moments.h"
#include "tasks/data/ratings.h"

/* Run-length encoding of sorted ratings: on a discrete scale, any list needs only a few runs. */
typedef struct {
    double value, count;
} ValueRun;

typedef struct {
    Moments ratings, times;
    double cube_sum;        /* the sum of the cubed ratings */
    double mean;            /* of all training ratings, if this list is empty */
    double neighbour_count; /* entities that share an item or a rater */
    double day_count;       /* distinct calendar days, in UTC */
    const ValueRun *runs;   /* ascending */
    size_t run_count;
} Profile;

/* The totals and maxima that normalise a profile. */
typedef struct {
    double entity_count, opposite_count; /* users and items, or items and users */
    double max_rating_count, max_neighbour_count, max_day_count;
} ProfileScale;

typedef struct {
    Profile *profiles;
    ProfileScale scale;
    ValueRun *runs;
} Profiles;

/* Each returns a profile for every index in the Ids; that of a cold entity is empty. Counting neighbours
 * dominates the run time, so `neighbour_count` is 0 unless `needs_neighbours` is true. */
Profiles profiles_build_users(const Ratings *train, bool needs_neighbours);
Profiles profiles_build_items(const Ratings *train, bool needs_neighbours);
void profiles_clear(Profiles *profiles);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Profiles, profiles_clear)
