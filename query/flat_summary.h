/* query/flat_summary.h: ranks the functions of a selection without merging its stacks. The result equals that of
 * ranking_make(), and takes a fraction of the time and memory. */
#pragma once

#include "query/ranking.h"

struct flat_summary {
    /* It gets totals but no rows. Give all the parts to its walk, and then call flat_summary_finish(). */
    struct summary summary;
    bool has_negative; /* Values can cancel each other, so the caller must use a full summary instead. */
    ARRAY(struct function_sums) functions; /* It is indexed by the view's frames. */
    struct amount *node_amounts;           /* It is indexed by the nodes of the current part. */
};

/* Returns false if the scope or the view needs whole stacks. Borrows its arguments. */
bool flat_summary_init(struct flat_summary *flat, const struct scope *scope, struct view *view);
/* The result lives in the view's arena, where a failure shows. */
ranked_array flat_summary_finish(struct flat_summary *flat, struct ranking_order order);
