/* core/chain_tree.h: a call tree in which each chain of nodes with no branch is one item. Deep stacks are mostly such
 * chains, so whatever is done for each stack or each branch takes a fraction of the work on this tree. The stacks
 * main > parse > read and main > draw are:
 *
 *     chain 0 --- chain 1 (main) -+- chain 2 (parse, read)
 *                                 +- chain 3 (draw)
 *
 * A stack is identified by the chain at whose end it ends. A parent's id is lower than its children's. In place of
 * frames, a chain has keys, which the caller chooses. Frames with one key are one function to it, so siblings may start
 * with the same key.
 *
 * To make one, call chain_tree_init(), chain_tree_mark() for each stack, chain_tree_cut() and chain_tree_translate().
 * It lives in one arena, where a failure shows. */
#pragma once

#include "core/profile.h"

struct chain {
    uint32_t parent;
    /* Its keys, from the caller down, are at these positions of `keys`, and there may be none. Until
     * chain_tree_translate(), these are the ids of its nodes instead. */
    uint32_t first, end;
};

struct chain_tree {
    const struct call_tree *source;
    struct arena *arena;
    ARRAY(struct chain) chains;
    id_array keys;

    /* These are private. `ends` has a bit for each node that ends a chain, and `ranks` counts the set bits before each
     * word of `ends`. */
    uint64_t *ends;
    uint32_t *ranks;
};

/* Borrows `source`. This and the next two functions return false if the arena fails. */
bool chain_tree_init(struct chain_tree *tree, const struct call_tree *source, struct arena *arena);
bool chain_tree_cut(struct chain_tree *tree);
/* `keys` has the key of each frame of the source, or 0 to leave the frame out. `is_needed` says which stacks will be
 * used. Their ancestors are added to it, and all other chains are left with no keys. If it is NULL, all are used. */
bool chain_tree_translate(struct chain_tree *tree, const uint32_t *keys, bool *is_needed);
/* Takes the steps before chain_tree_translate() for all the samples of a profile. */
bool chain_tree_of_profile(struct chain_tree *tree, const struct profile *profile, struct arena *arena);
/* Adds a chain with the keys at the positions from `first` to `end`, which it copies. Returns 0 if the arena fails. */
uint32_t chain_tree_add(struct chain_tree *tree, uint32_t parent, uint32_t first, uint32_t end);
/* Does the same for a chain of one key. */
uint32_t chain_tree_add_key(struct chain_tree *tree, uint32_t parent, uint32_t key);

/* Notes that a stack ends at this node of the source. */
static inline void chain_tree_mark(struct chain_tree *tree, uint32_t node)
{
    tree->ends[node / 64] |= UINT64_C(1) << node % 64;
}

/* Counts the set bits. __builtin_popcountll() would be a library call, unless the build targets a processor that has
 * the instruction. */
static inline uint32_t count_bits(uint64_t bits)
{
    bits -= bits >> 1 & 0x5555555555555555U;
    bits = (bits & 0x3333333333333333U) + (bits >> 2 & 0x3333333333333333U);
    return (uint32_t)(((bits + (bits >> 4)) & 0x0f0f0f0f0f0f0f0fU) * 0x0101010101010101U >> 56);
}

/* Returns the chain that has this node of the source. */
static inline uint32_t chain_of_node(const struct chain_tree *tree, uint32_t node)
{
    uint64_t earlier_ends = tree->ends[node / 64] & ((UINT64_C(1) << node % 64) - 1);

    return tree->ranks[node / 64] + count_bits(earlier_ends);
}

/* The children of each chain, as lists that 0 ends. Both arrays are indexed by chain. */
struct chain_children {
    uint32_t *first, *next;
};

/* Returns false if the arena fails. */
bool chain_children_init(struct chain_children *children, const struct chain_tree *tree);

/* Some stacks and all their ancestors but chain 0, each after its parent. Going through it backwards therefore sums up
 * subtrees, in a time that depends on those stacks and not on the whole tree. */
struct chain_list {
    uint32_t *chains;
    size_t count;
    bool *is_listed;
};

/* The tree must not grow afterwards. Returns false if the arena fails. */
bool chain_list_init(struct chain_list *list, const struct chain_tree *tree);

static inline void chain_list_add(struct chain_list *list, const struct chain_tree *tree, uint32_t chain)
{
    size_t low = list->count;

    for (; !list->is_listed[chain]; chain = tree->chains.items[chain].parent) {
        list->is_listed[chain] = true;
        list->chains[list->count++] = chain;
    }
    for (size_t high = list->count; low + 1 < high; low++, high--) {
        chain = list->chains[low];
        list->chains[low] = list->chains[high - 1];
        list->chains[high - 1] = chain;
    }
}

/* Removes the last chain and returns it, or returns 0 if the list is empty. */
static inline uint32_t chain_list_take(struct chain_list *list)
{
    if (!list->count)
        return 0;

    uint32_t chain = list->chains[--list->count];
    list->is_listed[chain] = false;
    return chain;
}
