#include "tasks/metafeatures/profiles.h"

#include "support/counting_sort.h"
#include "tasks/io/timestamp.h"
#include "tasks/numeric/simd.h"

#include <string.h>

typedef uint64_t BitVector __attribute__((vector_size(32), aligned(8)));
enum {
    BLOCK_VECTOR_COUNT = 2,
    BLOCK_WORD_COUNT = 4 * BLOCK_VECTOR_COUNT,
    BLOCK_ENTITY_COUNT = 64 * BLOCK_WORD_COUNT
};

typedef struct {
    BitVector bits[BLOCK_VECTOR_COUNT];
} Block;

/* `blocks` has, for each item, a bit set of the users in one block who rated it. Adds to each user's element
 * of `counts` the number of those users who share an item. Symmetric for items. */
SIMD_CLONED static void count_block_neighbours(const RatingGroups *groups, const Block *blocks,
                                               uint32_t *counts)
{
    for (uint32_t entity = 0; entity < groups->group_count; entity++) {
        BitVector low = {0}, high = {0};
        for (size_t i = groups->start[entity]; i < groups->start[entity + 1]; i++) {
            low |= blocks[groups->other[i]].bits[0];
            high |= blocks[groups->other[i]].bits[1];
        }
        for (int word = 0; word < 4; word++)
            counts[entity] += __builtin_popcountll(low[word]) + __builtin_popcountll(high[word]);
    }
}

/* Processes one block of entities at a time, so that the bit sets fit in cache and memory is linear in the
 * number of ids. */
static void count_neighbours(const RatingGroups *groups, uint32_t opposite_count, Profile *profiles)
{
#pragma omp parallel
    {
        Block *blocks = g_aligned_alloc(opposite_count, sizeof(Block), sizeof(Block));
        g_autofree uint32_t *counts = g_new0(uint32_t, groups->group_count);
#pragma omp for schedule(dynamic)
        for (uint32_t first = 0; first < groups->group_count; first += BLOCK_ENTITY_COUNT) {
            memset(blocks, 0, opposite_count * sizeof(Block));
            for (uint32_t bit = 0; bit < MIN(BLOCK_ENTITY_COUNT, groups->group_count - first); bit++)
                for (size_t i = groups->start[first + bit]; i < groups->start[first + bit + 1]; i++)
                    blocks[groups->other[i]].bits[bit / 256][bit / 64 % 4] |= 1ULL << bit % 64;
            count_block_neighbours(groups, blocks, counts);
        }
#pragma omp critical
        for (uint32_t entity = 0; entity < groups->group_count; entity++)
            profiles[entity].neighbour_count += counts[entity];
        g_aligned_free(blocks);
    }
    for (uint32_t entity = 0; entity < groups->group_count; entity++)
        profiles[entity].neighbour_count -=
            profiles[entity].neighbour_count > 0; /* excludes the entity itself */
}

/* Sums in order of rating value, so that rounding does not depend on the row order of the file. */
static ValueRun *add_ratings(const Ratings *train, const uint32_t *row_entities, uint32_t entity_count,
                             Profile *profiles)
{
    g_autofree uint32_t *rows = ratings_list_all_rows(train), *owners = g_new(uint32_t, train->count);
    ratings_sort_by_value(train, rows, train->count);
    g_autoptr(GArray) unsorted_runs = g_array_new(FALSE, FALSE, sizeof(ValueRun));
    g_autofree guint *last_run = g_new0(guint, entity_count);
    for (size_t i = 0; i < train->count; i++) {
        uint32_t entity = row_entities[rows[i]];
        double value = train->rating[rows[i]];
        if (!profiles[entity].run_count ||
            g_array_index(unsorted_runs, ValueRun, last_run[entity]).value != value) {
            owners[last_run[entity] = unsorted_runs->len] = entity;
            g_array_append_vals(unsorted_runs, &(ValueRun){value, 0}, 1);
            profiles[entity].run_count++;
        }
        g_array_index(unsorted_runs, ValueRun, last_run[entity]).count++;
    }
    g_auto(Buckets) by_entity = counting_sort_build_buckets(owners, unsorted_runs->len, entity_count);
    ValueRun *runs = g_new(ValueRun, unsorted_runs->len);
    for (guint i = 0; i < unsorted_runs->len; i++) {
        ValueRun run = runs[i] = g_array_index(unsorted_runs, ValueRun, by_entity.indexes[i]);
        uint32_t entity = owners[by_entity.indexes[i]];
        profiles[entity].runs = runs + by_entity.start[entity];
        profiles[entity].ratings =
            moments_merge(profiles[entity].ratings, (Moments){run.count, run.value, 0});
        profiles[entity].cube_sum += run.count * run.value * run.value * run.value;
    }
    return runs;
}

static void add_times(const Ratings *train, const uint32_t *row_entities, uint32_t entity_count,
                      Profile *profiles)
{
    g_autofree uint32_t *rows = ratings_list_all_rows(train);
    counting_sort_order_rows(rows, train->count, train->time);
    g_autofree double *last_day = g_new0(double, entity_count);
    for (size_t i = 0; i < train->count; i++) {
        uint32_t entity = row_entities[rows[i]];
        double time = (double)train->time[rows[i]], day = floor(time / SECONDS_PER_DAY);
        profiles[entity].day_count += profiles[entity].day_count == 0 || day != last_day[entity];
        last_day[entity] = day;
        /* Relative to the earliest time, to reduce cancellation error. */
        moments_add_value(&profiles[entity].times, time - (double)train->time[rows[0]]);
    }
}

static void compute_scale_and_means(Profiles *result, const Ids *ids)
{
    g_autofree uint32_t *sorted = ids_sort_indexes(ids);
    ProfileScale *scale = &result->scale;
    Moments all = {0};
    for (uint32_t i = 0; i < ids_get_count(ids); i++) {
        const Profile *profile = &result->profiles[sorted[i]];
        all = moments_merge(all, profile->ratings);
        scale->max_rating_count = MAX(scale->max_rating_count, profile->ratings.count);
        scale->max_neighbour_count = MAX(scale->max_neighbour_count, profile->neighbour_count);
        scale->max_day_count = MAX(scale->max_day_count, profile->day_count);
    }
    for (Profile *profile = result->profiles; profile < result->profiles + ids_get_count(ids); profile++)
        profile->mean = profile->ratings.count > 0 ? profile->ratings.mean : all.mean;
}

static Profiles build_profiles(const Ratings *train, bool is_by_user, bool needs_neighbours)
{
    const Ids *ids = is_by_user ? train->users : train->items;
    const uint32_t *row_entities = is_by_user ? train->user : train->item;
    uint32_t entity_count = is_by_user ? train->user_count : train->item_count;
    uint32_t opposite_count = is_by_user ? train->item_count : train->user_count;
    Profiles result = {g_new0(Profile, ids_get_count(ids)),
                       {.entity_count = entity_count, .opposite_count = opposite_count},
                       NULL};
    result.runs = add_ratings(train, row_entities, entity_count, result.profiles);
    if (train->time)
        add_times(train, row_entities, entity_count, result.profiles);
    if (needs_neighbours) {
        g_autoptr(RatingGroups) groups =
            is_by_user ? ratings_group_by_user(train) : ratings_group_by_item(train);
        count_neighbours(groups, opposite_count, result.profiles);
    }
    compute_scale_and_means(&result, ids);
    return result;
}

Profiles profiles_build_users(const Ratings *train, bool needs_neighbours)
{
    return build_profiles(train, true, needs_neighbours);
}

Profiles profiles_build_items(const Ratings *train, bool needs_neighbours)
{
    return build_profiles(train, false, needs_neighbours);
}

void profiles_clear(Profiles *profiles)
{
    g_free(profiles->profiles);
    g_free(profiles->runs);
}
