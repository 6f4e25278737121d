#include "tasks/hybrid/fitness.h"

#include "tasks/hybrid/objective_sums.h"
#include "tasks/numeric/top_k.h"

#include <math.h>
#include <string.h>

/* NDCG and EPC, in the order of Objective.kind. */
typedef double Double2 __attribute__((vector_size(2 * sizeof(double))));

enum { MAX_STORED_ITEMS = 4 << 20 };

struct Fitness {
    const FeatureTable *table;
    FitnessOptions options;
    Ranker *ranker;
    const PrunedRows *pruned_rows;
    size_t batch_size; /* weightings in one pass */
    Double2 *gain;     /* of each retained row, divided by its user's normaliser */
    Double2 *discount; /* of each rank */
    Double2 *sums;     /* for each partition and weighting */

    /* Only for OBJECTIVE_GENERIC. */
    Ratings held_out;
    Evaluator *evaluator;
    ObjectiveSums *objective_sums[MAX_OBJECTIVES];
    /* Only if an objective has no sums: the items of each weighting of a pass, concatenated. */
    Rankings lists;
};

bool objective_parse(const char *name, Objective *objective, GError **err)
{
    if (strchr(name, '@'))
        return fail(err, "write the objective '%s' without a cut-off, which is the setting 'top_n'", name);
    const char *metric = g_ascii_strcasecmp(name, "epc") == 0 ? "epc-recsysexp" : name;
    g_autofree char *cut_off = g_strdup_printf("%s@1", metric);
    if (metric_spec_parse(metric, &objective->metric_spec, NULL) &&
        metric_spec_needs_predictions(&objective->metric_spec))
        return fail(err, "'%s' measures predicted ratings, and an objective must measure lists", name);
    if (!metric_spec_parse(cut_off, &objective->metric_spec, err))
        return false;
    metric = objective->metric_spec.metric->name;
    objective->kind = g_str_equal(metric, "ndcg")            ? OBJECTIVE_NDCG
                      : g_str_equal(metric, "epc-recsysexp") ? OBJECTIVE_EPC
                                                             : OBJECTIVE_GENERIC;
    return true;
}

static float get_gain(const Fitness *fitness, size_t row)
{
    float rating = fitness->table->rating[row];
    return fitness->options.threshold_gain && !rating_is_relevant(rating, fitness->options.threshold)
               ? 0
               : rating;
}

static void set_user_gains(Fitness *fitness, uint32_t group, ScoredId *entries)
{
    const FeatureTable *table = fitness->table;
    size_t first = table->start[group], end = table->start[group + 1];
    TopK ideal = {entries, 0, fitness->options.top_n};
    for (size_t row = first; row < end; row++)
        top_k_add_candidate(&ideal, get_gain(fitness, row), (uint32_t)(row - first));
    top_k_sort(&ideal);
    double ideal_gain = 0, discounts = 0;
    for (uint32_t rank = 0; rank < ideal.count; rank++) {
        ideal_gain += ideal.entries[rank].score * fitness->discount[rank][OBJECTIVE_NDCG];
        discounts += rank < table->ranked_count[group] ? fitness->discount[rank][OBJECTIVE_EPC] : 0;
    }
    for (size_t position = fitness->pruned_rows->start[group];
         position < fitness->pruned_rows->start[group + 1]; position++) {
        size_t row = fitness->pruned_rows->rows[position];
        bool is_relevant = rating_is_relevant(table->rating[row], fitness->options.threshold);
        fitness->gain[position] = (Double2){ideal_gain > 0 ? get_gain(fitness, row) / ideal_gain : 0,
                                            is_relevant ? table->novelty[row] / discounts : 0};
    }
}

static void set_gains(Fitness *fitness)
{
    const FeatureTable *table = fitness->table;
    size_t rank_count = 0;
    for (uint32_t group = 0; group < table->group_count; group++)
        rank_count =
            MAX(rank_count, MIN(fitness->options.top_n, table->start[group + 1] - table->start[group]));
    fitness->discount = g_new0(Double2, rank_count + 1);
    for (size_t rank = 0; rank < rank_count; rank++)
        fitness->discount[rank] = (Double2){1 / log2((double)rank + 2), 1 / ((double)rank + 1)};
    fitness->gain = g_new(Double2, fitness->pruned_rows->start[table->group_count] + 1);
    g_autofree ScoredId *entries = g_new0(ScoredId, rank_count);
    for (uint32_t group = 0; group < table->group_count; group++)
        set_user_gains(fitness, group, entries);
}

static void prepare_evaluator(Fitness *fitness)
{
    const FeatureTable *table = fitness->table;
    Ratings *held_out = &fitness->held_out;
    *held_out = (Ratings){table->row_count,
                          g_new(uint32_t, table->row_count),
                          table->item,
                          g_new(double, table->row_count),
                          .user_count = ids_get_count(table->users),
                          .item_count = ids_get_count(table->items),
                          .users = table->users,
                          .items = table->items};
    for (uint32_t group = 0; group < table->group_count; group++) {
        for (size_t row = table->start[group]; row < table->start[group + 1]; row++) {
            held_out->user[row] = table->user[group];
            held_out->rating[row] = table->rating[row];
        }
    }
    EvaluatorOptions evaluator_options = fitness->options.evaluator_options;
    evaluator_options.has_threshold = true;
    evaluator_options.gain_ignores_threshold = !fitness->options.threshold_gain;
    evaluator_options.threshold = (float)fitness->options.threshold;
    fitness->evaluator = evaluator_new(fitness->options.train, held_out, &evaluator_options);
}

static void allocate_lists(Fitness *fitness)
{
    const FeatureTable *table = fitness->table;
    Rankings *lists = &fitness->lists;
    *lists = (Rankings){fitness->held_out.user_count, g_new0(size_t, fitness->held_out.user_count + 1), NULL};
    for (uint32_t group = 0; group < table->group_count; group++)
        lists->start[table->user[group] + 1] = MIN(fitness->options.top_n, table->ranked_count[group]);
    for (uint32_t user = 0; user < lists->user_count; user++)
        lists->start[user + 1] += lists->start[user];
    size_t item_count = MAX(lists->start[lists->user_count], 1);
    fitness->batch_size = CLAMP(MAX_STORED_ITEMS / item_count, 8, RANKER_BATCH_SIZE);
    lists->item = g_new(uint32_t, fitness->batch_size * item_count);
}

static MetricSpec get_metric_spec(const Fitness *fitness, size_t objective)
{
    MetricSpec spec = fitness->options.objectives[objective].metric_spec;
    spec.k = fitness->options.top_n;
    return spec;
}

static void prepare_generic_objective(Fitness *fitness, size_t objective)
{
    if (!fitness->evaluator)
        prepare_evaluator(fitness);
    if (!fitness->options.stores_lists)
        fitness->objective_sums[objective] = objective_sums_new(
            fitness->evaluator, get_metric_spec(fitness, objective), fitness->table, fitness->pruned_rows);
    if (!fitness->objective_sums[objective] && !fitness->lists.item)
        allocate_lists(fitness);
}

Fitness *fitness_new(const FeatureTable *table, const FitnessOptions *options)
{
    Fitness *fitness = g_new(Fitness, 1);
    *fitness = (Fitness){
        table, *options,
        ranker_new(table, &(RankerOptions){options->top_n, options->vectors, options->signed_weights}),
        .batch_size = RANKER_BATCH_SIZE};
    fitness->sums = g_new(Double2, (size_t)RANKER_PARTITION_COUNT * RANKER_BATCH_SIZE);
    fitness->pruned_rows = ranker_get_pruned_rows(fitness->ranker);
    set_gains(fitness);
    for (size_t k = 0; k < options->objective_count; k++)
        if (options->objectives[k].kind == OBJECTIVE_GENERIC)
            prepare_generic_objective(fitness, k);
    return fitness;
}

void fitness_free(Fitness *fitness)
{
    if (!fitness)
        return;
    ranker_free(fitness->ranker);
    g_free(fitness->gain);
    g_free(fitness->discount);
    g_free(fitness->sums);
    for (size_t k = 0; k < MAX_OBJECTIVES; k++)
        objective_sums_free(fitness->objective_sums[k]);
    g_clear_pointer(&fitness->evaluator, evaluator_free);
    g_free(fitness->held_out.user);
    g_free(fitness->held_out.rating);
    g_free(fitness->lists.start);
    g_free(fitness->lists.item);
    g_free(fitness);
}

static void store_lists(const Fitness *fitness, const RankedLists *lists)
{
    const uint32_t *rows = fitness->pruned_rows->rows + fitness->pruned_rows->start[lists->group];
    size_t item_count = fitness->lists.start[fitness->lists.user_count];
    uint32_t *out = fitness->lists.item + lists->first * item_count +
                    fitness->lists.start[fitness->table->user[lists->group]];
    for (size_t k = 0; k < lists->count; k++, out += item_count)
        for (size_t rank = 0; rank < lists->length; rank++)
            out[rank] = fitness->table->item[rows[lists->rows[rank * lists->stride + k]]];
}

/* Eight weightings at a time, so that their sums stay in registers; lanes past `count` hold valid rows. */
static void accumulate_lists(const RankedLists *lists, size_t part, void *data)
{
    enum { BLOCK_SIZE = 8 };
    const Fitness *fitness = data;
    const Double2 *gain = fitness->gain + fitness->pruned_rows->start[lists->group];
    for (size_t first = 0; first < lists->count; first += BLOCK_SIZE) {
        Double2 *total = fitness->sums + part * RANKER_BATCH_SIZE + lists->first + first, sum[BLOCK_SIZE];
#pragma GCC unroll 8
        for (size_t k = 0; k < BLOCK_SIZE; k++)
            sum[k] = total[k];
        for (size_t rank = 0; rank < lists->length; rank++) {
#pragma GCC unroll 8
            for (size_t k = 0; k < BLOCK_SIZE; k++)
                sum[k] += gain[lists->rows[rank * lists->stride + first + k]] * fitness->discount[rank];
        }
#pragma GCC unroll 8
        for (size_t k = 0; k < BLOCK_SIZE; k++)
            total[k] = sum[k];
    }
    for (size_t k = 0; fitness->evaluator && k < fitness->options.objective_count; k++)
        if (fitness->objective_sums[k])
            objective_sums_add_lists(fitness->objective_sums[k], lists, part);
    if (fitness->lists.item)
        store_lists(fitness, lists);
}

static double evaluate_stored_lists(const Fitness *fitness, size_t objective, size_t weighting)
{
    MetricSpec spec = get_metric_spec(fitness, objective);
    Rankings lists = fitness->lists;
    lists.item += weighting * lists.start[lists.user_count];
    return evaluator_evaluate_lists(fitness->evaluator, &spec, &lists, NULL);
}

static void compute_objective_values(const Fitness *fitness, size_t weighting, double *values)
{
    Double2 total = {0, 0};
    for (size_t part = 0; part < (size_t)RANKER_PARTITION_COUNT; part++)
        total += fitness->sums[part * RANKER_BATCH_SIZE + weighting];
    for (size_t k = 0; k < fitness->options.objective_count; k++) {
        const Objective *objective = &fitness->options.objectives[k];
        if (objective->kind != OBJECTIVE_GENERIC) {
            values[k] = total[objective->kind] / fitness->table->group_count;
            continue;
        }
        double value = fitness->objective_sums[k]
                           ? objective_sums_compute_value(fitness->objective_sums[k], weighting)
                           : evaluate_stored_lists(fitness, k, weighting);
        values[k] = objective_is_negated(objective) ? 0 - value : value;
    }
}

Population *fitness_decode_weights(const void *data, const Population *solutions)
{
    const Fitness *fitness = data;
    const Population *basis = fitness->options.basis;
    Population *decoded =
        population_new(solutions->count, fitness->table->feature_count, solutions->objective_count);
    for (; decoded->count < solutions->count; decoded->count++) {
        const double *genes = population_get_genes(solutions, decoded->count);
        double *weights = population_get_genes(decoded, decoded->count);
        for (size_t i = 0; i < decoded->variable_count; i++) {
            weights[i] = basis ? 0 : fitness->options.signed_weights ? 2 * genes[i] - 1 : genes[i];
            for (size_t k = 0; basis && k < basis->count; k++)
                weights[i] += genes[k] * population_get_genes(basis, k)[i];
        }
        memcpy(population_get_values(decoded, decoded->count),
               population_get_values(solutions, decoded->count), solutions->objective_count * sizeof(double));
    }
    return decoded;
}

bool fitness_evaluate_batch(void *data, const Population *batch, GError **err)
{
    Fitness *fitness = data;
    g_autoptr(Population) weights = fitness_decode_weights(fitness, batch);
    for (size_t first = 0; first < batch->count; first += fitness->batch_size) {
        size_t count = MIN(fitness->batch_size, batch->count - first);
        memset(fitness->sums, 0, (size_t)RANKER_PARTITION_COUNT * RANKER_BATCH_SIZE * sizeof(Double2));
        for (size_t k = 0; k < MAX_OBJECTIVES; k++)
            if (fitness->objective_sums[k])
                objective_sums_reset(fitness->objective_sums[k]);
        ranker_rank_batch(fitness->ranker, population_get_genes(weights, first), count, accumulate_lists,
                          fitness);
#pragma omp parallel for schedule(dynamic) if (fitness->lists.item)
        for (size_t i = 0; i < count; i++)
            compute_objective_values(fitness, i, population_get_values(batch, first + i));
    }
    for (size_t i = 0; i < batch->count * batch->objective_count; i++)
        if (isnan(batch->values[i]))
            return fail(
                err, "the objective '%s' has no value on this table: the metric needs two non-empty groups",
                fitness->options.objectives[i % batch->objective_count].metric_spec.metric->name);
    return true;
}
