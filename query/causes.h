/* query/causes.h: reduces the hundreds of functions that grow together to the few that are the cause. A cause is the
 * first frame, from the root, at which the growth parts from code that did not change. Its callers and callees are
 * folded into it. With the sides swapped, the same finds why something has fallen. */
#pragma once

#include "query/summary.h"

/* A search looks at only this many suspects. The marked ones come first, and then the largest. */
#define CAUSES_MAX_SUSPECTS 768

/* A function of some size. Those that have not grown are listed too, because they show which work is not new. */
struct suspect {
    uint32_t frame;
    bool is_self;              /* It stands for the function's own code, and not for all that it calls. */
    double expected, observed; /* It would have had the first value if it had changed as the rest did. */
    double dispersion;         /* The variance of each of those values is this many times the value. */
    bool is_marked;            /* It has grown significantly. */
    size_t id;                 /* The caller may put anything here. */
    /* The search sets this if the function has only taken over work that was done under another, as after a renaming.
     */
    bool has_old_work;
};

struct cause {
    const struct suspect *suspect;
    /* These are the nearest function of the program that makes most of its calls, and the deepest that has most of
     * its growth. Each is 0 if there is none. */
    uint32_t caller, callee;
    size_t folded_count; /* This many other marked suspects grew because of it. */
};

typedef ARRAY(struct suspect) suspect_array;
typedef ARRAY(struct cause) cause_array;

struct cause_search {
    const struct summary *tree; /* It is a finished summary of the side that has more. It may be pruned. */
    uint32_t group;             /* Only the stacks of this group count. */
    /* A cause is then the last function of the program on its stacks. That suits a wait, which happens where its stack
     * ends, and any growth that has no unchanged code beside it. */
    bool prefers_leaves;
    size_t max_causes;
};

/* A function's own code is a suspect only if it is a small enough part of the whole to be told apart from that. */
static inline bool self_is_distinct(double self, double cumulative)
{
    return self > 0 && self < 0.8 * cumulative;
}

/* Returns the causes. It sorts `suspects`, and the causes point into them. They live in the arena of the tree,
 * where a failure shows. */
cause_array causes_find(const struct cause_search *search, suspect_array suspects);
