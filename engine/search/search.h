/* search.h: the trials of one search, and which of them to evaluate next. It does no I/O, and its decisions
 * do not depend on the order in which results arrive. */
#pragma once

#include "engine/workflow/search_settings.h"

typedef enum { EVALUATION_PENDING, EVALUATION_DONE, EVALUATION_FAILED } EvaluationState;

/* One trial at one rung. Without halving, a trial has one. */
typedef struct {
    uint32_t trial, rung; /* from 0 */
    uint32_t previous;    /* the trial's evaluation at the rung below, or NO_INDEX */
    EvaluationState state;
    bool is_promoted;
    bool is_disqualified;          /* the trial failed, at this rung or a higher one */
    double values[MAX_OBJECTIVES]; /* of the objectives, if done */
} Evaluation;

typedef struct {
    const SearchSettings *settings;
    Study *study;
    GArray *evaluations;    /* in the order of their creation */
    uint32_t first_pending; /* its index; the number of evaluations if none is pending */
    uint32_t result_count;  /* the evaluations that are not pending */
    uint32_t round_end;     /* the trials to evaluate before the next promotions */
    bool is_finished;
} Search;

Search *search_new(const SearchSettings *settings);
void search_free(Search *search);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Search, search_free)

static inline const Evaluation *search_get_evaluation(const Search *search, uint32_t index)
{
    return &g_array_index(search->evaluations, Evaluation, index);
}

/* Appends the evaluations that the results so far allow, or else may set `is_finished`. */
void search_advance(Search *search);
/* The evaluation failed if `values` is NULL. */
void search_set_result(Search *search, uint32_t index, const double *values);

/* Returns the indexes of the best evaluations so far at the highest rung that has any: one, or with several
 * objectives the Pareto front. The earliest of equal trials wins. Empty if no trial has succeeded. */
GArray *search_find_best(const Search *search);

/* Returns the evaluation's `trial` (from 1), the variables of the space, and the resource of halving. */
KeyValueList search_format_fields(const Search *search, uint32_t index, Arena *arena);
