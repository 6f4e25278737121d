#include "tasks/numeric/top_k.h"

#include <math.h>
#include <string.h>

static inline bool is_worse(ScoredId a, ScoredId b)
{
    return (a.score < b.score) | ((a.score == b.score) & (a.id > b.id));
}

static void sift_up(ScoredId *heap, uint32_t position, ScoredId entry)
{
    for (; position > 0 && is_worse(entry, heap[(position - 1) / 2]); position = (position - 1) / 2)
        heap[position] = heap[(position - 1) / 2];
    heap[position] = entry;
}

/* Sifts the hole down to a leaf and then `entry` up, which avoids an unpredictable branch. */
static void replace_root(ScoredId *heap, uint32_t count, ScoredId entry)
{
    uint32_t position = 0;
    for (uint32_t child = 1; child < count; child = 2 * position + 1) {
        if (child + 1 < count)
            child += is_worse(heap[child + 1], heap[child]);
        heap[position] = heap[child];
        position = child;
    }
    sift_up(heap, position, entry);
}

void top_k_insert(TopK *top_k, ScoredId entry)
{
    if (top_k->count < top_k->capacity)
        sift_up(top_k->entries, top_k->count++, entry);
    else if (is_worse(top_k->entries[0], entry))
        replace_root(top_k->entries, top_k->count, entry);
}

void top_k_sort(TopK *top_k)
{
    for (uint32_t remaining_count = top_k->count; remaining_count > 1; remaining_count--) {
        ScoredId worst = top_k->entries[0];
        replace_root(top_k->entries, remaining_count - 1, top_k->entries[remaining_count - 1]);
        top_k->entries[remaining_count - 1] = worst;
    }
}

/* Quickselect without unpredictable branches. */
TopKThreshold top_k_find_threshold(double *scores, double *buffer, uint32_t count, uint32_t k)
{
    for (;;) {
        double pivot = scores[count / 2];
        uint32_t greater_count = 0, less_count = 0;
        for (uint32_t n = 0; n < count; n++) {
            double score = buffer[less_count] = scores[greater_count] = scores[n];
            greater_count += score > pivot;
            less_count += score < pivot;
        }
        if (k <= greater_count) {
            count = greater_count;
        } else if (k <= count - less_count) {
            return (TopKThreshold){pivot, k - greater_count};
        } else {
            k -= count - less_count;
            count = less_count;
            memcpy(scores, buffer, count * sizeof *scores);
        }
    }
}

/* A sample first gives a bound that about 2 * `k` scores reach. */
double top_k_find_min_score(const double *scores, uint32_t count, uint32_t k, double *buffer)
{
    enum { SAMPLE_STEP = 16 };
    if (count <= k)
        return -INFINITY;
    uint32_t sample_count = count / SAMPLE_STEP, sample_k = k / (SAMPLE_STEP / 2) + 3, selected_count = 0;
    if (sample_count > sample_k) {
        for (size_t n = 0; n < sample_count; n++)
            buffer[n] = scores[n * SAMPLE_STEP];
        double bound = top_k_find_threshold(buffer, buffer + count, sample_count, sample_k).min_score;
        for (uint32_t n = 0; n < count; n++) {
            buffer[selected_count] = scores[n];
            selected_count += scores[n] >= bound;
        }
    }
    if (selected_count < k) {
        memcpy(buffer, scores, count * sizeof *scores);
        selected_count = count;
    }
    return top_k_find_threshold(buffer, buffer + count, selected_count, k).min_score;
}

void top_k_add_candidates(TopK *top_k, const double *scores, const uint32_t *ids, uint32_t count,
                          double *buffer)
{
    double min_score = top_k_find_min_score(scores, count, top_k->capacity, buffer);
    for (uint32_t n = 0; n < count; n++)
        if (scores[n] >= min_score)
            top_k_insert(top_k, (ScoredId){scores[n], ids[n]});
}
