/* core/calls.h: turns the functions of a chain tree into the calls between them. A call's weight is then what a
 * function's cumulative sum would be (core/function_totals.h), so it counts once for each stack. */
#pragma once

#include "core/chain_tree.h"

struct call {
    struct call_key {
        uint32_t caller, callee;
    } key;
    bool is_direct; /* In some stack, no other frame lies between the two. */
};

/* Start with `arena` set, and the rest zero. */
struct call_table {
    struct arena *arena;
    /* Unless this is empty, it gives the number by which each key is known here. Calls pass over the keys whose number
     * is 0, or that are beyond its end. */
    id_array numbers;
    TABLE(struct call) calls;
};

/* Replaces each key of `tree` with the index, plus 1, of the call that leads to it. All keys must be below `key_count`.
 * Returns false if an arena fails. */
bool calls_replace_keys(struct call_table *table, struct chain_tree *tree, size_t key_count);
