/* splits.h: the split strategies of the task `folds`. */
#pragma once

#include "tasks/core/settings.h"
#include "tasks/data/ratings.h"

/* A two-way split: of all ratings into train and test, or of train into fit and validation. */
typedef struct {
    const Ratings *ratings;
    const Settings *settings;
    bool is_validation;
    uint32_t *rows; /* the rows to divide, shuffled; a strategy may reorder them */
    size_t count;
    bool *is_held_out; /* for each row of the Ratings; a strategy sets those that it holds out */
} Split;

typedef struct {
    Variant variant;
    bool needs_time;
    bool uses_given_test;    /* the test rows are an input; only the validation set is split off */
    bool has_disjoint_folds; /* all folds use the same shuffle, so they never overlap */
    void (*hold_out)(Split *split);
} SplitStrategy;

extern const Variant *const strategies[];
