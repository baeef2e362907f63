#include "core/function_totals.h"

/* In a walk from the root, a node and all below it take the places from its own up to `end`. */
struct visit {
    uint32_t node, key, end;
};

/* To go through arrays in order, with no stack and next to no branches, is three times as fast as that walk. */
void function_totals_add(const struct call_tree *tree, struct amount *amounts, const uint32_t *keys,
                         struct function_sums *sums, size_t key_count, struct arena *scratch)
{
    const struct node *nodes = tree->nodes.items;
    uint32_t count = (uint32_t)tree->nodes.count;
    uint32_t *room = arena_array(scratch, count, sizeof *room);
    struct visit *visits = arena_resize(scratch, NULL, count * sizeof *visits);
    uint32_t *counted_until = arena_array(scratch, key_count, sizeof *counted_until);

    if (!room || !visits || !counted_until)
        return;
    for (uint32_t node = 1; node < count; node++)
        if (!amount_is_zero(amounts[node]))
            amount_add(&sums[keys[nodes[node].frame]].self, amounts[node]);
    /* First `room` is the number of nodes below each; once that has its place, it is the place of its next child. */
    for (uint32_t node = count - 1; node > 0; node--) {
        amount_add(&amounts[nodes[node].parent], amounts[node]);
        room[nodes[node].parent] += room[node] + 1;
    }
    room[0] = 1;
    for (uint32_t node = 1; node < count; node++) {
        uint32_t place = room[nodes[node].parent], end = place + room[node] + 1;
        visits[place] = (struct visit){node, keys[nodes[node].frame], end};
        room[nodes[node].parent] = end;
        room[node] = place + 1;
    }
    for (uint32_t place = 1; place < count; place++) {
        struct visit visit = visits[place];
        int64_t mask = -(int64_t)(place >= counted_until[visit.key]);
        counted_until[visit.key] = MAX(counted_until[visit.key], visit.end);
        amount_add(&sums[visit.key].cumulative,
                   (struct amount){amounts[visit.node].value & mask, amounts[visit.node].count & mask});
    }
    arena_free(scratch, visits);
}
