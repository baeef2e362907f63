/* query/pruning.c: takes nodes in the order of their weights for as long as they fit, and then builds the tree again. A
 * parent is at least as heavy as its child, and comes first among equals, so what is taken is always a tree. */
#include "query/pruning.h"

#include <stdlib.h>

#include "query/tree_order.h"

/* Positive doubles are in the order of their bits. This many of the highest bits sort them coarsely. */
#define BUCKET_BITS 16

struct pruner {
    const struct call_tree *tree;
    const double *weights; /* These are of whole subtrees. */
    const uint32_t *ranks;
    uint32_t *open_children; /* This counts each node's children that have a weight and have not been taken. */
    uint32_t other_frame;
};

static size_t bucket_of(double weight)
{
    uint64_t bits;

    memcpy(&bits, &weight, sizeof bits);
    return bits >> (64 - BUCKET_BITS);
}

/* A FRAME_OTHER from an earlier cut is counted with its parent. */
static bool can_be_taken(const struct pruner *pruner, uint32_t node)
{
    return pruner->weights[node] > 0 &&
           (pruner->tree->nodes.items[node].frame != pruner->other_frame || pruner->open_children[node]);
}

static int compare_nodes(const void *left, const void *right, void *context)
{
    const struct pruner *pruner = context;
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;

    return pruner->weights[a] != pruner->weights[b] ? COMPARE(pruner->weights[b], pruner->weights[a])
                                                    : COMPARE(pruner->ranks[a], pruner->ranks[b]);
}

/* Returns the heaviest nodes in order. They are more than `count`, unless there are no more. */
static id_array list_heaviest(struct pruner *pruner, size_t count, struct arena *scratch)
{
    size_t least_bucket = (size_t)1 << BUCKET_BITS;
    uint32_t *buckets = arena_array(scratch, least_bucket, sizeof *buckets);
    id_array heaviest = {0};

    if (!buckets)
        return heaviest;
    for (uint32_t node = 1; node < pruner->tree->nodes.count; node++)
        buckets[bucket_of(pruner->weights[node])] += can_be_taken(pruner, node);
    for (size_t listed = 0; least_bucket > 0 && listed <= count;)
        listed += buckets[--least_bucket];
    for (uint32_t node = 1; node < pruner->tree->nodes.count; node++)
        if (bucket_of(pruner->weights[node]) >= least_bucket && can_be_taken(pruner, node))
            array_add(scratch, &heaviest, node);
    if (heaviest.count)
        qsort_r(heaviest.items, heaviest.count, sizeof *heaviest.items, compare_nodes, pruner);
    return heaviest;
}

/* Returns how many of the heaviest nodes fit, with a FRAME_OTHER under each that has children left. */
static size_t count_fitting(struct pruner *pruner, id_array heaviest, size_t max_nodes)
{
    size_t size = pruner->open_children[0] > 0, fitting = 0;

    for (size_t i = 0; i < heaviest.count; i++) {
        uint32_t node = heaviest.items[i];
        size += 1 + (pruner->open_children[node] > 0);
        size -= --pruner->open_children[pruner->tree->nodes.items[node].parent] == 0;
        if (size <= max_nodes)
            fitting = i + 1;
    }
    return fitting;
}

const uint32_t *prune_tree(struct call_tree *tree, double *weights, size_t max_nodes, struct arena *scratch,
                           double *heaviest_dropped)
{
    size_t count = tree->nodes.count;
    uint32_t other_frame = call_tree_named_frame(tree, FRAME_OTHER);
    struct pruner pruner = {tree, weights, tree_order(tree, scratch), arena_array(scratch, count, sizeof(uint32_t)),
                            other_frame};
    struct node *old = arena_array(scratch, count, sizeof *old);
    bool *is_kept = arena_array(scratch, count, sizeof *is_kept);

    if (!pruner.ranks || !pruner.open_children || !old || !is_kept)
        return NULL;
    memcpy(old, tree->nodes.items, count * sizeof *old);
    for (size_t node = count - 1; node > 0; node--) {
        weights[old[node].parent] += weights[node];
        pruner.open_children[old[node].parent] += weights[node] > 0;
    }

    id_array heaviest = list_heaviest(&pruner, max_nodes, scratch);
    size_t fitting = count_fitting(&pruner, heaviest, max_nodes);
    *heaviest_dropped = fitting < heaviest.count ? weights[heaviest.items[fitting]] : 0;
    is_kept[0] = true;
    for (size_t i = 0; i < MIN(fitting, heaviest.count); i++)
        is_kept[heaviest.items[i]] = true;

    uint32_t *new_nodes = pruner.open_children; /* Those are no longer needed. */
    new_nodes[0] = 0;
    call_tree_clear_nodes(tree);
    for (size_t node = 1; node < count; node++) {
        new_nodes[node] = new_nodes[old[node].parent];
        if (is_kept[old[node].parent] && weights[node] > 0)
            new_nodes[node] = call_tree_child(tree, new_nodes[node], is_kept[node] ? old[node].frame : other_frame);
    }
    return scratch->failure ? NULL : new_nodes;
}
