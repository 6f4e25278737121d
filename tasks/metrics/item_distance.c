#include "tasks/metrics/item_distance.h"

#include "tasks/text/vectors.h"

#include <math.h>

static uint32_t count_features(const Sparse *vectors, uint32_t item)
{
    return item < vectors->row_count ? sparse_get_row_length(vectors, item) : 0;
}

static void compute_distances(const Sparse *vectors, Distance distance, uint32_t item, const uint32_t *others,
                              size_t count, double *distances)
{
    uint32_t item_feature_count = count_features(vectors, item);
    for (size_t i = 0; i < count; i++) {
        uint32_t other_feature_count = count_features(vectors, others[i]);
        double shared = item_feature_count && other_feature_count
                            ? vectors_compute_dot_product(vectors, item, vectors, others[i])
                            : NAN;
        double similarity = distance == DISTANCE_JACCARD
                                ? shared / (item_feature_count + other_feature_count - shared)
                                : shared;
        distances[i] = similarity > 1 ? 0 : 1 - similarity;
    }
}

static void compute_cosine_distances(const void *vectors, uint32_t item, const uint32_t *others, size_t count,
                                     double *distances)
{
    compute_distances(vectors, DISTANCE_COSINE, item, others, count, distances);
}

static void compute_jaccard_distances(const void *vectors, uint32_t item, const uint32_t *others,
                                      size_t count, double *distances)
{
    compute_distances(vectors, DISTANCE_JACCARD, item, others, count, distances);
}

void item_distance_configure_options(EvaluatorOptions *options, Sparse *vectors, Distance distance)
{
    if (distance == DISTANCE_COSINE)
        vectors_normalize_rows(vectors);
    for (size_t offset = 0; distance == DISTANCE_JACCARD && offset < vectors->start[vectors->row_count];
         offset++)
        vectors->value[offset] = 1;
    options->distances = distance == DISTANCE_COSINE ? compute_cosine_distances : compute_jaccard_distances;
    options->distances_data = vectors;
}
