/* query/call_graph.h: the calls between some chosen functions. A call passes over the functions that were not chosen,
 * and counts once for each stack. All of its memory is in the arena of its view. */
#pragma once

#include "core/calls.h"
#include "query/walk.h"

struct call_graph {
    struct walk walk; /* Give all the parts to its consumer. */
    struct call_table table;
    ARRAY(struct wide_amount) sums; /* There is one for each call. It is to be divided by walk_divisor(). */
};

/* Borrows its arguments. `numbers` has a number from 1 for each frame of the view that is chosen, and otherwise 0. */
void call_graph_init(struct call_graph *graph, const struct scope *scope, struct view *view, id_array numbers);
