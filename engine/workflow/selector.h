/* selector.h: names for sets of instances, such as the targets of a run, and which instances a run selects.
 */
#pragma once

#include "engine/workflow/graph.h"

typedef struct {
    uint32_t param; /* NO_INDEX if the task has none of that name */
    const char *value;
} SelectorPair;

/* "INCLUDE", "TASK" or "TASK/k=v,k=v". */
typedef struct Selector Selector;
struct Selector {
    const char *text;
    uint32_t first_task, end_task;
    SelectorPair *pairs;
    uint32_t pair_count;
    bool may_be_shortened; /* the text may be a path whose end was replaced by a digest */
    const Selector *next;
};

struct Selection {
    bool *is_recipe_selected;
    /* By task, the selectors of what the late targets need of it. NULL if the run has no targets. */
    const Selector **rules;
    const Selector *late_targets;
};

/* The result refers to `arena`. */
bool selector_parse(const Workflow *workflow, Arena *arena, const char *text, Selector *selector,
                    GError **err);
/* A pending value matches any other. */
bool selector_matches(const Selector *selector, const Graph *graph, uint32_t instance);

/* Narrows `is_selected` to `targets`, which end in NULL, and what they need. */
bool selection_apply_targets(Graph *graph, Selection *selection, const char *const *targets, GError **err);
/* Whether the targets include, or may need, this instance of a late task. */
bool selection_includes(const Selection *selection, const Graph *graph, uint32_t instance);
/* The path that an instance of a late task has while its values are pending; or NULL if the late targets of
 * `graph` do not need that instance. Any other path is copied. */
char *selection_generalize_path(const Graph *graph, const char *path);
/* Fails if one in the list `selectors` matches no instance of `graph`. */
bool selectors_check_matches(const Selector *selectors, const Graph *graph, GError **err);
