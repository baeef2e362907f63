/* report/folded.h: collapsed stacks, one "root;...;leaf value" a line, as flame graph tools read them. */
#pragma once

#include <stdio.h>

#include "report/summary.h"

bool folded_write(const struct summary *summary, FILE *out, struct error *err);
