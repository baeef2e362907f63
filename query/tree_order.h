/* query/tree_order.h: an order of stacks that depends only on what they say, and not on when they were met. */
#pragma once

#include "core/call_tree.h"

/* By name, then by all else that tells frames apart. */
int frame_compare(const struct call_tree *tree, uint32_t a, uint32_t b);
/* The position of each node in a walk from the root that takes callees in that order. NULL if the arena fails. */
uint32_t *tree_order(const struct call_tree *tree, struct arena *arena);
