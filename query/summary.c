/* query/summary.c: grafts the stacks of each part onto the view's tree, and adds each sample to a sum that is keyed by
 * its node and its group.
 *
 * Pruning has three steps. A large part brings only the nodes that have 1/PRUNING_PARTS of its total, so no node lacks
 * more than that share of the whole. A tree that still grows too large drops its lighter nodes, which adds to that
 * error. At the end the tree is reduced to the number of nodes that was asked for, which adds none.
 *
 * The sums have 128 bits, because a gauge's values are weighted by time. At the end they are sorted by stack and become
 * rows. A gauge's sums are then divided by the observed time, and rounded so that the rows add up to the total. */
#include "query/summary.h"

#include <stdlib.h>

#include "query/pruning.h"
#include "query/tree_order.h"

/* Parts are merged whole while the tree stays under WHOLE_NODES, and the tree is halved when it exceeds MERGED_NODES.
 * Both are raised for a large `max_nodes`. */
#define WHOLE_NODES 200000
#define MERGED_NODES 800000
/* Under a memory limit, the tree is halved sooner, so that it has no more than a node for this many bytes of that. */
#define LIMIT_BYTES_PER_NODE 256
/* Adding this many samples takes about as long as one load from memory. */
#define PREFETCH_SAMPLES ((size_t)8)

/* Without groups the node is the whole key, and an array is faster than the hash table. */
static void add_to_sum(struct summary *summary, struct summary_key key, struct wide_amount amount)
{
    struct arena *arena = summary_arena(summary);
    id_array *places = &summary->sum_of_node;
    uint32_t id = NO_ID;

    if (key.group) {
        id = table_intern(arena, &summary->sums, &key);
    } else if (key.node < places->count || array_extend(arena, places, summary_tree(summary)->nodes.count)) {
        if (!places->items[key.node]) {
            array_add(arena, &summary->sums, (struct summary_sum){key});
            places->items[key.node] = arena->failure ? 0 : (uint32_t)summary->sums.count;
        }
        id = places->items[key.node] - 1;
    }
    if (id != NO_ID)
        wide_amount_add(&summary->sums.items[id].sum, amount);
}

/* Returns the weight of the heaviest subtree that it has dropped. A failure shows in the summary's arena. */
static double prune(struct summary *summary, size_t max_nodes)
{
    struct arena *arena = summary_arena(summary), scratch = {.limit_bytes = arena->limit_bytes};
    struct call_tree *tree = &summary->walk.view->tree;
    struct summary_sum *old = summary->sums.items;
    size_t count = summary->sums.count;
    double *weights = arena_array(&scratch, tree->nodes.count, sizeof *weights), heaviest_dropped = 0;

    for (size_t i = 0; weights && i < count; i++)
        weights[old[i].key.node] += stack_weight(old[i].sum.value, old[i].sum.count);

    const uint32_t *nodes = weights ? prune_tree(tree, weights, max_nodes, &scratch, &heaviest_dropped) : NULL;
    if (nodes) {
        /* A new sum never gets a later place than the old one that it is made from. */
        arena_free(arena, summary->sums.index.slots);
        summary->sums.index = (struct index){0};
        summary->sums.count = summary->sum_of_node.count = 0;
        for (size_t i = 0; i < count; i++) {
            struct summary_sum sum = summary->sums.items[i];
            if (sum.sum.value || sum.sum.count)
                add_to_sum(summary, (struct summary_key){nodes[sum.key.node], sum.key.group}, sum.sum);
        }
    }
    if (scratch.failure)
        arena->failure = scratch.failure;
    arena_release(&scratch);
    summary->is_pruned |= heaviest_dropped > 0;
    return heaviest_dropped;
}

/* Returns the most nodes that grafting these stacks can add. Inverted stacks may share none. */
static size_t count_nodes(const struct graft *graft)
{
    const struct chain_tree *tree = graft->from;
    uint32_t *depths = graft->is_inverted ? arena_array(tree->arena, tree->chains.count, sizeof *depths) : NULL;
    size_t count = 0;

    for (size_t id = 1; depths && id < tree->chains.count; id++) {
        const struct chain *chain = &tree->chains.items[id];
        depths[id] = depths[chain->parent] + chain->end - chain->first;
        count += graft->weights[id] > 0 ? depths[id] : 0;
    }
    return depths ? count : tree->keys.count;
}

/* Returns the node of each of the current part's stacks, as graft_run() does. */
static const uint32_t *graft_stacks(struct summary *summary)
{
    struct walk *walk = &summary->walk;
    struct view *view = walk->view;
    size_t max_nodes = summary->shape.max_nodes;
    double *weights = arena_array(&view->scratch, walk->stacks.tree.chains.count, sizeof *weights);
    bool *is_function =
        view->options->function ? arena_array(&view->scratch, view->tree.frames.count, sizeof *is_function) : NULL;
    struct graft graft = {&walk->stacks.tree,
                          &view->tree,
                          weights,
                          .is_inverted = summary->shape.is_inverted,
                          .is_function = is_function,
                          .path = summary->shape.path ? &summary->path.graft : NULL};

    if (!weights || view->scratch.failure)
        return NULL;
    for (uint32_t frame = 1; is_function && frame < view->tree.frames.count; frame++)
        is_function[frame] = view_is_function(view, frame);
    for (size_t i = 0; i < walk->samples.count; i++) {
        const struct counted_sample *sample = &walk->samples.items[i];
        weights[sample->stack] += stack_weight(sample->amount.value, sample->amount.count) *
                                  (double)walk->windows.items[sample->window].weight;
    }
    if (max_nodes && view->tree.nodes.count + count_nodes(&graft) > MAX(max_nodes, WHOLE_NODES))
        graft.parts = PRUNING_PARTS * MAX((double)max_nodes / OVERVIEW_MAX_NODES, 1);

    const uint32_t *nodes = graft_run(&graft);
    summary->lost_weight += graft.cut_weight;
    return nodes;
}

static void add_samples(struct summary *summary)
{
    struct walk *walk = &summary->walk;
    const uint32_t *nodes = graft_stacks(summary);

    for (size_t i = 0; nodes && !summary_arena(summary)->failure && i < walk->samples.count; i++) {
        const struct counted_sample *sample = &walk->samples.items[i];
        struct selected_window *selected = &walk->windows.items[sample->window];
        if (!nodes[sample->stack]) /* It is not on the path. */
            amount_subtract(&selected->total, sample->amount);
        else if (selected->weight)
            add_to_sum(summary, (struct summary_key){nodes[sample->stack], sample->group}, walk_weighted(walk, sample));
    }
}

/* Returns the view's node for each node of an overview that leads to its samples. The overview also has the nodes of
 * other events. Both loops carry a value from one node to the next, because most nodes directly follow their parent. */
static const uint32_t *merge_overview(struct view *view, const struct profile *part, const uint32_t *frames)
{
    const struct node *nodes = part->tree.nodes.items;
    uint32_t count = (uint32_t)part->tree.nodes.count;
    uint32_t *translated = arena_array(&view->scratch, count, sizeof *translated); /* At first, 1 means needed. */

    if (!translated)
        return NULL;
    for (size_t i = 0; i < part->overview.count; i++)
        translated[part->overview.items[i].node] = true;
    for (uint32_t node = count - 1, is_needed = false; node > 0; node--) {
        is_needed = translated[node] |= is_needed;
        if (nodes[node].parent != node - 1) {
            translated[nodes[node].parent] |= is_needed;
            is_needed = false;
        }
    }
    translated[0] = 0;
    cpu_cache_load(view->tree.nodes.items, view->tree.nodes.count * sizeof *nodes, count);
    index_warm_up(&view->tree.branches, part->overview.count);
    for (uint32_t node = 1, latest = 0; node < count; node++) {
        if (nodes[node].parent != node - 1)
            latest = translated[nodes[node].parent];
        if (translated[node])
            latest = translated[node] = call_tree_child(&view->tree, latest, frames[nodes[node].frame]);
    }
    return translated;
}

/* Finding a node's sum takes two dependent loads: its index, and then the sum. So this prefetches the index for
 * `later_node`, and the sum for `sooner_node`, whose index an earlier call has prefetched. Unless it is inlined, GCC
 * removes it as having no effect. */
static ALWAYS_INLINE void prefetch_sums(const struct summary *summary, uint32_t sooner_node, uint32_t later_node)
{
    const id_array *places = &summary->sum_of_node;

    if (later_node < places->count)
        __builtin_prefetch(&places->items[later_node]);
    if (sooner_node < places->count && places->items[sooner_node])
        __builtin_prefetch(&summary->sums.items[places->items[sooner_node] - 1].sum);
}

static void add_overview(struct summary *summary, const struct profile *part)
{
    struct walk *walk = &summary->walk;
    const uint32_t *frames = view_frames(walk->view);
    const uint32_t *translated = frames ? merge_overview(walk->view, part, frames) : NULL;
    uint32_t other_frame = call_tree_named_frame(&walk->view->tree, FRAME_OTHER);
    double weight = 0;
    bool is_cut = false;

    for (size_t i = 0; translated && i < part->overview.count && !summary_arena(summary)->failure; i++) {
        const struct sample *sample = &part->overview.items[i];
        const struct selected_window *selected = &walk->windows.items[walk->window_indexes[sample->window]];
        if (i + 2 * PREFETCH_SAMPLES < part->overview.count)
            prefetch_sums(summary, translated[sample[PREFETCH_SAMPLES].node],
                          translated[sample[2 * PREFETCH_SAMPLES].node]);
        add_to_sum(summary, (struct summary_key){translated[sample->node]},
                   walk_convert_sum(walk, selected, (struct amount){sample->value, sample->count}, 1));
        weight += (double)sample->value * (double)selected->factor;
        is_cut |= frames[part->tree.nodes.items[sample->node].frame] == other_frame;
    }
    summary->lost_weight += is_cut ? weight / PRUNING_PARTS : 0;
}

static void add_part(struct walk *walk, const struct profile *part)
{
    struct summary *summary = (struct summary *)walk;
    size_t limit_bytes = summary_arena(summary)->limit_bytes;
    size_t most_nodes = MAX(4 * summary->shape.max_nodes,
                            limit_bytes ? MIN(limit_bytes / LIMIT_BYTES_PER_NODE, MERGED_NODES) : MERGED_NODES);

    if (summary->shape.max_nodes && summary_tree(summary)->nodes.count > most_nodes)
        summary->lost_weight += prune(summary, most_nodes / 2);
    summary->part_count++;
    if (part->depth == READ_OVERVIEW)
        add_overview(summary, part);
    else
        add_samples(summary);
    if (summary->shape.has_table)
        function_table_add(&summary->table, part);
}

void summary_init(struct summary *summary, const struct scope *scope, struct view *view, struct tree_shape shape)
{
    *summary = (struct summary){walk_make(scope, view, add_part), shape, .table = {&summary->walk}};
    call_tree_clear_nodes(&view->tree);
    if (shape.path)
        stack_path_init(&summary->path, shape.path, view);
    /* An overview has kept the stacks with large values, which need not be those with large counts. */
    if (shape.max_nodes && shape.max_nodes <= OVERVIEW_MAX_NODES && !shape.is_inverted && !shape.path &&
        view_shows_whole_functions(view) && !view->options->function && !scope->selection->use_counts)
        summary->walk.consumer.least_depth = READ_OVERVIEW;
}

struct ordering {
    const struct grouping *grouping;
    const uint32_t *ranks;
    const struct summary_sum *sums;
};

static int compare_sums(const void *left, const void *right, void *context)
{
    const struct ordering *ordering = context;
    const struct summary_key *a = &ordering->sums[*(const uint32_t *)left].key,
                             *b = &ordering->sums[*(const uint32_t *)right].key;

    return a->node != b->node
               ? COMPARE(ordering->ranks[a->node], ordering->ranks[b->node])
               : strcmp(group_name(ordering->grouping, a->group), group_name(ordering->grouping, b->group));
}

/* Returns the indexes of the sums in the order of their stacks, or NULL if the arena fails. */
static uint32_t *order_sums(const struct summary *summary, struct arena *arena)
{
    const struct call_tree *tree = summary_tree(summary);
    struct ordering ordering = {&summary->walk.view->grouping, tree_order(tree, arena), summary->sums.items};
    uint32_t *order = arena_array(arena, MAX(summary->sums.count, tree->nodes.count), sizeof *order);

    if (!ordering.ranks || !order)
        return NULL;
    if (grouping_has_groups(ordering.grouping)) {
        for (uint32_t i = 0; i < summary->sums.count; i++)
            order[i] = i;
        qsort_r(order, summary->sums.count, sizeof *order, compare_sums, &ordering);
        return order;
    }
    /* Each node has at most one sum, so putting each at its rank and closing the holes sorts them. */
    for (uint32_t i = 0; i < summary->sums.count; i++)
        order[ordering.ranks[summary->sums.items[i].key.node]] = i + 1;
    for (size_t rank = 0, count = 0; rank < tree->nodes.count; rank++)
        if (order[rank])
            order[count++] = order[rank] - 1;
    return order;
}

bool summary_finish(struct summary *summary, struct error *err)
{
    struct arena *arena = summary_arena(summary);
    struct walk *walk = &summary->walk;
    struct wide_amount running = {0};
    int64_t divisor = walk_divisor(walk);

    summary->is_pruned |= summary->lost_weight > 0;
    if (summary->part_count > 1) /* What a single part keeps is complete. */
        summary->max_error = (int64_t)MIN(ceil(summary->lost_weight / (double)divisor), 0x1p62);
    if (summary->shape.max_nodes && summary_tree(summary)->nodes.count - 1 > summary->shape.max_nodes)
        prune(summary, summary->shape.max_nodes);

    const uint32_t *order = arena->failure ? NULL : order_sums(summary, arena);
    if (!order)
        return arena_error(arena, err);
    walk->absolute_total = (struct amount){0};
    for (size_t i = 0; i < summary->sums.count; i++) {
        const struct summary_sum *sum = &summary->sums.items[order[i]];
        struct amount amount = wide_amount_take_share(&running, sum->sum, divisor);
        if (!amount_is_zero(amount))
            array_add(arena, &summary->rows, (struct summary_row){sum->key, amount});
        amount_add(&walk->absolute_total, (struct amount){llabs(amount.value), amount.count});
    }
    return arena_check(arena, err);
}

void summary_stack(const struct summary *summary, uint32_t node, id_array *frames)
{
    const struct node *nodes = summary_tree(summary)->nodes.items;

    frames->count = 0;
    for (; node; node = nodes[node].parent)
        array_add(summary_arena(summary), frames, nodes[node].frame);
    for (size_t i = 0; i < frames->count / 2; i++) {
        uint32_t frame = frames->items[i];
        frames->items[i] = frames->items[frames->count - 1 - i];
        frames->items[frames->count - 1 - i] = frame;
    }
}
