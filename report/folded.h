/* report/folded.h: collapsed stacks, one "root;...;leaf value" a line, as flame graph tools read them. */
#pragma once

#include "query/summary.h"

void folded_write(const struct summary *summary, const struct output *output);
