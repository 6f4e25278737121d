#include "tasks/data/filters.h"

#include "support/counting_sort.h"
#include "support/rng.h"

#include <math.h>
#include <string.h>

void filter_by_rating(Ratings *ratings, double min_rating, double max_rating)
{
    g_autofree bool *is_retained = g_new(bool, ratings->count + 1);
    for (size_t row = 0; row < ratings->count; row++)
        is_retained[row] = ratings->rating[row] >= min_rating && ratings->rating[row] <= max_rating;
    ratings_retain_rows(ratings, is_retained);
}

/* Marks a random `fraction` of `entities`, whose order must be independent of the file's row order. */
static bool *sample_ids(uint32_t *entities, size_t count, size_t bound, double fraction, uint64_t seed)
{
    Rng rng = rng_from_seed(seed, 0);
    rng_shuffle(&rng, entities, count);
    bool *is_sampled = g_new0(bool, bound + 1);
    for (size_t i = 0, sample_count = (size_t)llround(fraction * (double)count); i < sample_count; i++)
        is_sampled[entities[i]] = true;
    return is_sampled;
}

static bool *sample_groups(const Ratings *ratings, const uint32_t *group, const Ids *ids, double fraction,
                           uint64_t seed)
{
    g_autofree bool *is_present = g_new0(bool, ids_get_count(ids));
    for (size_t row = 0; row < ratings->count; row++)
        is_present[group[row]] = true;
    g_autofree uint32_t *entities = ids_sort_indexes(ids);
    size_t count = 0;
    for (uint32_t i = 0; i < ids_get_count(ids); i++)
        if (is_present[entities[i]])
            entities[count++] = entities[i];
    g_autofree bool *is_sampled = sample_ids(entities, count, ids_get_count(ids), fraction, seed);
    bool *is_retained = g_new(bool, ratings->count + 1);
    for (size_t row = 0; row < ratings->count; row++)
        is_retained[row] = is_sampled[group[row]];
    return is_retained;
}

void filter_by_sampling(Ratings *ratings, double fraction, SampleUnit unit, uint64_t seed)
{
    g_autofree uint32_t *rows = unit == SAMPLE_ROWS ? ratings_list_sorted_rows(ratings) : NULL;
    g_autofree bool *is_retained =
        unit == SAMPLE_ROWS    ? sample_ids(rows, ratings->count, ratings->count, fraction, seed)
        : unit == SAMPLE_USERS ? sample_groups(ratings, ratings->user, ratings->users, fraction, seed)
                               : sample_groups(ratings, ratings->item, ratings->items, fraction, seed);
    ratings_retain_rows(ratings, is_retained);
}

/* One partition (users or items) of the bipartite rating graph during k-core decomposition. */
typedef struct {
    const uint32_t *row_entities;
    uint32_t min_degree;
    Buckets rows;
    uint32_t *degree;
    uint32_t *removal_stack; /* entities below `min_degree` whose rows are not yet removed */
    size_t removal_count;
} CorePartition;

static CorePartition core_partition_new(const uint32_t *row_entities, size_t count, uint32_t entity_count,
                                        uint32_t min_degree)
{
    CorePartition partition = {row_entities,
                               min_degree,
                               counting_sort_build_buckets(row_entities, count, entity_count),
                               g_new0(uint32_t, entity_count),
                               g_new(uint32_t, entity_count),
                               0};
    for (uint32_t i = 0; i < entity_count; i++)
        if ((partition.degree[i] = (uint32_t)(partition.rows.start[i + 1] - partition.rows.start[i])) <
            min_degree)
            partition.removal_stack[partition.removal_count++] = i;
    return partition;
}

static void core_partition_clear(CorePartition *partition)
{
    buckets_clear(&partition->rows);
    g_free(partition->degree);
    g_free(partition->removal_stack);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CorePartition, core_partition_clear)

static void remove_pending_entities(CorePartition *partition, CorePartition *other, bool *is_retained)
{
    while (partition->removal_count > 0) {
        uint32_t entity = partition->removal_stack[--partition->removal_count];
        for (size_t i = partition->rows.start[entity]; i < partition->rows.start[entity + 1]; i++) {
            uint32_t row = partition->rows.indexes[i], neighbour = other->row_entities[row];
            if (is_retained[row] && other->degree[neighbour]-- == other->min_degree)
                other->removal_stack[other->removal_count++] = neighbour;
            is_retained[row] = false;
        }
    }
}

/* Visits each row once per partition, regardless of how many removals cascade. */
void filter_k_core(Ratings *ratings, uint32_t min_user_degree, uint32_t min_item_degree)
{
    g_auto(CorePartition) users =
        core_partition_new(ratings->user, ratings->count, ratings->user_count, min_user_degree);
    g_auto(CorePartition) items =
        core_partition_new(ratings->item, ratings->count, ratings->item_count, min_item_degree);
    g_autofree bool *is_retained = memset(g_new(bool, ratings->count + 1), true, ratings->count);
    while (users.removal_count > 0 || items.removal_count > 0) {
        remove_pending_entities(&users, &items, is_retained);
        remove_pending_entities(&items, &users, is_retained);
    }
    ratings_retain_rows(ratings, is_retained);
}
