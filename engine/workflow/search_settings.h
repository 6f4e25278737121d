/* search_settings.h: what a {search: ...} param holds once search_param.c has read it. */
#pragma once

#include "engine/workflow/late_param.h"
#include "support/search/study.h"

typedef struct {
    const Node *node; /* TASK.OUTPUT:METRIC */
    uint32_t task;
    const char *source; /* TASK.OUTPUT */
    const char *output, *metric;
    const char *name; /* its column: the metric, with the task if that alone is ambiguous */
    bool is_minimized;
} Objective;

/* The `settings` of a search param. */
typedef struct {
    StudyOptions study;
    Objective objectives[MAX_OBJECTIVES]; /* `study.objective_count` of them */
    uint32_t trial_count;
    uint32_t parallel_count; /* trial n is proposed from the results up to n - parallel_count */
    const char *resource;    /* the field that halving raises; NULL without halving */
    const char **rungs;      /* its values */
    uint32_t rung_count;     /* 1 without halving */
    uint32_t summary_task;   /* publishes the tables; see search_tasks.h */
} SearchSettings;

extern const LateParamSyntax search_param_syntax, best_param_syntax;

/* NULL unless `param` is a search. */
static inline const SearchSettings *param_get_search(const Param *param)
{
    return param->late && param->late->syntax == &search_param_syntax ? param->late->settings : NULL;
}
