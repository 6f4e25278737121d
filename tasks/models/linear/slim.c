/* SLIM (Ning and Karypis, 2011): for each item, the non-negative weights w of the other items that minimise
 * |x - X w|^2 / 2 + l2 |w|^2 / 2 + l1 sum(w), by coordinate descent on X'X (Friedman et al., 2010).
 * The descent runs on a small working set of items, whose submatrix fits in the cache. The set grows by the
 * items that most violate the optimality conditions, until none does. */
#include "tasks/models/linear/item_gram.h"
#include "tasks/models/neighbours/product.h"

#include <math.h>
#include <string.h>

enum { MIN_ADDITION_COUNT = 48, PROVISIONAL_TOLERANCE_FACTOR = 8 };

typedef struct {
    ItemGram gram;
    float l1, l2, tolerance;
    int64_t epochs;
} Slim;

/* The items whose weights may be positive. Each array has an element for each of them. */
typedef struct {
    uint32_t count;
    uint32_t *items, *gram_indexes;
    float *weights, *inverse_curvatures;
    float *applied_weights;        /* the weights that `correlations` reflects */
    SimdVector *negative_gradient; /* X'(x - X w) - l2 w - l1 */
    SimdVector *gram;              /* the submatrix of X'X + l2 I */
    size_t stride;                 /* of `gram`, in vectors */
} WorkingSet;

typedef struct {
    WorkingSet set;
    SimdVector *correlations; /* X'(x - X w), for all items; minus infinity for those that cannot be added */
    uint32_t *changed_items;
    float *changes;
    uint32_t *violators;
    double *violations; /* followed by the buffer of top_k_find_min_score() */
} Workspace;

static void *workspace_new(const void *context)
{
    const ItemGram *gram = &((const Slim *)context)->gram;
    Workspace *buffers = g_new(Workspace, 1);
    *buffers = (Workspace){.set = {.items = g_new(uint32_t, gram->size),
                                   .gram_indexes = g_new(uint32_t, gram->size),
                                   .weights = g_new(float, gram->size),
                                   .applied_weights = g_new(float, gram->size),
                                   .inverse_curvatures = g_new(float, gram->size),
                                   .negative_gradient = simd_array_new(gram->width)},
                           .correlations = simd_array_new(gram->width),
                           .changed_items = g_new(uint32_t, gram->size),
                           .changes = g_new(float, gram->size),
                           .violators = g_new(uint32_t, gram->size),
                           .violations = g_new(double, 3 * (size_t)gram->size)};
    return buffers;
}

static void workspace_free(void *workspace)
{
    Workspace *buffers = workspace;
    g_free(buffers->set.items);
    g_free(buffers->set.weights);
    g_free(buffers->set.inverse_curvatures);
    g_aligned_free(buffers->set.negative_gradient);
    g_aligned_free(buffers->set.gram);
    g_aligned_free(buffers->correlations);
    g_free(buffers->set.gram_indexes);
    g_free(buffers->changed_items);
    g_free(buffers->changes);
    g_free(buffers->violators);
    g_free(buffers->violations);
    g_free(buffers->set.applied_weights);
    g_free(buffers);
}

static void reserve_working_set(WorkingSet *set, uint32_t count)
{
    if (simd_count_vectors(count) <= set->stride)
        return;
    size_t stride = simd_count_vectors(count + count / 4) | 1; /* an even stride causes cache conflicts */
    SimdVector *gram = simd_array_new(stride * stride * SIMD_LANE_COUNT);
    for (size_t row = 0; row < set->count; row++)
        memcpy(gram + row * stride, set->gram + row * set->stride, set->count * sizeof(float));
    g_aligned_free(set->gram);
    set->gram = gram;
    set->stride = stride;
}

/* Fills the rows and columns of the submatrix from `old_count`. */
SIMD_CLONED static void extend_submatrix(const Slim *slim, WorkingSet *set, uint32_t old_count)
{
    for (size_t row = old_count - old_count % SIMD_LANE_COUNT; row < set->count; row++) {
        float *values = (float *)(set->gram + row * set->stride);
        item_gram_gather_row(&slim->gram, set->items[row], set->items[MIN(row + 2, set->count - 1)],
                             set->gram_indexes,
                             MIN(set->count, simd_count_vectors(row + 1) * SIMD_LANE_COUNT), values);
        values[row] += slim->l2;
    }
    size_t block_stride = SIMD_LANE_COUNT * set->stride;
    for (size_t row = old_count / SIMD_LANE_COUNT; row < simd_count_vectors(set->count); row++)
        for (size_t column = 0; column < row; column++)
            simd_transpose_block(set->gram + column * block_stride + row,
                                 set->gram + row * block_stride + column, set->stride);
}

/* Adds the worst of the `count` violators. Returns the number added. */
static uint32_t extend_working_set(const Slim *slim, Workspace *buffers, uint32_t count)
{
    WorkingSet *set = &buffers->set;
    uint32_t old_count = set->count, max_addition_count = MAX(MIN_ADDITION_COUNT, old_count);
    double min_violation =
        top_k_find_min_score(buffers->violations, count, max_addition_count, buffers->violations + count);
    reserve_working_set(set, old_count + MIN(count, max_addition_count));
    for (uint32_t n = 0; n < count && set->count < old_count + max_addition_count; n++) {
        if (buffers->violations[n] < min_violation)
            continue;
        uint32_t item = set->items[set->count] = buffers->violators[n];
        set->gram_indexes[set->count] = item_gram_get_index(&slim->gram, item);
        set->weights[set->count] = set->applied_weights[set->count] = 0;
        set->inverse_curvatures[set->count] = 1 / (slim->gram.diagonal[item] + slim->l2);
        ((float *)set->negative_gradient)[set->count++] = ((float *)buffers->correlations)[item] - slim->l1;
        ((float *)buffers->correlations)[item] = -INFINITY;
    }
    extend_submatrix(slim, set, old_count);
    return set->count - old_count;
}

/* Descends until no weight changes by more than `tolerance` times the largest weight, which it returns. */
SIMD_CLONED static float solve_working_set(WorkingSet *set, float tolerance, int64_t max_pass_count)
{
    size_t width = simd_count_vectors(set->count), stride = set->stride;
    const SimdVector *gram = set->gram;
    SimdVector *gradient_vectors = set->negative_gradient;
    const float *negative_gradient = (const float *)set->negative_gradient;
    float max_weight = 0;
    for (uint32_t n = 0; n < set->count; n++)
        max_weight = MAX(max_weight, set->weights[n]);
    for (bool has_changed = true; has_changed && max_pass_count > 0; max_pass_count--) {
        float min_change = tolerance * max_weight;
        has_changed = false;
        max_weight = 0;
        for (uint32_t n = 0; n < set->count; n++) {
            float step = negative_gradient[n] * set->inverse_curvatures[n],
                  change = MAX(step, -set->weights[n]);
            if (fabsf(change) > min_change) {
                const SimdVector *row = gram + n * stride;
#pragma GCC unroll 4
                for (size_t k = 0; k < width; k++)
                    gradient_vectors[k] -= change * row[k];
                set->weights[n] += change;
                has_changed = true;
            }
            max_weight = MAX(max_weight, set->weights[n]);
        }
    }
    return max_weight;
}

/* Lists the items outside the working set whose weight would rise by more than `min_change`. */
SIMD_CLONED static uint32_t list_violators(const Slim *slim, Workspace *buffers, float min_change)
{
    const WorkingSet *set = &buffers->set;
    size_t change_count = 0;
    for (uint32_t n = 0; n < set->count; n++) {
        buffers->changed_items[change_count] = set->items[n];
        buffers->changes[change_count] = set->applied_weights[n] - set->weights[n];
        change_count += set->weights[n] != set->applied_weights[n];
        set->applied_weights[n] = set->weights[n];
    }
    item_gram_add_rows(&slim->gram, buffers->changed_items, buffers->changes, change_count,
                       buffers->correlations);
    const float *correlations = (const float *)buffers->correlations;
    uint32_t count = 0, *violators = buffers->violators;
    for (uint32_t item = 0, size = slim->gram.size; item < size; item++) {
        violators[count] = item;
        count += correlations[item] - slim->l1 > min_change * (slim->gram.diagonal[item] + slim->l2);
    }
    for (uint32_t n = 0; n < count; n++)
        buffers->violations[n] =
            (correlations[violators[n]] - slim->l1) / sqrtf(slim->gram.diagonal[violators[n]] + slim->l2);
    return count;
}

static void collect_weights(const void *context, void *workspace, uint32_t target, TopK *top_k)
{
    const Slim *slim = context;
    Workspace *buffers = workspace;
    WorkingSet *set = &buffers->set;
    set->count = 0;
    simd_clear(buffers->correlations, slim->gram.width);
    item_gram_add_rows(&slim->gram, &target, &(float){1}, 1, buffers->correlations);
    ((float *)buffers->correlations)[target] = -INFINITY;
    /* While violators remain outside, the solution is provisional and needs less precision. */
    bool is_precise = true;
    for (float max_weight = 0;;) {
        uint32_t count = list_violators(slim, buffers, slim->tolerance * max_weight);
        if (count == 0 && is_precise)
            break;
        is_precise = extend_working_set(slim, buffers, count) == count;
        max_weight = solve_working_set(set, slim->tolerance * (is_precise ? 1 : PROVISIONAL_TOLERANCE_FACTOR),
                                       slim->epochs);
    }
    for (uint32_t n = 0; n < set->count; n++)
        if (set->weights[n] > 0)
            top_k_add_candidate(top_k, set->weights[n], set->items[n]);
}

static FittedModel *fit_model(const TrainingSet *training, const Settings *settings, GError **err)
{
    if (!gram_check_memory(training->item_count, "items", "slim", sizeof(float), err))
        return NULL;
    g_auto(ItemGram) gram = item_gram_new(training);
    Slim slim = {.gram = gram,
                 .l1 = (float)settings_get_double(settings, "l1"),
                 .l2 = (float)settings_get_double(settings, "l2"),
                 .tolerance = (float)settings_get_double(settings, "tolerance"),
                 .epochs = settings_get_int(settings, "epochs")};
    SparseBuilder builder = {.row_count = training->item_count,
                             .column_count = training->item_count,
                             .max_row_length = (uint32_t)settings_get_int(settings, "neighbours"),
                             .context = &slim,
                             .workspace_new = workspace_new,
                             .workspace_free = workspace_free,
                             .collect_row = collect_weights};
    return product_new_from_item_weights(training, sparse_build_top_k(&builder));
}

static const ParamSpec params[] = {
    PARAM_AMOUNT("l1", "1", "penalty on the sum of the weights"),
    PARAM_AMOUNT("l2", "300", "penalty on squared weights"),
    PARAM_COUNT("neighbours", "500", 1e9, "maximum number of weights per item"),
    PARAM_COUNT("epochs", "100", 1e6,
                "maximum number of passes over an item's weights, each time more items are added"),
    PARAM_AMOUNT("tolerance", "0.001", "updates below this fraction of the largest weight are skipped"),
    {0},
};

const Model model_slim = {
    .variant = {.name = "slim", .help = "sparse, non-negative item-to-item weights", .params = params},
    .space = "l1=0.1..30:log,l2=10..5000:log",
    .fit = fit_model,
    .load = product_load,
};
