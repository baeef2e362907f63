/* report/top.h: the frames that cost most, as text, JSON or CSV. */
#pragma once

#include "query/ranking.h"

void top_write(const struct summary *summary, ranked_array rows, const struct output *output);
/* The four columns of a heap profile side by side. The summaries are of `heap` and of `alloc`, and share a view. */
void top_write_heap(const struct summary summaries[2], const struct output *output);
