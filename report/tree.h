/* report/tree.h: a whole call tree as compact JSON, which the web UI draws as a flame graph. docs/api.md lists the
 * members. */
#pragma once

#include "query/summary.h"
#include "report/output.h"

bool tree_write_json(const struct summary *summary, const struct output *output, struct error *err);
/* The colour of a function in a flame graph, as pprof chooses it: 20 bits that depend only on its package. */
uint32_t function_color(const char *function_name);
