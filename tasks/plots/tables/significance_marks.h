/* significance_marks.h: significance marks for a table of means, from the output of `compare`. */
#pragma once

#include "tasks/plots/estimates.h"

typedef struct SignificanceMarks SignificanceMarks;

/* Reads the input `tests`, whose groups must match those of `plot_data`. */
SignificanceMarks *significance_marks_read(const PlotData *plot_data, GError **err);
void significance_marks_free(SignificanceMarks *significance);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SignificanceMarks, significance_marks_free)

/* Sets each group's mark against one reference: the group that is in every tested pair, or else the one at
 * `best`. Returns false, and sets none, if no pair of them was tested. */
bool significance_marks_assign(const SignificanceMarks *significance, const Estimates *estimates, guint best,
                               SignificanceMark *marks);
/* True if the tests were run separately for each value of `label`. */
bool significance_marks_is_within_label(const SignificanceMarks *significance, const Column *label);
/* Returns the footnote that explains the marks. */
char *significance_marks_format_footnote(const SignificanceMarks *significance, bool has_direction);
