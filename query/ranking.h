/* query/ranking.h: the self and cumulative amounts of each frame of a summary, with the largest first. */
#pragma once

#include "query/summary.h"

#define RANKING_MAX_SUMMARIES 2

struct ranked_key {
    uint32_t frame, group;
};

/* One frame within one group. It has a pair of amounts for each summary. */
struct ranked {
    struct ranked_key key;
    struct amount self[RANKING_MAX_SUMMARIES], cumulative[RANKING_MAX_SUMMARIES];
};

typedef ARRAY(struct ranked) ranked_array;

/* Rows are ordered by the magnitude of a value in the first summary, then in the next, and then by name. */
struct ranking_order {
    bool by_cumulative; /* The value is the cumulative one, and not self. */
    bool by_mean;       /* The value is divided by its count. */
};

/* The value of one sample on average, or the whole value if there is no count. */
static inline int64_t amount_mean(struct amount amount)
{
    return amount.count ? amount.value / amount.count : amount.value;
}

/* The summaries must be finished, and share a view. The result lives in the view's arena, where a failure shows. */
ranked_array ranking_make(const struct summary *summaries, size_t count, struct ranking_order order);
/* Sorts rows that were added up elsewhere. Their frames and groups belong to `tree`. */
void ranking_sort(ranked_array *rows, const struct call_tree *tree, struct ranking_order order);
