/* core/graft.c: builds the new tree from the top down.
 *
 * A cursor is a position in the chain tree, with the weight of all the stacks that pass through it. Each new node has a
 * set of cursors. They all take one step, and those that meet the same key become the set of one child. A child's whole
 * weight is thus known before it is made. The sets that wait for their turn lie one after another in one array. */
#include "core/graft.h"

#include "core/id_set.h"

struct cursor {
    uint32_t chain;
    uint32_t position; /* The next key is here, or if the stacks are inverted, just before here. */
    uint32_t key;      /* The cursor has just passed this key. */
    uint32_t origin;   /* An inverted cursor stands for the stacks of this chain. */
    double weight;
};

/* A node whose children are still to be made. Its cursors end where those of the next task begin. */
struct task {
    size_t first_cursor;
    uint32_t node;
    uint32_t depth;
};

struct grafter {
    struct graft *graft;
    const struct chain *chains;
    const uint32_t *keys;
    struct arena *arena;
    struct chain_children children;
    double *subtrees;        /* This has the weight of each chain with all that is below it. */
    uint32_t *nodes;         /* This is the result. */
    bool *decides_all_below; /* The stacks below such a chain get the same node as it does. */
    size_t path_length;
    double least_weight;
    uint32_t other_frame;
    ARRAY(struct cursor) cursors;
    ARRAY(struct task) tasks;

    /* These serve to sort cursors. `places` is indexed by key. */
    ARRAY(struct cursor) unsorted;
    struct id_set met_keys;
    uint32_t *places;
};

static void add_cursor(struct grafter *grafter, uint32_t chain, uint32_t position, double weight)
{
    if (weight > 0)
        array_add(grafter->arena, &grafter->cursors, (struct cursor){chain, position, .origin = chain, weight});
}

/* Puts a cursor at each outermost call of the function. */
static void start_at_function(struct grafter *grafter)
{
    const struct graft *graft = grafter->graft;
    bool *has_function = arena_array(grafter->arena, graft->from->chains.count, sizeof *has_function);

    for (uint32_t id = 1; has_function && id < graft->from->chains.count; id++) {
        const struct chain *chain = &grafter->chains[id];
        has_function[id] = has_function[chain->parent];
        for (uint32_t at = chain->first; at < chain->end && !has_function[id]; at++) {
            has_function[id] = graft->is_function[grafter->keys[at]];
            if (has_function[id])
                add_cursor(grafter, id, at + graft->is_inverted, grafter->subtrees[id]);
        }
        grafter->decides_all_below[id] = has_function[id] && graft->is_inverted;
    }
}

static void start(struct grafter *grafter)
{
    const struct graft *graft = grafter->graft;

    if (graft->is_function)
        start_at_function(grafter);
    else if (graft->is_inverted)
        for (uint32_t id = 1; id < graft->from->chains.count; id++)
            add_cursor(grafter, id, grafter->chains[id].end, graft->weights[id]);
    else
        add_cursor(grafter, 0, grafter->chains[0].end, grafter->subtrees[0]);
}

/* step_down() and step_up() move the cursors of a task past one key. A stack that has no more keys ends at `node`. */

static void step_down(struct grafter *grafter, size_t first, uint32_t node)
{
    size_t kept = first;

    for (size_t i = first; i < grafter->cursors.count; i++) {
        struct cursor cursor = grafter->cursors.items[i];
        if (cursor.position < grafter->chains[cursor.chain].end) {
            cursor.key = grafter->keys[cursor.position++];
            grafter->cursors.items[kept++] = cursor;
            continue;
        }
        grafter->nodes[cursor.chain] = node;
        /* The new cursors are appended, so this loop comes to them too. */
        for (uint32_t child = grafter->children.first[cursor.chain]; child; child = grafter->children.next[child])
            add_cursor(grafter, child, grafter->chains[child].first, grafter->subtrees[child]);
    }
    grafter->cursors.count = kept;
}

static void step_up(struct grafter *grafter, size_t first, uint32_t node)
{
    size_t kept = first;

    for (size_t i = first; i < grafter->cursors.count; i++) {
        struct cursor cursor = grafter->cursors.items[i];
        while (cursor.chain && cursor.position == grafter->chains[cursor.chain].first) {
            cursor.chain = grafter->chains[cursor.chain].parent;
            cursor.position = grafter->chains[cursor.chain].end;
        }
        if (!cursor.chain) {
            grafter->nodes[cursor.origin] = node;
            continue;
        }
        cursor.key = grafter->keys[--cursor.position];
        grafter->cursors.items[kept++] = cursor;
    }
    grafter->cursors.count = kept;
}

/* Brings the cursors with equal keys together, by a counting sort. */
static void gather_by_key(struct grafter *grafter, struct cursor *cursors, size_t count)
{
    uint32_t *places = grafter->places, place = 0;
    size_t same = 1;

    while (same < count && cursors[same].key == cursors->key)
        same++;
    if (same >= count || !array_reserve(grafter->arena, &grafter->unsorted, count))
        return;

    const struct cursor *unsorted = memcpy(grafter->unsorted.items, cursors, count * sizeof *cursors);
    for (size_t i = 0; i < count; i++) {
        id_set_add(&grafter->met_keys, unsorted[i].key);
        places[unsorted[i].key]++;
    }
    for (size_t i = 0; i < grafter->met_keys.count; i++) {
        uint32_t key = grafter->met_keys.ids[i];
        place += places[key];
        places[key] = place;
    }
    for (size_t i = count; i-- > 0;)
        cursors[--places[unsorted[i].key]] = unsorted[i];
    while (grafter->met_keys.count)
        places[id_set_take(&grafter->met_keys)] = 0;
}

static void cut_off(struct grafter *grafter, const struct cursor *cursors, size_t count, uint32_t parent)
{
    const struct graft *graft = grafter->graft;

    if (!grafter->other_frame)
        grafter->other_frame = call_tree_named_frame(graft->to, FRAME_OTHER);

    uint32_t other = call_tree_child(graft->to, parent, grafter->other_frame);
    for (size_t i = 0; i < count; i++) {
        grafter->nodes[cursors[i].origin] = other;
        grafter->decides_all_below[cursors[i].origin] |= !graft->is_inverted;
    }
}

/* Decides about the child of `task` that these cursors have reached. Returns whether to go on from it, and if so sets
 * `node`. A child above the end of the path gets no node. */
static bool make_child(struct grafter *grafter, struct task task, const struct cursor *cursors, size_t count,
                       uint32_t *node)
{
    struct graft *graft = grafter->graft;
    double weight = 0;

    for (size_t i = 0; i < count; i++)
        weight += cursors[i].weight;
    if (task.depth < grafter->path_length && !graft->path->matches(graft->path, task.depth, cursors->key))
        return false;
    if (task.depth + 1 == grafter->path_length && graft->parts > 0)
        grafter->least_weight = weight / graft->parts;
    if (task.depth >= grafter->path_length && weight < grafter->least_weight) {
        graft->cut_weight = MAX(graft->cut_weight, weight);
        cut_off(grafter, cursors, count, task.node);
        return false;
    }
    *node = task.depth + 1 < grafter->path_length ? 0 : call_tree_child(graft->to, task.node, cursors->key);
    return true;
}

static void run_task(struct grafter *grafter, struct task task)
{
    size_t kept = task.first_cursor;

    (grafter->graft->is_inverted ? step_up : step_down)(grafter, task.first_cursor, task.node);

    struct cursor *cursors = grafter->cursors.items;
    gather_by_key(grafter, cursors + kept, grafter->cursors.count - kept);
    for (size_t first = kept, end = kept; first < grafter->cursors.count; first = end) {
        uint32_t node;
        while (end < grafter->cursors.count && cursors[end].key == cursors[first].key)
            end++;
        if (!make_child(grafter, task, cursors + first, end - first, &node))
            continue;
        array_add(grafter->arena, &grafter->tasks, (struct task){kept, node, task.depth + 1});
        if (kept != first)
            memmove(cursors + kept, cursors + first, (end - first) * sizeof *cursors);
        kept += end - first;
    }
    grafter->cursors.count = kept;
}

/* A plain copy needs no cursors. */
static void copy_all(struct grafter *grafter)
{
    for (size_t id = 1; id < grafter->graft->from->chains.count; id++) {
        const struct chain *chain = &grafter->chains[id];
        uint32_t node = grafter->nodes[chain->parent];
        for (uint32_t at = chain->first; at < chain->end && grafter->subtrees[id] > 0; at++)
            node = call_tree_child(grafter->graft->to, node, grafter->keys[at]);
        grafter->nodes[id] = node;
    }
}

static void follow_cursors(struct grafter *grafter)
{
    const struct graft *graft = grafter->graft;

    grafter->places = arena_array(grafter->arena, graft->to->frames.count, sizeof *grafter->places);
    if (!grafter->places || !id_set_init(&grafter->met_keys, graft->to->frames.count, grafter->arena) ||
        !chain_children_init(&grafter->children, graft->from))
        return;
    start(grafter);
    for (size_t i = 0; graft->parts > 0 && i < grafter->cursors.count; i++)
        grafter->least_weight += grafter->cursors.items[i].weight / graft->parts;
    if (grafter->cursors.count)
        array_add(grafter->arena, &grafter->tasks, (struct task){0});
    while (grafter->tasks.count && !grafter->arena->failure && !graft->to->arena->failure)
        run_task(grafter, grafter->tasks.items[--grafter->tasks.count]);
    for (size_t id = 1; id < graft->from->chains.count; id++) {
        uint32_t parent = grafter->chains[id].parent;
        if (grafter->decides_all_below[parent]) {
            grafter->decides_all_below[id] = true;
            grafter->nodes[id] = grafter->nodes[parent];
        }
    }
}

uint32_t *graft_run(struct graft *graft)
{
    const struct chain_tree *from = graft->from;
    size_t count = from->chains.count;
    struct grafter grafter = {
        .graft = graft,
        .chains = from->chains.items,
        .keys = from->keys.items,
        .arena = from->arena,
        .subtrees = arena_array(from->arena, count, sizeof(double)),
        .nodes = arena_array(from->arena, count, sizeof(uint32_t)),
        .decides_all_below = arena_array(from->arena, count, sizeof(bool)),
        .path_length = graft->path ? graft->path->length : 0,
    };

    graft->cut_weight = 0;
    if (!grafter.subtrees || !grafter.nodes || !grafter.decides_all_below)
        return NULL;
    for (size_t id = count - 1; id > 0; id--) {
        grafter.subtrees[id] += graft->weights[id];
        grafter.subtrees[grafter.chains[id].parent] += grafter.subtrees[id];
    }
    if (graft->parts == 0 && !graft->is_inverted && !graft->is_function && !graft->path)
        copy_all(&grafter);
    else
        follow_cursors(&grafter);
    return from->arena->failure ? NULL : grafter.nodes;
}
