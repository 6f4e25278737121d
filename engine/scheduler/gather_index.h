/* gather_index.h: the generated CSV files that describe an input with several files. */
#pragma once

#include "engine/workflow/graph.h"

/* Appends the heading of each gathered param or field that the input's producers have, and a comma after
 * each. */
void gather_index_append_headings(const Graph *graph, const Task *task, const Input *input, GString *text);
/* Appends the values under those headings. `producer` may be NO_INDEX, for a file. */
void gather_index_append_values(const Graph *graph, const Task *task, const Input *input, uint32_t producer,
                                GString *text);
