/* query/ranking.h: the self and cumulative amounts of each frame in each group, with the largest first. It keeps no
 * stacks. All of its memory is in the arena of its view, where a failure shows. */
#pragma once

#include "core/function_totals.h"
#include "query/walk.h"

#define RANKING_MAX_COLUMNS 2

struct ranking {
    struct walk walk;                      /* Give all the parts to its consumer, and then call walk_finish(). */
    ARRAY(struct wide_function_sums) sums; /* It is indexed by the rows of the view's grouping. */
    int64_t rounded_samples; /* So many of its samples are rounded means, whose function totals are not rounded. */
};

/* One frame within one group. It has a pair of amounts for each ranking. */
struct ranked {
    struct row_key key;
    struct amount self[RANKING_MAX_COLUMNS], cumulative[RANKING_MAX_COLUMNS];
};

typedef ARRAY(struct ranked) ranked_array;

/* Rows are ordered by the magnitude of a value in the first ranking, then in the next, and then by name. */
struct ranking_order {
    bool by_cumulative; /* The value is the cumulative one, and not self. */
    bool by_mean;       /* The value is divided by its count. */
};

/* The value of one sample on average, or the whole value if there is no count. */
static inline int64_t amount_mean(struct amount amount)
{
    return amount.count ? amount.value / amount.count : amount.value;
}

/* Borrows its arguments. */
void ranking_init(struct ranking *ranking, const struct scope *scope, struct view *view);
/* Puts `count` finished rankings, which share a view, side by side. The self amounts of each add up to its total. */
ranked_array ranking_rows(const struct ranking *rankings, size_t count, struct ranking_order order);
