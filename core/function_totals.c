/* core/function_totals.c: self and cumulative sums, for a whole tree and for one stack.
 *
 * In a whole tree, a function's cumulative sum is the sum of the subtrees at its outermost nodes. The nodes are put in
 * preorder, where a subtree is a range of positions. A node is then outermost if it lies past the end of the last
 * subtree that was counted for its function. These passes over arrays need no stack and hardly branch, which makes them
 * three times as fast as a depth-first traversal. */
#include "core/function_totals.h"

/* A node in preorder. Its subtree has the positions from its own up to, but not including, `end`. */
struct visit {
    uint32_t node, key, end;
};

void function_totals_add(const struct call_tree *tree, struct amount *amounts, const uint32_t *keys,
                         struct function_sums *sums, size_t key_count, struct arena *scratch)
{
    const struct node *nodes = tree->nodes.items;
    uint32_t count = (uint32_t)tree->nodes.count;
    uint32_t *descendants = arena_array(scratch, count, sizeof *descendants);
    struct visit *visits = arena_resize(scratch, NULL, count * sizeof *visits);
    uint32_t *counted_until = arena_array(scratch, key_count, sizeof *counted_until);

    if (!descendants || !visits || !counted_until)
        return;
    for (uint32_t node = 1; node < count; node++)
        if (!amount_is_zero(amounts[node]))
            amount_add(&sums[keys[nodes[node].frame]].self, amounts[node]);
    /* A child's id is above its parent's, so a pass from the last node sums up every subtree. */
    for (uint32_t node = count - 1; node > 0; node--) {
        amount_add(&amounts[nodes[node].parent], amounts[node]);
        descendants[nodes[node].parent] += descendants[node] + 1;
    }
    /* Once a node has its position, its number of descendants is not needed again, so the two arrays share memory. */
    uint32_t *next_child_position = descendants;
    next_child_position[0] = 1;
    for (uint32_t node = 1; node < count; node++) {
        uint32_t position = next_child_position[nodes[node].parent], end = position + descendants[node] + 1;
        visits[position] = (struct visit){node, keys[nodes[node].frame], end};
        next_child_position[nodes[node].parent] = end;
        next_child_position[node] = position + 1;
    }
    for (uint32_t position = 1; position < count; position++) {
        struct visit visit = visits[position];
        /* The mask is all ones for an outermost node, and otherwise zero. A branch here would be hard to predict. */
        int64_t mask = -(int64_t)(position >= counted_until[visit.key]);
        counted_until[visit.key] = MAX(counted_until[visit.key], visit.end);
        amount_add(&sums[visit.key].cumulative,
                   (struct amount){amounts[visit.node].value & mask, amounts[visit.node].count & mask});
    }
    arena_free(scratch, visits);
}

void stack_functions_list(struct stack_functions *functions, const struct call_tree *tree, uint32_t node)
{
    const struct node *nodes = tree->nodes.items;
    size_t frame_count = tree->frames.count, count = 0;
    uint64_t stack_number = ++functions->stack_number;

    functions->frames.count = 0;
    if (functions->last_stack.count < frame_count && !array_extend(tree->arena, &functions->last_stack, frame_count))
        return;
    if (!array_reserve(tree->arena, &functions->frames, frame_count))
        return;
    for (; node; node = nodes[node].parent) {
        uint32_t frame = nodes[node].frame;
        if (functions->last_stack.items[frame] != stack_number)
            functions->frames.items[count++] = frame;
        functions->last_stack.items[frame] = stack_number;
    }
    functions->frames.count = count;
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
