/* core/chain_tree.c: in a call tree, most nodes directly follow their parent. So a chain is a range of node ids, and
 * one bit for each node is enough to say where chains end. A chain's id is the number of such bits before it. */
#include "core/chain_tree.h"

#define NODES_PER_LINE (CACHE_LINE_BYTES / sizeof(struct node))

static size_t word_count(const struct chain_tree *tree)
{
    return tree->source->nodes.count / 64 + 1;
}

bool chain_tree_init(struct chain_tree *tree, const struct call_tree *source, struct arena *arena)
{
    *tree = (struct chain_tree){source, arena};
    tree->ends = arena_array(arena, word_count(tree), sizeof *tree->ends);
    tree->ranks = arena_array(arena, word_count(tree), sizeof *tree->ranks);
    return tree->ends && tree->ranks;
}

/* Ends a chain before each node that does not follow its parent, and at that parent. Such nodes are found 64 at a time,
 * with no branch, because a branch would be mispredicted for each of them. */
static void mark_branches(struct chain_tree *tree)
{
    const struct node *nodes = tree->source->nodes.items;
    uint32_t count = (uint32_t)tree->source->nodes.count;

    for (uint32_t first = 1; first < count; first += 64) {
        uint64_t branches = 0;
        for (uint32_t node = first, end = MIN(first + 64, count); node < end; node++)
            branches |= (uint64_t)(nodes[node].parent != node - 1) << (node - first);
        tree->ends[first / 64] |= branches;
        for (; branches; branches &= branches - 1)
            chain_tree_mark(tree, nodes[first + (uint32_t)__builtin_ctzll(branches)].parent);
    }
}

bool chain_tree_cut(struct chain_tree *tree)
{
    const struct node *nodes = tree->source->nodes.items;
    uint32_t node_count = (uint32_t)tree->source->nodes.count, chain_count = 0, first = 0;

    chain_tree_mark(tree, 0);
    chain_tree_mark(tree, node_count - 1);
    mark_branches(tree);
    for (size_t word = 0; word < word_count(tree); word++) {
        tree->ranks[word] = chain_count;
        chain_count += count_bits(tree->ends[word]);
    }
    if (!array_reserve(tree->arena, &tree->chains, chain_count))
        return false;
    for (size_t word = 0; word < word_count(tree); word++) {
        /* The loop below skips through the nodes in uneven steps, which the processor cannot foresee. */
        for (size_t ahead = 64 * (word + 4); ahead < MIN(64 * (word + 5), node_count); ahead += NODES_PER_LINE)
            __builtin_prefetch(&nodes[ahead]);
        for (uint64_t bits = tree->ends[word]; bits; bits &= bits - 1) {
            uint32_t end = (uint32_t)(64 * word) + (uint32_t)__builtin_ctzll(bits) + 1;
            uint32_t parent = nodes[first].parent;
            bool follows_parent = first && parent == first - 1;
            parent = follows_parent ? (uint32_t)tree->chains.count - 1 : chain_of_node(tree, parent);
            tree->chains.items[tree->chains.count++] = (struct chain){parent, first, end};
            first = end;
        }
    }
    return true;
}

bool chain_tree_of_profile(struct chain_tree *tree, const struct profile *profile, struct arena *arena)
{
    if (!chain_tree_init(tree, &profile->tree, arena))
        return false;
    for (size_t i = 0; i < profile->samples.count; i++)
        chain_tree_mark(tree, profile->samples.items[i].node);
    return chain_tree_cut(tree);
}

bool chain_tree_translate(struct chain_tree *tree, const uint32_t *keys, bool *is_needed)
{
    const struct node *nodes = tree->source->nodes.items;
    struct chain *chains = tree->chains.items;
    size_t needed_nodes = is_needed ? 1 : tree->source->nodes.count;
    uint32_t count = 0;

    for (size_t id = tree->chains.count - 1; is_needed && id > 0; id--) {
        is_needed[chains[id].parent] |= is_needed[id];
        needed_nodes += is_needed[id] ? chains[id].end - chains[id].first : 0;
    }
    if (!array_reserve(tree->arena, &tree->keys, needed_nodes))
        return false;

    uint32_t *translated = tree->keys.items;
    for (size_t id = 0; id < tree->chains.count; id++) {
        uint32_t node = chains[id].first, end = id && (!is_needed || is_needed[id]) ? chains[id].end : node;
        chains[id].first = count;
        for (; node < end; node++) {
            uint32_t key = translated[count] = keys[nodes[node].frame];
            count += key != 0;
        }
        chains[id].end = count;
    }
    tree->keys.count = count;
    return true;
}

/* Adds a chain with room for `count` keys. Returns 0 if the arena fails. */
static uint32_t add_chain(struct chain_tree *tree, uint32_t parent, uint32_t count)
{
    uint32_t first = (uint32_t)tree->keys.count;

    if (tree->keys.count + count >= UINT32_MAX)
        tree->arena->failure = ARENA_OVER_LIMIT;
    if (tree->arena->failure || !array_reserve(tree->arena, &tree->keys, count) ||
        !array_reserve(tree->arena, &tree->chains, 1))
        return 0;
    tree->keys.count += count;
    tree->chains.items[tree->chains.count] = (struct chain){parent, first, first + count};
    return (uint32_t)tree->chains.count++;
}

uint32_t chain_tree_add(struct chain_tree *tree, uint32_t parent, uint32_t first, uint32_t end)
{
    uint32_t chain = add_chain(tree, parent, end - first);

    if (chain)
        memcpy(tree->keys.items + tree->chains.items[chain].first, tree->keys.items + first,
               (end - first) * sizeof *tree->keys.items);
    return chain;
}

uint32_t chain_tree_add_key(struct chain_tree *tree, uint32_t parent, uint32_t key)
{
    uint32_t chain = add_chain(tree, parent, 1);

    if (chain)
        tree->keys.items[tree->chains.items[chain].first] = key;
    return chain;
}

bool chain_children_init(struct chain_children *children, const struct chain_tree *tree)
{
    children->first = arena_array(tree->arena, tree->chains.count, sizeof *children->first);
    children->next = arena_array(tree->arena, tree->chains.count, sizeof *children->next);
    if (!children->first || !children->next)
        return false;
    for (uint32_t chain = (uint32_t)tree->chains.count - 1; chain > 0; chain--) {
        uint32_t parent = tree->chains.items[chain].parent;
        children->next[chain] = children->first[parent];
        children->first[parent] = chain;
    }
    return true;
}

bool chain_list_init(struct chain_list *list, const struct chain_tree *tree)
{
    *list = (struct chain_list){.chains = arena_array(tree->arena, tree->chains.count, sizeof *list->chains),
                                .is_listed = arena_array(tree->arena, tree->chains.count, sizeof *list->is_listed)};
    if (!list->chains || !list->is_listed)
        return false;
    list->is_listed[0] = true; /* This ends every climb. */
    return true;
}
