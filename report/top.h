/* report/top.h: the frames that cost most, as a table. */
#pragma once

#include <stdio.h>

#include "report/summary.h"

struct top_options {
    const char *unit; /* To show values in, or "auto". */
    size_t limit;     /* Of rows; 0 for all. */
};

bool top_write(const struct summary *summary, const struct top_options *options, FILE *out, struct error *err);
