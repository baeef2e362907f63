/* query/stacks.c: a chain's marks are its parent's and those of its own frames. A stack that the view changes, other
 * than by hiding frames, becomes a new chain, so the part's own chains stay as they are for the other stacks. */
#include "query/stacks.h"

#include "query/runtime_frames.h"

/* It stands for a stack whose frames are all hidden, so that hiding does not change the total. */
#define FRAME_HIDDEN "[hidden]"

/* The copy of a chain under the frame of a thread. */
struct threaded_chain {
    struct threaded_key {
        uint32_t chain, thread_frame;
    } key;
    uint32_t copy;
};

/* Marks each chain in which the call site ends. A function can have several frames, so there can be several. */
static void mark_call_site(struct stacks *stacks, struct string_list names)
{
    const struct call_tree *source = stacks->tree.source;
    /* If a node's stack is a start of the call site, this has its depth plus 1. Otherwise it has 0. */
    uint32_t *places = arena_array(&stacks->view->scratch, source->nodes.count, sizeof *places);

    if (!places)
        return;
    places[0] = 1;
    for (uint32_t node = 1; node < source->nodes.count; node++) {
        uint32_t depth = places[source->nodes.items[node].parent];
        if (!depth || strcmp(call_tree_string(source, call_tree_leaf(source, node)->name), names.items[depth - 1]) != 0)
            continue;
        if (depth == names.count)
            stacks->marks[chain_of_node(&stacks->tree, node)] |= MARK_CALL_SITE;
        else
            places[node] = depth + 1;
    }
}

static void mark_chains(struct stacks *stacks, const uint8_t *frame_marks)
{
    const struct node *nodes = stacks->tree.source->nodes.items;
    uint32_t count = (uint32_t)stacks->tree.source->nodes.count;
    uint8_t *marks = stacks->marks;

    if (stacks->view->options->call_site.count)
        mark_call_site(stacks, stacks->view->options->call_site);
    /* Few frames have a mark, so one loop over all nodes is faster than one for each chain. */
    for (uint32_t node = 1; node < count; node++) {
        unsigned own = frame_marks[nodes[node].frame];
        if (own & MARK_WAITING && frame_marks[nodes[nodes[node].parent].frame] & MARK_IDLE_LOOP)
            own |= MARK_IGNORED;
        if (own)
            marks[chain_of_node(&stacks->tree, node)] |= (uint8_t)own;
    }
    for (size_t id = 1; id < stacks->tree.chains.count; id++)
        marks[id] |= marks[stacks->tree.chains.items[id].parent];
}

bool stacks_cut(struct stacks *stacks, struct view *view, const struct profile *part, const bool *windows)
{
    *stacks = (struct stacks){view};
    if (!chain_tree_init(&stacks->tree, &part->tree, &view->scratch))
        return false;
    for (size_t i = 0; i < part->samples.count; i++)
        if (windows[part->samples.items[i].window])
            chain_tree_mark(&stacks->tree, part->samples.items[i].node);
    if (!chain_tree_cut(&stacks->tree))
        return false;
    stacks->marks = arena_array(&view->scratch, stacks->tree.chains.count, sizeof *stacks->marks);
    stacks->is_needed = arena_array(&view->scratch, stacks->tree.chains.count, sizeof *stacks->is_needed);

    const uint8_t *frame_marks = view_filters(view) ? view_frame_marks(view) : NULL;
    if (frame_marks && stacks->marks)
        mark_chains(stacks, frame_marks);
    return !view->scratch.failure;
}

bool stacks_translate(struct stacks *stacks)
{
    const struct call_tree *source = stacks->tree.source;
    const uint32_t *frames = view_frames(stacks->view);
    bool lacks_frames = false;

    for (size_t frame = 1; frames && frame < source->frames.count; frame++)
        lacks_frames |= !frames[frame];
    if (lacks_frames || stacks->view->options->skips_runtime || stacks->view->options->thread_roots)
        stacks->shown = arena_array(stacks->tree.arena, stacks->tree.chains.count, sizeof *stacks->shown);
    return frames && chain_tree_translate(&stacks->tree, frames, stacks->is_needed) && !stacks->tree.arena->failure &&
           !stacks->view->tree.arena->failure;
}

bool stacks_are_changed(const struct stacks *stacks)
{
    return stacks->shown;
}

/* Returns the chain of the stack that ends at its last frame with at most this level, or 0 if it has none. */
static uint32_t end_at_level(struct stacks *stacks, uint32_t id, enum runtime_level level)
{
    const byte_array *levels = &stacks->view->runtime_levels;

    for (; id; id = stacks->tree.chains.items[id].parent) {
        struct chain chain = stacks->tree.chains.items[id];
        uint32_t end = chain.end;
        while (end > chain.first && levels->count && levels->items[stacks->tree.keys.items[end - 1]] > level)
            end--;
        if (end > chain.first)
            return end == chain.end ? id : chain_tree_add(&stacks->tree, chain.parent, chain.first, end);
    }
    return 0;
}

/* A stack that is all runtime, such as that of an idle pool, loses only the frames that do the waiting. */
static uint32_t choose_end(struct stacks *stacks, uint32_t chain)
{
    static const enum runtime_level levels[] = {RUNTIME_NONE, RUNTIME_LIBRARY, RUNTIME_WAITING};

    for (size_t i = 0; i < COUNT_OF(levels); i++) {
        uint32_t shown = end_at_level(stacks, chain, levels[i]);
        if (shown)
            return shown;
    }
    return chain_tree_add_key(&stacks->tree, 0, call_tree_named_frame(&stacks->view->tree, FRAME_HIDDEN));
}

/* Climbs to the nearest ancestor that has a copy under this thread, and then copies the chains below it. */
static uint32_t put_under_thread(struct stacks *stacks, uint32_t chain, uint32_t thread_frame)
{
    struct chain_tree *tree = &stacks->tree;
    uint32_t copy = 0;

    for (stacks->path.count = 0;; chain = tree->chains.items[chain].parent) {
        struct threaded_key key = {chain, thread_frame};
        uint32_t id = table_intern(tree->arena, &stacks->threaded, &key);
        if (id == NO_ID)
            return 0;
        copy = stacks->threaded.items[id].copy;
        if (!copy)
            array_add(tree->arena, &stacks->path, id);
        if (copy || !chain)
            break;
    }
    while (stacks->path.count) {
        struct threaded_chain *threaded = &stacks->threaded.items[stacks->path.items[--stacks->path.count]];
        struct chain original = tree->chains.items[threaded->key.chain];
        copy = threaded->copy = threaded->key.chain ? chain_tree_add(tree, copy, original.first, original.end)
                                                    : chain_tree_add_key(tree, 0, thread_frame);
    }
    return copy;
}

uint32_t stacks_show(struct stacks *stacks, uint32_t chain, uint32_t thread_frame)
{
    if (!stacks->shown[chain])
        stacks->shown[chain] = choose_end(stacks, chain);
    return thread_frame ? put_under_thread(stacks, stacks->shown[chain], thread_frame) : stacks->shown[chain];
}
