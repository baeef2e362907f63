/* exchange/pyroscope/flame_levels.c: lays out the call tree as boxes.
 *
 * Each node gets the total of its subtree, and those totals give the width below which boxes are left out. The nodes
 * are then placed in preorder, which fills each row from left to right. Within a box, its self value comes first, then
 * "other", and then its callees. */
#include "exchange/pyroscope/flame_levels.h"

#include <stdlib.h>

#include "query/tree_order.h"

struct box {
    int64_t self, total;
    int64_t other;  /* It is the total of the callees that are left out. */
    int64_t next_x; /* Its next callee starts here. */
    size_t depth;
};

static int compare_descending(const void *left, const void *right)
{
    return COMPARE(*(const int64_t *)right, *(const int64_t *)left);
}

/* The total that a box must exceed to be kept. */
static int64_t find_threshold(const struct box *boxes, size_t count, size_t max_nodes, struct arena *arena)
{
    int64_t *totals = count - 1 > max_nodes ? arena_array(arena, count - 1, sizeof *totals) : NULL;

    if (!totals)
        return 0;
    for (size_t node = 1; node < count; node++)
        totals[node - 1] = boxes[node].total;
    qsort(totals, count - 1, sizeof *totals, compare_descending);
    return totals[max_nodes];
}

static void add_box(struct flame_levels *levels, struct arena *arena, int64_t x, const struct box *box, size_t name)
{
    if (box->depth == levels->rows.count)
        array_add(arena, &levels->rows, (struct flame_row){0});
    if (arena->failure)
        return;
    struct flame_row *row = &levels->rows.items[box->depth];
    const int64_t numbers[] = {x - row->right_edge, box->total, box->self, (int64_t)name};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        array_add(arena, &row->numbers, numbers[i]);
    row->right_edge = x + box->total;
    levels->max_self = MAX(levels->max_self, box->self);
}

bool flame_levels_make(struct flame_levels *levels, const struct summary *summary, size_t max_nodes, struct error *err)
{
    enum { NAME_TOTAL, NAME_OTHER };
    const struct call_tree *tree = summary_tree(summary);
    const struct node *nodes = tree->nodes.items;
    struct arena *arena = summary_arena(summary);
    size_t count = tree->nodes.count;
    struct box *boxes = arena_array(arena, count, sizeof *boxes);
    uint32_t *ranks = tree_order(tree, arena), *ordered = arena_array(arena, count, sizeof *ordered);
    uint32_t *name_places = arena_array(arena, tree->strings.strings.count, sizeof *name_places);

    *levels = (struct flame_levels){0};
    if (!boxes || !ranks || !ordered || !name_places)
        return arena_error(arena, err);
    for (const struct summary_row *row = summary->rows.items; row < summary->rows.items + summary->rows.count; row++) {
        /* The upper bound keeps the total, and so every sum below, from overflowing. */
        int64_t value = MIN(MAX(row->amount.value, 0), INT64_MAX - levels->total);
        struct box *box = &boxes[row->key.node];
        /* What the summary has pruned joins what is left out here. */
        if (strcmp(call_tree_string(tree, call_tree_leaf(tree, row->key.node)->name), FRAME_OTHER) == 0) {
            box = &boxes[nodes[row->key.node].parent];
            box->other += value;
        } else {
            box->self = value;
        }
        box->total += value;
        levels->total += value;
    }
    for (size_t node = count - 1; node > 0; node--)
        boxes[nodes[node].parent].total += boxes[node].total;
    int64_t threshold = find_threshold(boxes, count, max_nodes, arena);
    for (uint32_t node = 1; node < count; node++) {
        ordered[ranks[node]] = node;
        boxes[nodes[node].parent].other += boxes[node].total > threshold ? 0 : boxes[node].total;
    }

    array_add(arena, &levels->names, "total");
    array_add(arena, &levels->names, "other");
    /* The first node is the root, whose box is named "total". */
    for (size_t i = 0; i < count && !arena->failure; i++) {
        struct box *box = &boxes[ordered[i]], *parent = &boxes[nodes[ordered[i]].parent];
        uint32_t name = call_tree_leaf(tree, ordered[i])->name;
        if (i && box->total <= threshold)
            continue;
        if (i && !name_places[name]) {
            name_places[name] = (uint32_t)levels->names.count;
            array_add(arena, &levels->names, call_tree_string(tree, name));
        }
        int64_t x = parent->next_x;
        parent->next_x += box->total;
        box->depth = i ? parent->depth + 1 : 0;
        add_box(levels, arena, x, box, i ? name_places[name] : NAME_TOTAL);
        if (box->other)
            add_box(levels, arena, x + box->self, &(struct box){box->other, box->other, .depth = box->depth + 1},
                    NAME_OTHER);
        box->next_x = x + box->self + box->other;
    }
    return arena_check(arena, err);
}
