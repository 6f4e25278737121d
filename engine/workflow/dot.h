/* dot.h: a graph in Graphviz's language. */
#pragma once

#include "engine/workflow/graph.h"

/* One node for each task that has selected instances or, with `instances`, for each of those. */
void dot_write_graph(const Graph *graph, bool instances, GString *dot);
/* Lays it out with Graphviz's `dot`, in one of that program's formats. */
char *dot_render(const char *dot, const char *format, GError **err);
