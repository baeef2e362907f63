/* query/tree_order.h: orders stacks by their contents alone, so that output does not depend on the order of the
 * input. */
#pragma once

#include "core/call_tree.h"

/* Compares two frames as strcmp() would: by name, and then by everything else that tells frames apart. */
int frame_compare(const struct call_tree *tree, uint32_t a, uint32_t b);
/* Returns each node's position in a preorder traversal that visits callees in the order of frame_compare(). Returns
 * NULL if the arena fails. */
uint32_t *tree_order(const struct call_tree *tree, struct arena *arena);
