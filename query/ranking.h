/* query/ranking.h: self and cumulative values for each frame of a summary. */
#pragma once

#include "query/summary.h"

#define RANKING_MAX_SUMMARIES 2

struct ranked_key {
    uint32_t frame, group;
};

struct ranked {
    struct ranked_key key;
    /* For each summary. A recursive frame counts once for each stack. */
    struct amount self[RANKING_MAX_SUMMARIES], cumulative[RANKING_MAX_SUMMARIES];
    const struct summary_row *last_row;
};

typedef ARRAY(struct ranked) ranked_array;

/* The summaries share a view, and the result is in its arena. It is in the order that `output` asks for: the largest
 * first, by the first summary and then the next, and then by name. */
ranked_array ranking_make(const struct summary *summaries, size_t count, const struct output *output);
/* Puts rows that were made otherwise in that order. */
void ranking_sort(ranked_array *rows, const struct call_tree *tree, const struct output *output);
