#include "engine/search/search.h"

#include "support/search/pareto.h"

#include <math.h>

/* With halving, a sampler that saw only the lowest rung would converge on what is best there. So promotions
 * follow each round of trials, and the sampler then learns from them (Falkner et al., 2018). */
enum { REDUCTION_FACTOR = 3, FIRST_ROUND_SIZE = 81, MIN_ROUND_SIZE = 27 };

Search *search_new(const SearchSettings *settings)
{
    bool has_rounds = settings->rung_count > 1 && settings->study.sampler->trim_pool;
    Search *search = g_new(Search, 1);
    *search = (Search){.settings = settings,
                       .study = study_new(&settings->study),
                       .evaluations = g_array_new(FALSE, FALSE, sizeof(Evaluation)),
                       .round_end =
                           has_rounds ? MIN(settings->trial_count, FIRST_ROUND_SIZE) : settings->trial_count};
    return search;
}

void search_free(Search *search)
{
    study_free(search->study);
    g_array_unref(search->evaluations);
    g_free(search);
}

/* Greater scores are better; those of a failure are minus infinity. */
static void compute_scores(const Search *search, uint32_t index, double *scores)
{
    const Evaluation *evaluation = search_get_evaluation(search, index);
    for (size_t k = 0; k < search->settings->study.objective_count; k++)
        scores[k] = evaluation->state != EVALUATION_DONE           ? -INFINITY
                    : search->settings->objectives[k].is_minimized ? -evaluation->values[k]
                                                                   : evaluation->values[k];
}

/* The sampler gets exactly the results that `parallel` allows, even if later ones have arrived. */
static void propose_trials(Search *search)
{
    Study *study = search->study;
    bool is_first_round = search->settings->rung_count == 1 || search->round_end <= FIRST_ROUND_SIZE;
    while (study->trial_count < search->round_end) {
        size_t number = study->trial_count + 1, parallel_count = search->settings->parallel_count;
        size_t required_count = is_first_round && study_needs_results(study) && number > parallel_count
                                    ? number - parallel_count
                                    : 0;
        if (search->first_pending < required_count)
            return;
        while (study->reported_count < required_count) {
            double scores[MAX_OBJECTIVES];
            compute_scores(search, (uint32_t)study->reported_count, scores);
            study_report_trial(study, scores);
        }
        g_array_append_val(search->evaluations,
                           ((Evaluation){.trial = (uint32_t)study->trial_count, .previous = NO_INDEX}));
        study_propose_trial(study);
    }
}

/* Each solution's one gene is the index of its evaluation. They are in descending order, because the last of
 * equal solutions dominates. */
static Population *collect_candidates(const Search *search, uint32_t rung, bool skips_promoted)
{
    Population *candidates =
        population_new(search->evaluations->len, 1, search->settings->study.objective_count);
    for (uint32_t i = search->evaluations->len; i-- > 0;) {
        const Evaluation *evaluation = search_get_evaluation(search, i);
        if (evaluation->rung != rung || evaluation->state != EVALUATION_DONE || evaluation->is_disqualified ||
            (skips_promoted && evaluation->is_promoted))
            continue;
        *population_get_genes(candidates, candidates->count) = i;
        compute_scores(search, i, population_get_values(candidates, candidates->count++));
    }
    return candidates;
}

static size_t count_evaluations(const Search *search, uint32_t rung)
{
    size_t count = 0;
    for (uint32_t i = 0; i < search->evaluations->len; i++)
        count += search_get_evaluation(search, i)->rung == rung;
    return count;
}

/* Successive halving (Jamieson and Talwalkar, 2016): promotes the best remaining trials of `rung` until the
 * next rung has a third as many. Returns false if no trial is promoted. */
static bool promote_trials(Search *search, uint32_t rung)
{
    size_t quota = MAX(count_evaluations(search, rung) / REDUCTION_FACTOR, 1);
    g_autoptr(Population) candidates = collect_candidates(search, rung, true);
    size_t count = MIN(candidates->count, quota - count_evaluations(search, rung + 1));
    if (count == 0)
        return false;
    g_autofree double *fitness = g_new0(double, candidates->count);
    pareto_compute_crowded_fitness(candidates, fitness);
    g_autofree uint32_t *ranking = sort_indexes_descending(fitness, 1, candidates->count);
    for (size_t rank = 0; rank < count; rank++) {
        uint32_t index = (uint32_t)*population_get_genes(candidates, ranking[rank]);
        Evaluation *previous = &g_array_index(search->evaluations, Evaluation, index);
        previous->is_promoted = true;
        Evaluation promoted = {.trial = previous->trial, .rung = rung + 1, .previous = index};
        g_array_append_val(search->evaluations, promoted);
    }
    return true;
}

/* Values at different rungs are not comparable, so trials are ranked by their highest rung, then by value. */
static void start_round(Search *search)
{
    size_t trial_count = search->study->trial_count,
           objective_count = search->settings->study.objective_count;
    g_autoptr(Population) results = population_new(trial_count, 0, objective_count);
    g_autofree uint32_t *rungs = g_new0(uint32_t, trial_count);
    results->count = trial_count;
    for (uint32_t i = 0; i < search->evaluations->len; i++) {
        const Evaluation *evaluation = search_get_evaluation(search, i);
        compute_scores(search, i, population_get_values(results, evaluation->trial));
        rungs[evaluation->trial] = evaluation->rung;
    }
    for (size_t k = 0; k < objective_count; k++) {
        g_autofree uint32_t *order =
            sort_indexes_descending(results->values + k, objective_count, trial_count);
        for (size_t rank = 0; rank < trial_count; rank++) {
            double *score = population_get_values(results, order[rank]) + k;
            *score = isfinite(*score) ? (double)(rungs[order[rank]] * trial_count) - (double)rank : *score;
        }
    }
    study_revise_results(search->study, results);
    search->round_end = MIN(search->settings->trial_count,
                            search->round_end + MAX(search->settings->parallel_count, MIN_ROUND_SIZE));
    propose_trials(search);
}

void search_advance(Search *search)
{
    propose_trials(search);
    if (search->first_pending < search->evaluations->len)
        return;
    for (uint32_t rung = 0; rung + 1 < search->settings->rung_count; rung++)
        if (promote_trials(search, rung))
            return;
    search->is_finished = search->round_end == search->settings->trial_count;
    if (!search->is_finished)
        start_round(search);
}

void search_set_result(Search *search, uint32_t index, const double *values)
{
    Evaluation *evaluations = (Evaluation *)search->evaluations->data;
    search->result_count++;
    evaluations[index].state = values ? EVALUATION_DONE : EVALUATION_FAILED;
    for (size_t k = 0; values && k < search->settings->study.objective_count; k++)
        evaluations[index].values[k] = values[k];
    for (uint32_t i = index; !values && i != NO_INDEX; i = evaluations[i].previous)
        evaluations[i].is_disqualified = true;
    while (search->first_pending < search->evaluations->len &&
           evaluations[search->first_pending].state != EVALUATION_PENDING)
        search->first_pending++;
}

GArray *search_find_best(const Search *search)
{
    GArray *best = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    for (uint32_t rung = search->settings->rung_count; best->len == 0 && rung-- > 0;) {
        g_autoptr(Population) candidates = collect_candidates(search, rung, false);
        g_autoptr(Population) front = candidates->count ? pareto_extract_front(candidates) : NULL;
        for (size_t i = 0; front && i < front->count; i++)
            g_array_append_vals(best, &(uint32_t){(uint32_t)*population_get_genes(front, i)}, 1);
    }
    return best;
}

KeyValueList search_format_fields(const Search *search, uint32_t index, Arena *arena)
{
    const SearchSettings *settings = search->settings;
    const Evaluation *evaluation = search_get_evaluation(search, index);
    KeyValue *fields = ARENA_NEW(arena, KeyValue, settings->study.dimension_count + 2);
    g_autofree char *number = g_strdup_printf("%u", evaluation->trial + 1);
    size_t count = 0;
    fields[count++] = (KeyValue){"trial", arena_strdup(arena, number)};
    for (size_t d = 0; d < settings->study.dimension_count; d++) {
        const Dimension *dimension = &settings->study.dimensions[d];
        g_autofree char *value =
            dimension_format_value(dimension, study_get_point(search->study, evaluation->trial)[d]);
        fields[count++] = (KeyValue){dimension->name, arena_strdup(arena, value)};
    }
    if (settings->resource)
        fields[count++] = (KeyValue){settings->resource, settings->rungs[evaluation->rung]};
    return (KeyValueList){fields, count};
}
