/* query/summary.h: a selection added up over time, as a tree with one row for each stack and group. If the view keeps
 * one function, the tree starts at its outermost calls. All of its memory is in the arena of its view.
 *
 * A pruned summary takes little memory, whatever its range. One that is not pruned grows with every new stack. */
#pragma once

#include "query/ranking.h"
#include "query/stack_path.h"

/* Overviews have about this many nodes, so only a tree that is pruned to at most this many is made from them. */
#define OVERVIEW_MAX_NODES 65536

/* A shape that is all zeros gives every stack as it is. */
struct tree_shape {
    size_t max_nodes; /* Unless it is 0, the tree is pruned to this many nodes. */
    bool is_inverted; /* Stacks start at their leaves, or at the view's function, and go on to the callers. */
    const char *path; /* Unless it is NULL, the tree is only the subtree at this path (query/stack_path.h). */
    bool has_table;   /* The summary also adds up whole stacks by function. A path does not apply to that. */
};

struct summary_key {
    uint32_t node, group;
};

struct summary_row {
    struct summary_key key;
    struct amount amount;
};

struct summary_sum {
    struct summary_key key;
    struct wide_amount sum; /* A gauge's samples are multiplied by the time that they stand for. */
};

/* It must not move. */
struct summary {
    struct walk walk; /* Give all the parts to its consumer, and then call walk_finish() and summary_finish(). */
    struct tree_shape shape;
    struct stack_path path;
    TABLE(struct summary_sum) sums;
    id_array sum_of_node; /* Without groups, this gives each node's index in `sums` plus 1, or 0 if it has none. */
    struct function_table table;
    size_t part_count;
    double lost_weight; /* No node lacks more than this, which has gone to a FRAME_OTHER before it was complete. */

    /* summary_finish() sets these. The rows are in the order of tree_order(), whatever order the data came in. */
    ARRAY(struct summary_row) rows;
    bool is_pruned;
    int64_t max_error; /* The subtree of a node lacks at most this much of its true value. */
};

/* Borrows its arguments. The summary has the nodes of the view's tree to itself. */
void summary_init(struct summary *summary, const struct scope *scope, struct view *view, struct tree_shape shape);
bool summary_finish(struct summary *summary, struct error *err);
/* Replaces the contents of `frames` with those of a node, from the root down. */
void summary_stack(const struct summary *summary, uint32_t node, id_array *frames);

static inline const struct call_tree *summary_tree(const struct summary *summary)
{
    return &summary->walk.view->tree;
}

static inline struct arena *summary_arena(const struct summary *summary)
{
    return walk_arena(&summary->walk);
}
