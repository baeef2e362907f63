/* query/call_graph.h: the calls between some chosen functions. A call passes over the functions that were not chosen.
 * As in pprof, it counts once for each stack, and a function that calls itself makes none. All of its memory is in the
 * arena of its view. */
#pragma once

#include "query/walk.h"

struct edge {
    struct edge_key {
        uint32_t caller, callee; /* These are the numbers of two chosen functions. */
    } key;
    struct wide_amount sum; /* It is to be divided by walk_divisor(). */
    bool is_direct;         /* In some stack, no other frame lies between the two. */
};

struct call_graph {
    struct walk walk; /* Give all the parts to its consumer. */
    id_array numbers; /* For each frame of the view, this is its number from 1, or 0 if it was not chosen. */
    TABLE(struct edge) edges;
};

/* Borrows its arguments. Frames beyond the end of `numbers` are not chosen. */
void call_graph_init(struct call_graph *graph, const struct scope *scope, struct view *view, id_array numbers);
