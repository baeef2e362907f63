/* query/flat_summary.h: the ranking of a selection, made without merging its stacks. It is what ranking_make() would
 * give, in a fraction of the time and memory. */
#pragma once

#include "query/ranking.h"

struct flat_summary {
    struct summary summary; /* It gets no rows. Give its walk all the parts, then call flat_summary_finish(). */
    bool has_negative;      /* Stacks must then be merged after all, as their values cancel. */
    ARRAY(struct function_sums) functions; /* By the view's frame. */
    struct amount *node_amounts;           /* For the current part. */
};

/* False if the scope or the view needs whole stacks. Borrows its arguments. */
bool flat_summary_init(struct flat_summary *flat, const struct scope *scope, struct view *view);
/* A failure shows in the view's arena. */
ranked_array flat_summary_finish(struct flat_summary *flat, struct ranking_order order);
