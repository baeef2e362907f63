/* report/graph.h: the call graph, in Graphviz's DOT. */
#pragma once

#include "query/summary.h"

/* Of the total. A node's cumulative value, and an edge's weight, must reach these to be drawn. */
struct graph_fractions {
    double node, edge;
};

void graph_write(const struct summary *summary, struct graph_fractions fractions, const struct output *output);
