/* report/flame.h: a flame graph's data as pprof's web view has it, in JSON. docs/reports.md gives the members. */
#pragma once

#include "query/summary.h"

/* The summary's view is `by_source`. */
void stack_set_write(const struct summary *summary, const struct output *output);
/* The colour of a function: a number of 20 bits that depends only on its package. */
uint32_t stack_set_color(const char *function_name);
