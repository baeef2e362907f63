/* exchange/pyroscope/flame_levels.c: lays out the call tree as boxes.
 *
 * Each node gets the total of its subtree, and those totals give the width below which boxes are left out. The nodes
 * are then placed in preorder, which fills each row from left to right. Within a box, its self value comes first, then
 * "other", and then its callees. */
#include "exchange/pyroscope/flame_levels.h"

#include <assert.h>
#include <stdlib.h>

#include "core/leb128.h"
#include "query/tree_order.h"

#define NAME_OF_OTHER "other"

struct flame_box {
    struct box_side {
        int64_t self, total;
        int64_t other;  /* It is the total of the callees that are left out. */
        int64_t next_x; /* Its next callee starts here. */
    } sides[FLAME_MAX_SIDES];
    uint32_t depth, kept_callees;
};

bool flame_tree_init(struct flame_tree *flame, size_t side_count, struct arena *arena, struct error *err)
{
    assert(side_count > 0 && side_count <= FLAME_MAX_SIDES);
    *flame = (struct flame_tree){.side_count = side_count};
    return (call_tree_init(&flame->tree, arena) && array_extend(arena, &flame->boxes, 1)) || arena_error(arena, err);
}

bool flame_tree_add(struct flame_tree *flame, size_t side, const struct summary *summary, struct error *err)
{
    const struct call_tree *from = summary_tree(summary);
    struct arena *arena = flame->tree.arena;
    struct tree_copy copy;

    if (!tree_copy_init(&copy, from, &flame->tree, summary_arena(summary)))
        return arena_error(summary_arena(summary), err);
    for (size_t i = 0; i < summary->rows.count; i++) {
        const struct summary_row *row = &summary->rows.items[i];
        /* The upper bound keeps the total of all sides, and so every sum below, from overflowing. */
        int64_t value = MIN(MAX(row->amount.value, 0), INT64_MAX - flame->totals[0] - flame->totals[1]);
        /* What the summary has pruned joins what is left out here. */
        bool is_other = strcmp(call_tree_string(from, call_tree_leaf(from, row->key.node)->name), FRAME_OTHER) == 0;
        uint32_t node = tree_copy_node(&copy, is_other ? from->nodes.items[row->key.node].parent : row->key.node);
        if (flame->boxes.count < flame->tree.nodes.count &&
            !array_extend(arena, &flame->boxes, flame->tree.nodes.count))
            break;
        struct box_side *box = &flame->boxes.items[node].sides[side];
        *(is_other ? &box->other : &box->self) += value;
        box->total += value;
        flame->totals[side] += value;
    }
    return arena_check(summary_arena(summary), err) && arena_check(arena, err);
}

static int64_t width_of(const struct flame_box *box)
{
    return MAX(box->sides[0].total, box->sides[1].total);
}

static bool has_other(const struct flame_box *box)
{
    return box->sides[0].other || box->sides[1].other;
}

static int compare_descending(const void *left, const void *right)
{
    return COMPARE(*(const int64_t *)right, *(const int64_t *)left);
}

/* The width that a box must exceed to be kept. */
static int64_t find_threshold(const struct flame_box *boxes, size_t count, size_t max_nodes, struct arena *arena)
{
    int64_t *widths = count - 1 > max_nodes ? arena_array(arena, count - 1, sizeof *widths) : NULL;

    if (!widths)
        return 0;
    for (size_t node = 1; node < count; node++)
        widths[node - 1] = width_of(&boxes[node]);
    qsort(widths, count - 1, sizeof *widths, compare_descending);
    return widths[max_nodes];
}

/* Completes the sums of the boxes, and returns the nodes that are kept, in preorder. The root is first. If the arena
 * fails, there are none. */
static id_array prune(struct flame_tree *flame, size_t max_nodes)
{
    const struct node *nodes = flame->tree.nodes.items;
    struct flame_box *boxes = flame->boxes.items;
    struct arena *arena = flame->tree.arena;
    size_t count = flame->tree.nodes.count;
    uint32_t *ranks = tree_order(&flame->tree, arena);
    id_array kept = {arena_array(arena, count, sizeof *kept.items)};

    if (!ranks || !kept.items)
        return kept;
    for (size_t node = count - 1; node > 0; node--)
        for (size_t side = 0; side < flame->side_count; side++)
            boxes[nodes[node].parent].sides[side].total += boxes[node].sides[side].total;
    int64_t threshold = find_threshold(boxes, count, max_nodes, arena);
    for (uint32_t node = 1; node < count; node++) {
        struct flame_box *parent = &boxes[nodes[node].parent];
        bool is_kept = width_of(&boxes[node]) > threshold;
        kept.items[ranks[node]] = is_kept ? node : 0;
        boxes[node].depth = parent->depth + 1;
        parent->kept_callees += is_kept;
        for (size_t side = 0; !is_kept && side < flame->side_count; side++)
            parent->sides[side].other += boxes[node].sides[side].total;
    }
    for (size_t rank = 0; rank < count; rank++)
        if (!rank || kept.items[rank])
            kept.items[kept.count++] = kept.items[rank];
    return kept;
}

/* Puts a box at the next free place under `parent`. */
static void place_box(struct flame_levels *levels, const struct flame_tree *flame, struct flame_box *box,
                      struct flame_box *parent, size_t name)
{
    struct arena *arena = flame->tree.arena;

    if (box->depth == levels->rows.count)
        array_add(arena, &levels->rows, (struct flame_row){0});
    if (box->depth >= levels->rows.count || !levels->rows.items)
        return;
    struct flame_row *row = &levels->rows.items[box->depth];
    for (size_t i = 0; i < flame->side_count; i++) {
        struct box_side *side = &box->sides[i];
        int64_t x = parent->sides[i].next_x;
        const int64_t numbers[] = {x - row->right_edges[i], side->total, side->self};
        for (size_t j = 0; j < COUNT_OF(numbers); j++)
            array_add(arena, &row->numbers, numbers[j]);
        row->right_edges[i] = parent->sides[i].next_x = x + side->total;
        side->next_x = x + side->self;
        levels->max_self = MAX(levels->max_self, side->self);
    }
    array_add(arena, &row->numbers, (int64_t)name);
}

bool flame_levels_make(struct flame_levels *levels, struct flame_tree *flame, size_t max_nodes, struct error *err)
{
    enum { NAME_TOTAL, NAME_OTHER };
    const struct call_tree *tree = &flame->tree;
    struct arena *arena = tree->arena;
    id_array kept = prune(flame, max_nodes);
    uint32_t *name_places = arena_array(arena, tree->strings.strings.count, sizeof *name_places);
    struct flame_box above_root = {0};

    *levels = (struct flame_levels){0};
    array_add(arena, &levels->names, "total");
    array_add(arena, &levels->names, NAME_OF_OTHER);
    for (size_t i = 0; name_places && i < kept.count && !arena->failure; i++) {
        uint32_t node = kept.items[i], name = call_tree_leaf(tree, node)->name;
        struct flame_box *box = &flame->boxes.items[node], other = {.depth = box->depth + 1};
        if (node && !name_places[name]) {
            name_places[name] = (uint32_t)levels->names.count;
            array_add(arena, &levels->names, call_tree_string(tree, name));
        }
        place_box(levels, flame, box, node ? &flame->boxes.items[tree->nodes.items[node].parent] : &above_root,
                  node ? name_places[name] : NAME_TOTAL);
        for (size_t side = 0; side < flame->side_count; side++)
            other.sides[side].self = other.sides[side].total = box->sides[side].other;
        if (has_other(box))
            place_box(levels, flame, &other, box, NAME_OTHER);
    }
    return arena_check(arena, err);
}

static void append_box(struct arena *arena, byte_array *out, const char *name, int64_t self, size_t callee_count)
{
    leb128_append(arena, out, strlen(name));
    byte_array_append(arena, out, name, strlen(name));
    leb128_append(arena, out, (uint64_t)self);
    leb128_append(arena, out, callee_count);
}

bool flame_tree_encode(struct flame_tree *flame, size_t max_nodes, struct bytes *out, struct error *err)
{
    const struct call_tree *tree = &flame->tree;
    id_array kept = prune(flame, max_nodes);
    byte_array encoded = {0};

    for (size_t i = 0; i < kept.count; i++) {
        const struct flame_box *box = &flame->boxes.items[kept.items[i]];
        append_box(tree->arena, &encoded, call_tree_string(tree, call_tree_leaf(tree, kept.items[i])->name),
                   box->sides[0].self, box->kept_callees + has_other(box));
        if (has_other(box))
            append_box(tree->arena, &encoded, NAME_OF_OTHER, box->sides[0].other, 0);
    }
    *out = byte_array_view(&encoded);
    return arena_check(tree->arena, err);
}
