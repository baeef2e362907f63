/* query/summary.h: a selection added up over time, with one row for each stack. Most reports are made from a summary.
 * All of its memory is in the arena of its view. */
#pragma once

#include "query/observation.h"
#include "query/walk.h"

struct summary_key {
    uint32_t node;
    uint32_t group; /* It is a string of the view's tree, or 0 for no group. */
};

struct summary_row {
    struct summary_key key;
    struct amount amount;
};

struct summary_sum {
    struct summary_key key;
    int128_t value, count; /* For a gauge, these are multiplied by the time that they stand for. */
};

/* What thinning has cut off of one function, in the scope's unit. For a gauge, it is multiplied by milliseconds. */
struct cut_function {
    uint64_t frame;
    struct wide_amount self, cumulative;
};

/* As `group_by`, this groups by the whole set of attributes. No label or attribute can have it as its key. */
#define GROUP_BY_ALL_ATTRIBUTES ""

struct summary {
    struct walk walk; /* Give all the parts to its consumer, and then call summary_finish(). */
    const struct scope *scope;
    const char *group_by; /* It is "service", "instance", "thread", the key of a label or an attribute, or NULL. */
    struct arena *arena;
    TABLE(struct summary_sum) sums;
    struct observation observation;
    id_array stack;       /* It is scratch space for one stack. */
    id_array sum_of_node; /* Without groups, this gives each node's index in `sums` plus 1, or 0 if it has none. */
    TABLE(struct cut_function) cut_functions; /* A ranking adds these to what the stacks give. */

    /* These are about the current part. */
    uint32_t *group_of_set; /* This gives the group plus 1 for each set of attributes, or 0 until it is needed. */
    int64_t part_weight;    /* This is the sum of the weights of its windows that are not idle. */

    /* summary_finish() sets these. The rows are in the order of tree_order(), whatever order the data came in. */
    ARRAY(struct summary_row) rows;
    struct amount total;
    /* Percentages refer to this sum of magnitudes. It differs from the total only if a value is negative. */
    struct amount absolute_total;

    double total_ns; /* It is the total as time, and is valid if the scope has `is_also_time`. */
    bool has_samples;
    int64_t period_ns; /* It is the sampling period, or 0 unless all windows with samples have the same. */
};

/* Borrows its arguments. Several summaries may share a view, and so their frames. */
void summary_init(struct summary *summary, const struct scope *scope, struct view *view, const char *group_by);
/* Records a window's time, period and total. It is for a walk that adds up the samples by itself. */
void summary_observe(struct summary *summary, const struct selected_window *selected, int128_t window_value);
/* Returns what the sums of a finished summary are divided by to give its rows. */
int64_t summary_divisor(const struct summary *summary);
/* Call it once, after all parts have been read. */
bool summary_finish(struct summary *summary, struct error *err);
/* Replaces the contents of `frames` with those of a node, from the root down. */
void summary_stack(const struct summary *summary, uint32_t node, id_array *frames);

static inline const struct call_tree *summary_tree(const struct summary *summary)
{
    return &summary->walk.view->tree;
}
