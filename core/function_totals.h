/* core/function_totals.h: the rule for self and cumulative sums.
 *
 * A stack's amount counts towards the self sum of its leaf function, and towards the cumulative sum of every function
 * on it. A function that is on the stack several times, as in a recursion, counts once.
 *
 * The rule can be applied to a whole call tree at once, which is fastest, or to one stack at a time, which suits a
 * caller that splits its sums by group or by window. */
#pragma once

#include "core/profile.h"

/* Applies the rule to a whole tree, in time that depends on its number of nodes and not on the depth of its stacks.
 *
 * `amounts` gives the amount of the stack that ends at each node, and none may be negative. On return each has become
 * the sum of its subtree, so amounts[0] is the total. `keys` gives each frame's index in `sums`, which has `key_count`
 * items and is added to. Frames with one key are one function. A failure shows in `scratch`. */
void function_totals_add(const struct call_tree *tree, struct amount *amounts, const uint32_t *keys,
                         struct function_sums *sums, size_t key_count, struct arena *scratch);

/* The functions that one stack counts towards, where each frame is a function. All zeros is a valid start. */
struct stack_functions {
    id_array frames;            /* Each gets the cumulative amount. The first is the leaf, which also gets self. */
    ARRAY(uint64_t) last_stack; /* For each frame of the tree, this is the number of the last stack that had it. */
    uint64_t stack_number;
};

/* Applies the rule to the stack that ends at `node`, and replaces `functions->frames`. The tree may grow between calls.
 * Memory comes from the tree's arena. If that fails, the list is empty. */
void stack_functions_list(struct stack_functions *functions, const struct call_tree *tree, uint32_t node);

/* Sums by the string id of a function's name, to which stacks are added one at a time. Unlike function_totals_add(),
 * this takes no memory for each node. */
struct name_totals {
    const struct call_tree *tree;
    struct function_sums *sums; /* There is one for each string of the tree. */
    uint64_t *last_stack;       /* For each string, this is the number of the last stack that had it. */
    uint64_t stack_number;
};

/* Borrows `tree`, which must not grow. The totals live in `arena`. Returns false if that fails. */
bool name_totals_init(struct name_totals *totals, const struct call_tree *tree, struct arena *arena);
/* Adds what the stack `node` counts towards, except for the cumulative sums that its ancestor `kept` would give too.
 * With a `kept` of 0, that is all of it. */
void name_totals_add(struct name_totals *totals, uint32_t node, uint32_t kept, struct amount amount);
