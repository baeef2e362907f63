/* report/diff.h: a finished comparison, as text, JSON or CSV. */
#pragma once

#include "query/comparison.h"

void diff_write(const struct comparison *comparison, const struct output *output);
