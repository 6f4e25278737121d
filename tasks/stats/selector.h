/* selector.h: a row filter such as "model=svd,model=ease,l2=50". Terms on one label are alternatives. A term
 * without = selects the rows that have that value in any label. */
#pragma once

#include "tasks/stats/rows.h"

typedef struct Selector Selector;
Selector *selector_new(const char *text);
void selector_free(Selector *selector);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Selector, selector_free)
/* Returns the label names in `selector`; NULL-terminated. */
const char *const *selector_get_names(const Selector *selector);
/* With `include_empty`, a row that lacks a label matches that label's terms. A term that matches no row is an
 * error. */
Rows *selector_filter_rows(const Selector *selector, const DataFrame *frame, const Rows *rows,
                           bool include_empty, GError **err);
