/* core/calls.c: one pass goes down the chains, and carries the latest function along. */
#include "core/calls.h"

/* The state of the pass at one point of a stack. */
struct position {
    uint32_t caller; /* The last function on the stack that has a number, or 0. */
    bool is_direct;  /* That function is also the last frame of the stack. */
};

static uint32_t number_of(const struct call_table *table, uint32_t key)
{
    if (!table->numbers.count)
        return key;
    return key < table->numbers.count ? table->numbers.items[key] : 0;
}

/* Returns the index of a call plus 1, or 0 if the arena fails. A function usually has the same caller as the last time,
 * so `latest` caches the last call of this callee. */
static uint32_t find_call(struct call_table *table, struct call_key key, uint32_t *latest)
{
    if (!*latest || table->calls.items[*latest - 1].key.caller != key.caller)
        *latest = table_intern(table->arena, &table->calls, &key) + 1;
    return *latest;
}

bool calls_replace_keys(struct call_table *table, struct chain_tree *tree, size_t key_count)
{
    struct position *ends = arena_array(tree->arena, tree->chains.count, sizeof *ends);
    uint32_t *latest = arena_array(tree->arena, key_count, sizeof *latest), *keys = tree->keys.items;

    if (!ends || !latest)
        return false;
    for (size_t id = 1; id < tree->chains.count; id++) {
        struct chain *chain = &tree->chains.items[id];
        struct position position = ends[chain->parent];
        uint32_t kept = chain->first;
        for (uint32_t at = chain->first; at < chain->end; at++) {
            struct call_key key = {position.caller, number_of(table, keys[at])};
            uint32_t call = key.caller && key.callee ? find_call(table, key, &latest[keys[at]]) : 0;
            if (call) {
                table->calls.items[call - 1].is_direct |= position.is_direct;
                keys[kept++] = call;
            }
            position = (struct position){key.callee ? key.callee : key.caller, key.callee != 0};
        }
        chain->end = kept;
        ends[id] = position;
    }
    return !table->arena->failure;
}
