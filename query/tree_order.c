/* query/tree_order.c: finds preorder positions without a traversal. A node comes after its parent, and after the whole
 * subtrees of its earlier siblings. So the sizes of the subtrees, and the nodes in the order of their frames, are
 * enough. */
#include "query/tree_order.h"

#include <stdlib.h>

static int compare_strings(const struct call_tree *tree, uint32_t a, uint32_t b)
{
    return a == b ? 0 : strcmp(call_tree_string(tree, a), call_tree_string(tree, b));
}

int frame_compare(const struct call_tree *tree, uint32_t a, uint32_t b)
{
    const struct frame *first = &tree->frames.items[a], *second = &tree->frames.items[b];

    if (first->name != second->name)
        return compare_strings(tree, first->name, second->name);

    const struct mapping *from = &tree->mappings.items[first->mapping], *to = &tree->mappings.items[second->mapping];
    const int orders[] = {
        compare_strings(tree, first->file, second->file),
        COMPARE(first->line, second->line),
        COMPARE(first->address, second->address),
        COMPARE(first->flags, second->flags),
        COMPARE(first->start_line, second->start_line),
        compare_strings(tree, from->file, to->file),
        compare_strings(tree, from->build_id, to->build_id),
        COMPARE(from->start, to->start),
    };
    for (size_t i = 0; i < COUNT_OF(orders); i++)
        if (orders[i])
            return orders[i];
    return 0;
}

static int compare_frame_ids(const void *left, const void *right, void *tree)
{
    return frame_compare(tree, *(const uint32_t *)left, *(const uint32_t *)right);
}

/* Returns all nodes but 0, in the order of their frames. There are far fewer frames than nodes, so only the frames are
 * compared, and a counting sort places the nodes. */
static uint32_t *nodes_by_frame(const struct call_tree *tree, struct arena *arena)
{
    uint32_t *frames = arena_array(arena, tree->frames.count, sizeof *frames);
    uint32_t *next_place = arena_array(arena, tree->frames.count, sizeof *next_place);
    uint32_t *sorted = arena_array(arena, tree->nodes.count, sizeof *sorted);

    if (!frames || !next_place || !sorted)
        return NULL;
    for (uint32_t i = 0; i < tree->frames.count; i++)
        frames[i] = i;
    qsort_r(frames, tree->frames.count, sizeof *frames, compare_frame_ids, (void *)tree);
    for (size_t node = 1; node < tree->nodes.count; node++)
        next_place[tree->nodes.items[node].frame]++;
    for (uint32_t i = 0, place = 0; i < tree->frames.count; i++) {
        uint32_t count = next_place[frames[i]];
        next_place[frames[i]] = place;
        place += count;
    }
    for (uint32_t node = 1; node < tree->nodes.count; node++)
        sorted[next_place[tree->nodes.items[node].frame]++] = node;
    return sorted;
}

uint32_t *tree_order(const struct call_tree *tree, struct arena *arena)
{
    const struct node *nodes = tree->nodes.items;
    size_t count = tree->nodes.count;
    struct arena scratch = {0};
    uint32_t *ranks = arena_array(arena, count, sizeof *ranks);
    uint32_t *sorted = nodes_by_frame(tree, &scratch);
    uint32_t *descendants = arena_array(&scratch, count, sizeof *descendants);
    uint32_t *placed = arena_array(&scratch, count, sizeof *placed);
    bool ok = ranks && sorted && descendants && placed;

    for (size_t node = count - 1; ok && node > 0; node--)
        descendants[nodes[node].parent] += descendants[node] + 1;
    /* A rank is first the node's distance from its parent. The last loop adds up those distances along each path. */
    for (size_t i = 0; ok && i + 1 < count; i++) {
        uint32_t node = sorted[i];
        ranks[node] = placed[nodes[node].parent] + 1;
        placed[nodes[node].parent] += descendants[node] + 1;
    }
    for (size_t node = 1; ok && node < count; node++)
        ranks[node] += ranks[nodes[node].parent];
    if (scratch.failure)
        arena->failure = scratch.failure;
    arena_release(&scratch);
    return ok ? ranks : NULL;
}
