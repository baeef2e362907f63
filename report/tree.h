/* report/tree.h: a whole call tree in little JSON, for the page. The stack set repeats every stack's callers,
 * which is too much at 100,000 stacks. docs/api.md gives the members. */
#pragma once

#include "query/summary.h"

void tree_json_write(const struct summary *summary, const struct output *output);
