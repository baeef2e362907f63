/* core/function_totals.h: the rule for self and cumulative sums.
 *
 * A stack's amount counts towards the self sum of its leaf function, and towards the cumulative sum of every function
 * on it. A function that is on the stack several times, as in a recursion, counts once.
 *
 * The rule is applied to a chain tree, in a time that depends on the nodes that the stacks have, and not on how many
 * stacks share them. */
#pragma once

#include "core/chain_tree.h"
#include "core/id_set.h"
#include "core/profile.h"

/* Removes from each chain the keys that already occur nearer the root of its stack. A subtree then counts once towards
 * each key that its chain still has. Returns an array with the leaf that each chain's stack had, or NULL if the arena
 * fails. All keys must be below `key_count`. */
uint32_t *functions_drop_repeats(struct chain_tree *tree, size_t key_count);

struct wide_function_sums {
    struct wide_amount self, cumulative;
};

/* Turns one set of stacks after another into sums by key. It lives in the arena of its tree. */
struct function_counter {
    const struct chain_tree *tree;
    size_t key_count;
    const uint32_t *leaves;
    struct id_set stacks; /* These have been added, and not yet summed up. */
    struct chain_list ancestors;
    struct wide_amount *amounts;     /* It is indexed by chain. */
    struct wide_function_sums *sums; /* It is indexed by key. */
    struct id_set found;             /* These keys have a sum that has not been taken yet. */
};

/* Applies functions_drop_repeats() to the tree, and borrows it. Returns false if the arena fails. */
bool function_counter_init(struct function_counter *counter, struct chain_tree *tree, size_t key_count);

/* `stack` is a chain other than 0. */
static inline void function_counter_add(struct function_counter *counter, uint32_t stack, struct wide_amount amount)
{
    id_set_add(&counter->stacks, stack);
    wide_amount_add(&counter->amounts[stack], amount);
}

/* Gives the sums of one more key of the stacks that were added. When it returns false, the counter is empty again. */
bool function_counter_take(struct function_counter *counter, uint32_t *key, struct wide_function_sums *sums);

/* Sums by the string id of a function's name, to which stacks are added one at a time. Unlike a function_counter,
 * this can leave out the start of a stack. */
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
