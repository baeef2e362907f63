/* core/graft.h: adds the stacks of a chain tree to a call tree, whole or in part. It can turn them around, start them
 * at a function or a path, and cut off the light ones. It never looks into a subtree that it cuts off, so a pruned copy
 * of a large tree takes little time and memory. */
#pragma once

#include <float.h>
#include <math.h>

#include "core/chain_tree.h"

/* A pruned tree keeps the nodes that have at least 1/PRUNING_PARTS of its total. A lighter node would be less than a
 * pixel wide in a flame graph. */
#define PRUNING_PARTS 16384

/* Returns the weight of a stack with these sums. A stack with a count but no value gets the smallest positive weight,
 * so that it is not left out. */
static inline double stack_weight(int128_t value, int128_t count)
{
    return value ? fabs((double)value) : count ? DBL_MIN : 0;
}

/* Chooses one subtree of what a graft would give. The last frame of the path becomes the root. */
struct graft_path {
    size_t length;
    bool (*matches)(struct graft_path *path, size_t depth, uint32_t key);
};

/* The first three members are required. Each option after them is off if it is zero. */
struct graft {
    const struct chain_tree *from; /* Its keys are frames of `to`. */
    struct call_tree *to;
    const double *weights; /* For each chain, this is the weight of the stack that ends there, or 0 if none does. */

    double parts; /* A stack ends in FRAME_OTHER where its next node has less than 1/`parts` of the total. */
    bool is_inverted;
    /* This says for each key whether it is the function at whose outermost call the stacks start. They go on to its
     * callees, or if they are inverted, to its callers. Stacks without it are left out. */
    const bool *is_function;
    struct graft_path *path;

    double cut_weight; /* graft_run() sets this to the weight of the heaviest node that it has cut off, or to 0. */
};

/* Returns an array in the arena of `from` with the new node of each stack, which is 0 for one that is left out. Returns
 * NULL if that arena fails. */
uint32_t *graft_run(struct graft *graft);
