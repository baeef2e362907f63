/* query/call_graph.c: adds up one part after another, as a ranking does, but with calls in place of functions. */
#include "query/call_graph.h"

#include "core/function_totals.h"

static void add_part(struct walk *walk, const struct profile *part)
{
    struct call_graph *graph = (struct call_graph *)walk;
    struct function_counter counter;
    struct wide_function_sums sums;

    if (!calls_replace_keys(&graph->table, &walk->stacks.tree, walk->view->tree.frames.count))
        return;

    size_t count = graph->table.calls.count;
    if ((count > graph->sums.count && !array_extend(walk_arena(walk), &graph->sums, count)) ||
        !function_counter_init(&counter, &walk->stacks.tree, count + 1))
        return;
    for (size_t i = 0; i < walk->samples.count; i++)
        function_counter_add(&counter, walk->samples.items[i].stack, walk_weighted(walk, &walk->samples.items[i]));
    for (uint32_t call; function_counter_take(&counter, &call, &sums);)
        wide_amount_add(&graph->sums.items[call - 1], sums.cumulative);
}

void call_graph_init(struct call_graph *graph, const struct scope *scope, struct view *view, id_array numbers)
{
    *graph = (struct call_graph){walk_make(scope, view, add_part), {view->tree.arena, numbers}};
}
