/* report/tree.h: a call tree as compact JSON, which the web UI draws as a flame graph. docs/api.md lists the
 * members. */
#pragma once

#include "report/reports.h"

/* It must not move. */
struct drawn_tree {
    struct summary summary;
    const struct report_run *run;
    bool has_table;
    ranked_array table; /* These are the functions with the largest cumulative values. */
};

/* Reads the run's scope. With `wants_table`, it adds a table if the tree's own nodes would not give the right one. */
bool tree_read(struct report_run *run, bool wants_table, struct drawn_tree *tree, struct error *err);
bool tree_write_json(const struct drawn_tree *tree, const struct output *output, struct error *err);
/* The colour of a function in a flame graph, as pprof chooses it: 20 bits that depend only on its package. */
uint32_t function_color(const char *function_name);
