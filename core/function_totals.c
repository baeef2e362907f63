/* core/function_totals.c: a function's cumulative sum is that of the subtrees at its outermost calls. One depth-first
 * pass finds those, and after that no stack has to be searched for repeats. */
#include "core/function_totals.h"

/* With fewer chains than this for each added stack, sum_up() visits all chains. */
#define CHAINS_PER_STACK_LIMIT 16

uint32_t *functions_drop_repeats(struct chain_tree *tree, size_t key_count)
{
    struct chain *chains = tree->chains.items;
    uint32_t *keys = tree->keys.items, *leaves = arena_array(tree->arena, tree->chains.count, sizeof *leaves);
    /* For each key, this is the chain that last had an outermost call of it. That call is still above the current
     * position if its chain is open. */
    uint32_t *callers = arena_array(tree->arena, key_count, sizeof *callers);
    bool *is_open = arena_array(tree->arena, tree->chains.count, sizeof *is_open);
    struct chain_children children;

    if (!leaves || !callers || !is_open || !chain_children_init(&children, tree))
        return NULL;
    for (uint32_t id = children.first[0]; id;) {
        uint32_t end = chains[id].end, kept = chains[id].first;
        leaves[id] = kept < end ? keys[end - 1] : leaves[chains[id].parent];
        is_open[id] = true;
        for (uint32_t at = kept; at < end; at++) {
            uint32_t key = keys[at], caller = callers[key];
            bool is_repeat = is_open[caller];
            callers[key] = is_repeat ? caller : id;
            keys[kept] = key;
            kept += !is_repeat;
        }
        chains[id].end = kept;

        /* Go down if possible, and otherwise to the next sibling of this chain or of its nearest ancestor with one. */
        if (children.first[id]) {
            id = children.first[id];
            continue;
        }
        for (is_open[id] = false; id && !children.next[id]; is_open[id] = false)
            id = chains[id].parent;
        id = children.next[id];
    }
    return leaves;
}

bool function_counter_init(struct function_counter *counter, struct chain_tree *tree, size_t key_count)
{
    *counter = (struct function_counter){
        .tree = tree,
        .key_count = key_count,
        .leaves = functions_drop_repeats(tree, key_count),
        .amounts = arena_array(tree->arena, tree->chains.count, sizeof *counter->amounts),
        .sums = arena_array(tree->arena, key_count, sizeof *counter->sums),
    };
    return counter->leaves && counter->amounts && counter->sums && chain_list_init(&counter->ancestors, tree) &&
           id_set_init(&counter->stacks, tree->chains.count, tree->arena) &&
           id_set_init(&counter->found, key_count, tree->arena);
}

/* Adds the total of a chain's subtree to the sums of its keys, and to its parent. Unless `found` is NULL, the keys are
 * added to that set. */
static ALWAYS_INLINE void pass_up(struct function_counter *counter, uint32_t id, struct id_set *found)
{
    const uint32_t *keys = counter->tree->keys.items;
    struct wide_function_sums *sums = counter->sums;
    struct chain chain = counter->tree->chains.items[id];
    struct wide_amount amount = counter->amounts[id];

    wide_amount_add(&counter->amounts[chain.parent], amount);
    counter->amounts[id] = (struct wide_amount){0};
    for (uint32_t at = chain.first; at < chain.end; at++) {
        wide_amount_add(&sums[keys[at]].cumulative, amount);
        if (found)
            id_set_add(found, keys[at]);
    }
}

/* With many stacks, going through all chains in the order of memory is faster than finding their ancestors. */
static void sum_up(struct function_counter *counter)
{
    bool visits_all = counter->stacks.count > counter->tree->chains.count / CHAINS_PER_STACK_LIMIT;
    struct id_set found = counter->found; /* The compiler can keep a local copy in registers. */

    while (counter->stacks.count) {
        uint32_t id = id_set_take(&counter->stacks);
        wide_amount_add(&counter->sums[counter->leaves[id]].self, counter->amounts[id]);
        if (!visits_all)
            chain_list_add(&counter->ancestors, counter->tree, id);
    }
    for (uint32_t id; (id = chain_list_take(&counter->ancestors));)
        pass_up(counter, id, &found);
    for (uint32_t id = (uint32_t)counter->tree->chains.count - 1; visits_all && id > 0; id--)
        if (counter->amounts[id].value || counter->amounts[id].count)
            pass_up(counter, id, NULL);
    for (uint32_t key = 1; visits_all && key < counter->key_count; key++) {
        const struct wide_function_sums *sums = &counter->sums[key];
        if (sums->cumulative.value || sums->cumulative.count || sums->self.value || sums->self.count)
            id_set_add(&found, key);
    }
    counter->found = found;
}

bool function_counter_take(struct function_counter *counter, uint32_t *key, struct wide_function_sums *sums)
{
    if (counter->stacks.count)
        sum_up(counter);
    if (!counter->found.count)
        return false;
    *key = id_set_take(&counter->found);
    *sums = counter->sums[*key];
    counter->sums[*key] = (struct wide_function_sums){0};
    return true;
}

bool name_totals_init(struct name_totals *totals, const struct call_tree *tree, struct arena *arena)
{
    size_t count = tree->strings.strings.count;

    *totals = (struct name_totals){tree, arena_array(arena, count, sizeof *totals->sums),
                                   arena_array(arena, count, sizeof *totals->last_stack)};
    return totals->sums && totals->last_stack;
}

void name_totals_add(struct name_totals *totals, uint32_t node, uint32_t kept, struct amount amount)
{
    const struct call_tree *tree = totals->tree;
    uint64_t stack_number = ++totals->stack_number;

    for (uint32_t at = kept; at; at = tree->nodes.items[at].parent)
        totals->last_stack[call_tree_leaf(tree, at)->name] = stack_number;
    amount_add(&totals->sums[call_tree_leaf(tree, node)->name].self, amount);
    for (; node > kept; node = tree->nodes.items[node].parent) {
        uint32_t name = call_tree_leaf(tree, node)->name;
        if (totals->last_stack[name] != stack_number)
            amount_add(&totals->sums[name].cumulative, amount);
        totals->last_stack[name] = stack_number;
    }
}
