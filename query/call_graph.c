/* query/call_graph.c: replaces the frames of a part's stacks with the calls that lead to them. A call's weight is then
 * what a function's cumulative amount would be. */
#include "query/call_graph.h"

#include "core/function_totals.h"

/* Where a stack has got to. */
struct position {
    uint32_t caller; /* This is the number of its last chosen function, or 0. */
    bool is_direct;  /* That is also its last frame. */
};

/* Returns the index of a call plus 1, or 0 if the arena fails. A function is mostly called by the same one as the last
 * time, so `latest` remembers that call for each. */
static uint32_t find_edge(struct call_graph *graph, struct edge_key key, uint32_t *latest)
{
    if (!*latest || graph->edges.items[*latest - 1].key.caller != key.caller)
        *latest = table_intern(walk_arena(&graph->walk), &graph->edges, &key) + 1;
    return *latest;
}

static bool replace_frames_with_calls(struct call_graph *graph, struct chain_tree *tree)
{
    struct position *ends = arena_array(tree->arena, tree->chains.count, sizeof *ends);
    uint32_t *latest = arena_array(tree->arena, graph->numbers.count, sizeof *latest), *keys = tree->keys.items;

    for (size_t id = 1; ends && latest && id < tree->chains.count; id++) {
        struct chain *chain = &tree->chains.items[id];
        struct position position = ends[chain->parent];
        uint32_t kept = chain->first;
        for (uint32_t at = chain->first; at < chain->end; at++) {
            uint32_t frame = keys[at], callee = frame < graph->numbers.count ? graph->numbers.items[frame] : 0;
            uint32_t edge = callee && position.caller && callee != position.caller
                                ? find_edge(graph, (struct edge_key){position.caller, callee}, &latest[frame])
                                : 0;
            if (edge) {
                graph->edges.items[edge - 1].is_direct |= position.is_direct;
                keys[kept++] = edge;
            }
            position = (struct position){callee ? callee : position.caller, callee != 0};
        }
        chain->end = kept;
        ends[id] = position;
    }
    return ends && latest;
}

static void add_part(struct walk *walk, const struct profile *part)
{
    struct call_graph *graph = (struct call_graph *)walk;
    struct function_counter counter;
    struct wide_function_sums sums;

    if (!replace_frames_with_calls(graph, &walk->stacks.tree) ||
        !function_counter_init(&counter, &walk->stacks.tree, graph->edges.count + 1))
        return;
    for (size_t i = 0; i < walk->samples.count; i++)
        function_counter_add(&counter, walk->samples.items[i].stack, walk_weighted(walk, &walk->samples.items[i]));
    for (uint32_t edge; function_counter_take(&counter, &edge, &sums);)
        wide_amount_add(&graph->edges.items[edge - 1].sum, sums.cumulative);
}

void call_graph_init(struct call_graph *graph, const struct scope *scope, struct view *view, id_array numbers)
{
    *graph = (struct call_graph){walk_make(scope, view, add_part), numbers};
}
