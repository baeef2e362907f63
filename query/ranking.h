/* query/ranking.h: the self and cumulative amounts of each frame in each group, with the largest first. It keeps no
 * stacks. All of its memory is in the arena of its view, where a failure shows. */
#pragma once

#include "core/function_totals.h"
#include "query/walk.h"

#define RANKING_MAX_COLUMNS 2

/* Start with `walk` set, and the rest zero. */
struct function_table {
    struct walk *walk;
    ARRAY(struct wide_function_sums) sums; /* It is indexed by the rows of the view's grouping. */
    int64_t rounded_samples; /* This many of its samples are rounded means, whose function totals are not rounded. */
};

/* Adds the walk's current part. That uses up the frames of its stacks, so nothing else can look at them afterwards. */
void function_table_add(struct function_table *table, const struct profile *part);

/* A table with a walk of its own. It must not move. */
struct ranking {
    struct walk walk; /* Give all the parts to its consumer, and then call walk_finish(). */
    struct function_table table;
};

/* One frame within one group. It has a pair of amounts for each table. */
struct ranked {
    struct row_key key;
    struct amount self[RANKING_MAX_COLUMNS], cumulative[RANKING_MAX_COLUMNS];
};

typedef ARRAY(struct ranked) ranked_array;

/* Rows are ordered by the magnitude of a value in the first table, then in the next, and then by name. */
struct ranking_order {
    bool by_cumulative;  /* The value is the cumulative one, and not self. */
    bool by_mean;        /* The value is divided by its count. */
    size_t sorted_count; /* Unless this is 0, only this many rows need to be in order. The rest follow in any. */
};

/* The value of one sample on average, or the whole value if there is no count. */
static inline int64_t amount_mean(struct amount amount)
{
    return amount.count ? amount.value / amount.count : amount.value;
}

/* Borrows its arguments. */
void ranking_init(struct ranking *ranking, const struct scope *scope, struct view *view);
/* Puts two tables side by side, whose walks are finished and share a view. `second` may be NULL. The self amounts of
 * each add up to its total. */
ranked_array ranking_rows(const struct function_table *first, const struct function_table *second,
                          struct ranking_order order);
