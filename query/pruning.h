/* query/pruning.h: reduces a call tree to its heaviest nodes. */
#pragma once

#include "core/call_tree.h"

/* Leaves `tree` with at most `max_nodes` nodes besides node 0. What is dropped below a node becomes one FRAME_OTHER,
 * which counts as a node. The choice depends only on the contents of the tree, and not on the order of its nodes.
 *
 * `weights` has the weight of the stack that ends at each node, and is overwritten. The result gives the new node of
 * each stack that has a weight. It lives in `scratch`, and is NULL if that fails. `heaviest_dropped` is set to the
 * weight of the heaviest subtree that was dropped, or to 0. */
const uint32_t *prune_tree(struct call_tree *tree, double *weights, size_t max_nodes, struct arena *scratch,
                           double *heaviest_dropped);
