#include "tasks/hybrid/objective_sums.h"

#include "tasks/metrics/metric.h"
#include "tasks/numeric/top_k.h"

#include <float.h>
#include <string.h>

enum { MAX_GROUP_COUNT = 64, MAX_TABLE_ITEM_COUNT = 2048, MAX_LIST_LENGTH = 128 };
/* The slots of a per-user metric. */
enum { VALUE_SUM, UNDEFINED_COUNT, USER_SLOT_COUNT };

struct ObjectiveSums {
    const Evaluator *evaluator;
    MetricSpec spec;
    const FeatureTable *table;
    const PrunedRows *rows;
    size_t slot_count;
    double *sums; /* by partition, weighting and slot */
    double discounts[MAX_LIST_LENGTH];
    uint32_t *relevant_counts; /* by group of the table */
    /* By retained row. */
    uint32_t *items, *slots;
    double *gains, *terms; /* a list adds term * discount to the slot, for each of its rows */
    bool *is_hit;
    double *denominators; /* of a metric with `group_rate` */
    /* The distances between the most frequent items; `slots` then has each row's index among those. */
    double *distances;
    size_t table_item_count;
};

/* Returns the list's fields that depend only on the user. */
static UserList describe_user(const ObjectiveSums *self, uint32_t group)
{
    uint32_t user = self->table->user[group];
    const RatingGroups *held_out = self->evaluator->held_out;
    return (UserList){.user = user,
                      .full_length = self->table->ranked_count[group],
                      .held_out_count = (uint32_t)(held_out->start[user + 1] - held_out->start[user]),
                      .relevant_count = self->relevant_counts[group],
                      .ideal_gains = self->evaluator->ideal_gains + held_out->start[user]};
}

static void describe_rows(ObjectiveSums *self)
{
    const FeatureTable *table = self->table;
    for (uint32_t group = 0; group < table->group_count; group++)
        for (size_t row = table->start[group]; row < table->start[group + 1]; row++)
            self->relevant_counts[group] += evaluator_is_relevant(self->evaluator, table->rating[row]);
    for (size_t position = 0; position < self->rows->start[table->group_count]; position++) {
        size_t row = self->rows->rows[position];
        self->items[position] = table->item[row];
        self->gains[position] = evaluator_compute_gain(self->evaluator, table->rating[row]);
        self->is_hit[position] = evaluator_is_relevant(self->evaluator, table->rating[row]);
    }
}

/* A row's term comes from the metric of a list of that row alone. */
static void set_user_terms(ObjectiveSums *self, uint32_t group, UserList list)
{
    const GroupRateMetric *rate = self->spec.metric->group_rate;
    MetricSpec spec = self->spec;
    bool counts_only_hits = rate && rate->counts_only_hits;
    spec.metric = rate ? rate->user_metric : spec.metric;
    double divisor = spec.metric && spec.metric->composition == COMPOSITION_MEAN ? 0 : 1;
    for (size_t rank = 0;
         spec.metric && spec.metric->composition == COMPOSITION_MEAN && rank < MIN(spec.k, list.full_length);
         rank++)
        divisor += self->discounts[rank];
    list.length = 1;
    for (size_t position = self->rows->start[group]; position < self->rows->start[group + 1]; position++) {
        list.item = &self->items[position];
        list.gain = &self->gains[position];
        list.is_hit = &self->is_hit[position];
        list.hit_count = *list.is_hit;
        uint32_t slot = !rate ? VALUE_SUM
                              : partition_get_group(group_rate_get_partition(rate, self->evaluator),
                                                    spec.metric ? list.user : *list.item);
        self->slots[position] = slot == ID_NONE ? 0 : slot;
        self->terms[position] = slot == ID_NONE ? 0
                                : spec.metric
                                    ? spec.metric->compute_per_user(self->evaluator, &spec, &list) / divisor
                                    : !counts_only_hits || *list.is_hit;
    }
}

static void set_terms(ObjectiveSums *self)
{
    self->terms = g_new(double, self->rows->start[self->table->group_count] + 1);
    size_t item_count = ids_get_count(self->table->items);
#pragma omp parallel
    {
        g_autofree bool *flags = g_new0(bool, item_count);
        g_autofree double *values = g_new(double, item_count);
#pragma omp for schedule(dynamic, 64)
        for (uint32_t group = 0; group < self->table->group_count; group++) {
            UserList list = describe_user(self, group);
            list.scratch_flags = flags;
            list.scratch_values = values;
            set_user_terms(self, group, list);
        }
    }
}

static void set_distances(ObjectiveSums *self)
{
    uint32_t item_count = ids_get_count(self->table->items), table_items[MAX_TABLE_ITEM_COUNT];
    size_t row_count = self->rows->start[self->table->group_count];
    g_autofree uint32_t *counts = g_new0(uint32_t, item_count);
    for (size_t position = 0; position < row_count; position++)
        counts[self->items[position]]++;
    g_autofree ScoredId *entries = g_new(ScoredId, MAX_TABLE_ITEM_COUNT);
    TopK frequent = {entries, 0, MAX_TABLE_ITEM_COUNT};
    g_autofree uint32_t *indexes = g_new(uint32_t, item_count);
    for (uint32_t item = 0; item < item_count; item++) {
        indexes[item] = ID_NONE;
        if (counts[item] > 0)
            top_k_add_candidate(&frequent, counts[item], item);
    }
    top_k_sort(&frequent);
    for (uint32_t index = 0; index < frequent.count; index++)
        indexes[table_items[index] = entries[index].id] = index;
    for (size_t position = 0; position < row_count; position++)
        self->slots[position] = indexes[self->items[position]];
    self->table_item_count = frequent.count;
    self->distances = g_new(double, self->table_item_count *(self->table_item_count + 1) / 2 + 1);
    const EvaluatorOptions *options = &self->evaluator->options;
#pragma omp parallel for schedule(dynamic, 16)
    for (size_t index = 0; index < self->table_item_count; index++)
        options->distances(options->distances_data, table_items[index], table_items, index + 1,
                           self->distances + index * (index + 1) / 2);
}

ObjectiveSums *objective_sums_new(const Evaluator *evaluator, MetricSpec spec, const FeatureTable *table,
                                  const PrunedRows *rows)
{
    const GroupRateMetric *rate = spec.metric->group_rate;
    size_t slot_count = rate ? group_rate_get_partition(rate, evaluator)->group_count : USER_SLOT_COUNT,
           row_count = rows->start[table->group_count] + 1;
    if ((!rate && !metric_spec_is_per_user(&spec)) || slot_count > MAX_GROUP_COUNT ||
        spec.k > MAX_LIST_LENGTH)
        return NULL;
    ObjectiveSums *self = g_new(ObjectiveSums, 1);
    *self =
        (ObjectiveSums){.evaluator = evaluator,
                        .spec = spec,
                        .table = table,
                        .rows = rows,
                        .slot_count = slot_count,
                        .sums = g_new(double, (size_t)RANKER_PARTITION_COUNT *RANKER_BATCH_SIZE *slot_count),
                        .relevant_counts = g_new0(uint32_t, table->group_count),
                        .items = g_new(uint32_t, row_count),
                        .slots = g_new(uint32_t, row_count),
                        .gains = g_new(double, row_count),
                        .is_hit = g_new(bool, row_count)};
    const Metric *term_metric = rate ? rate->user_metric : spec.metric;
    for (uint32_t rank = 0; rank < spec.k; rank++)
        self->discounts[rank] = term_metric && term_metric->composition == COMPOSITION_DISCOUNTED_SUM
                                    ? 1 / log2(rank + 2.0)
                                    : compute_position_weight(evaluator, &spec, rank);
    describe_rows(self);
    if (rate) {
        self->denominators = g_new0(double, slot_count);
        rate->add_denominators(evaluator, self->denominators);
    }
    if (spec.metric->composition == COMPOSITION_PAIRWISE)
        set_distances(self);
    else if (rate || spec.metric->composition != COMPOSITION_NONE)
        set_terms(self);
    return self;
}

void objective_sums_free(ObjectiveSums *sums)
{
    if (!sums)
        return;
    g_free(sums->sums);
    g_free(sums->relevant_counts);
    g_free(sums->items);
    g_free(sums->slots);
    g_free(sums->gains);
    g_free(sums->terms);
    g_free(sums->is_hit);
    g_free(sums->denominators);
    g_free(sums->distances);
    g_free(sums);
}

void objective_sums_reset(ObjectiveSums *sums)
{
    memset(sums->sums, 0,
           (size_t)RANKER_PARTITION_COUNT * RANKER_BATCH_SIZE * sums->slot_count * sizeof(double));
}

static void add_terms(const ObjectiveSums *self, const RankedLists *lists, double *sums)
{
    const double *terms = self->terms + self->rows->start[lists->group];
    const uint32_t *slots = self->slots + self->rows->start[lists->group];
    for (size_t rank = 0, slot_count = self->slot_count; rank < lists->length; rank++) {
        const int32_t *rows = lists->rows + rank * lists->stride;
        double discount = self->discounts[rank];
        for (size_t k = 0; k < lists->count; k++)
            sums[k * slot_count + slots[rows[k]]] += terms[rows[k]] * discount;
    }
}

/* Of two retained rows. */
static inline double get_distance(const ObjectiveSums *self, size_t a, size_t b)
{
    size_t high = MAX(self->slots[a], self->slots[b]), low = MIN(self->slots[a], self->slots[b]);
    if (G_LIKELY(high != ID_NONE))
        return self->distances[high * (high + 1) / 2 + low];
    double distance = 0;
    self->evaluator->options.distances(self->evaluator->options.distances_data, self->items[a],
                                       &self->items[b], 1, &distance);
    return distance;
}

/* The metric eild, with each pair's distance read once. */
static double compute_pairwise_mean(const ObjectiveSums *self, const size_t *rows, size_t length)
{
    typedef double WeightedSum __attribute__((vector_size(2 * sizeof(double))));
    WeightedSum sums[MAX_LIST_LENGTH], total = {0};
    double relevances[MAX_LIST_LENGTH];
    for (size_t later = 0; later < length; later++) {
        WeightedSum sum = {0};
        relevances[later] = !self->spec.is_relevance_weighted | self->is_hit[rows[later]];
        for (size_t earlier = 0; earlier < later; earlier++) {
            WeightedSum term = {get_distance(self, rows[earlier], rows[later]), 1};
            if (isnan(term[0]))
                continue;
            sum += relevances[earlier] * term; /* the first discount is 1 */
            sums[earlier] += relevances[later] * self->discounts[later - earlier - 1] * term;
        }
        sums[later] = sum;
    }
    for (size_t rank = 0; rank < length; rank++)
        total += self->discounts[rank] *
                 (WeightedSum){relevances[rank] * sums[rank][0] / MAX(sums[rank][1], DBL_MIN), 1};
    return total[0] / total[1];
}

static double compute_list_value(const ObjectiveSums *self, UserList list, const size_t *rows)
{
    uint32_t items[MAX_LIST_LENGTH];
    double gains[MAX_LIST_LENGTH], scratch_values[MAX_LIST_LENGTH];
    bool is_hit[MAX_LIST_LENGTH];
    for (size_t rank = 0; rank < list.length; rank++) {
        items[rank] = self->items[rows[rank]];
        gains[rank] = self->gains[rows[rank]];
        list.hit_count += is_hit[rank] = self->is_hit[rows[rank]];
    }
    list.item = items;
    list.gain = gains;
    list.scratch_values = scratch_values;
    list.is_hit = is_hit;
    return self->spec.metric->compute_per_user(self->evaluator, &self->spec, &list);
}

void objective_sums_add_lists(ObjectiveSums *sums, const RankedLists *lists, size_t partition)
{
    double *slots = sums->sums + (partition * RANKER_BATCH_SIZE + lists->first) * sums->slot_count;
    if (sums->terms) {
        add_terms(sums, lists, slots);
        return;
    }
    UserList list = describe_user(sums, lists->group);
    list.length = (uint32_t)lists->length;
    for (size_t k = 0; list.length > 0 && k < lists->count; k++, slots += USER_SLOT_COUNT) {
        size_t rows[MAX_LIST_LENGTH];
        for (size_t rank = 0; rank < list.length; rank++)
            rows[rank] = sums->rows->start[lists->group] + (size_t)lists->rows[rank * lists->stride + k];
        double value = sums->distances ? compute_pairwise_mean(sums, rows, list.length)
                                       : compute_list_value(sums, list, rows);
        if (isnan(value))
            slots[UNDEFINED_COUNT]++;
        else
            slots[VALUE_SUM] += value;
    }
}

double objective_sums_compute_value(const ObjectiveSums *sums, size_t weighting)
{
    double totals[MAX_GROUP_COUNT] = {0};
    for (size_t partition = 0; partition < RANKER_PARTITION_COUNT; partition++)
        for (size_t slot = 0; slot < sums->slot_count; slot++)
            totals[slot] += sums->sums[(partition * RANKER_BATCH_SIZE + weighting) * sums->slot_count + slot];
    const GroupRateMetric *rate = sums->spec.metric->group_rate;
    return rate ? group_rate_compute_disparity(rate, totals, sums->denominators, (uint32_t)sums->slot_count)
                : totals[VALUE_SUM] / (sums->table->group_count - totals[UNDEFINED_COUNT]);
}
