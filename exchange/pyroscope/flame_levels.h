/* exchange/pyroscope/flame_levels.h: a flame graph as Grafana takes it, with a row of numbers for each depth. */
#pragma once

#include "query/summary.h"

struct flame_row {
    /* For each box, from the left: its distance from the previous one, its total, its self value and its name. */
    ARRAY(int64_t) numbers;
    int64_t right_edge;
};

struct flame_levels {
    ARRAY(const char *) names;
    ARRAY(struct flame_row) rows;
    int64_t total, max_self;
};

/* Keeps the widest `max_nodes` boxes. The callees of one that are left out become a box named "other". Stacks with a
 * negative value cannot be drawn. The result lives in the summary's arena. */
bool flame_levels_make(struct flame_levels *levels, const struct summary *summary, size_t max_nodes, struct error *err);
