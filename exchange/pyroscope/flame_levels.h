/* exchange/pyroscope/flame_levels.h: a flame graph in the form that Grafana expects, with a row of numbers for each
 * depth. */
#pragma once

#include "query/summary.h"

struct flame_row {
    /* Each box has four numbers: its distance from the box to its left, its total, its self value, and the index of its
     * name. */
    ARRAY(int64_t) numbers;
    int64_t right_edge; /* The last box so far ends here. */
};

struct flame_levels {
    ARRAY(const char *) names;
    ARRAY(struct flame_row) rows;
    int64_t total, max_self;
};

/* Keeps at most the `max_nodes` widest boxes. The callees of a box that are left out become one box named "other".
 * Stacks with a negative value cannot be drawn, and count as 0. The result lives in the summary's arena. */
bool flame_levels_make(struct flame_levels *levels, const struct summary *summary, size_t max_nodes, struct error *err);
