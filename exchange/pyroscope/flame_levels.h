/* exchange/pyroscope/flame_levels.h: a flame graph in the form that Grafana expects, with a row of numbers for each
 * depth. A graph has one side, or two if it shows a difference. Both sides then have the same boxes. */
#pragma once

#include "query/summary.h"

#define FLAME_MAX_SIDES 2

/* The stacks of all sides, in one tree. It lives in that tree's arena. */
struct flame_tree {
    struct call_tree tree;
    size_t side_count;
    ARRAY(struct flame_box) boxes; /* There is one for each node. */
    int64_t totals[FLAME_MAX_SIDES];
};

/* Makes a tree whose sides are empty. */
bool flame_tree_init(struct flame_tree *flame, size_t side_count, struct arena *arena, struct error *err);
/* Copies a summary by function to one side. Stacks with a negative value cannot be drawn, and count as 0. */
bool flame_tree_add(struct flame_tree *flame, size_t side, const struct summary *summary, struct error *err);

struct flame_row {
    /* A box has three numbers for each side: its distance from the box to its left, its total and its self value. The
     * index of its name follows. */
    ARRAY(int64_t) numbers;
    int64_t right_edges[FLAME_MAX_SIDES]; /* The last box so far ends here. */
};

struct flame_levels {
    ARRAY(const char *) names;
    ARRAY(struct flame_row) rows;
    int64_t max_self;
};

/* These two keep at most the `max_nodes` boxes that are widest on any side. The callees of a box that are left out
 * become one box named "other". Call only one of them, once. The result lives in the tree's arena. */
bool flame_levels_make(struct flame_levels *levels, struct flame_tree *flame, size_t max_nodes, struct error *err);
/* Writes the first side in Pyroscope's tree format. That has the boxes in preorder, each as the length of its name, the
 * name, its self value and the number of its callees. The numbers are varints, and the root has no name. */
bool flame_tree_encode(struct flame_tree *flame, size_t max_nodes, struct bytes *out, struct error *err);
