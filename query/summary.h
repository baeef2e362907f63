/* query/summary.h: a selection added up over time, one row for each stack. Most reports are made from this. */
#pragma once

#include "query/observation.h"
#include "query/walk.h"

struct summary_key {
    uint32_t node;
    uint32_t group; /* A string of the view's tree; 0 unless grouped. */
};

struct summary_row {
    struct summary_key key;
    struct amount amount;
};

struct summary_sum {
    struct summary_key key;
    int128_t value, count; /* A gauge's are multiplied by the time that they stand for. */
};

struct summary {
    struct walk walk; /* Give its consumer all the parts, then call summary_finish(). */
    const struct scope *scope;
    const char *group_by; /* "service", "instance", "thread", a label, or NULL. */
    struct arena *arena;  /* The view's. */
    TABLE(struct summary_sum) sums;
    struct observation observation;
    id_array stack;       /* Scratch. */
    id_array sum_of_node; /* For those with no group: the place in `sums`, plus 1. */

    /* Set by summary_finish(). Rows are in the order of their stacks' names, whatever order the data came in. */
    ARRAY(struct summary_row) rows;
    struct amount total;
    struct amount
        absolute_total; /* What percentages refer to. It differs from the total only if a value is negative. */

    double total_ns; /* If the scope is also time. */
    bool has_samples;
    int64_t period_ns; /* 0 unless all windows have the same. */
};

/* Borrows its arguments. Several summaries may share a view, and so their frames. */
void summary_init(struct summary *summary, const struct scope *scope, struct view *view, const char *group_by);
/* For a walk that adds up the samples of a step by itself: notes what they came to. */
void summary_observe(struct summary *summary, const struct selected_window *selected, int128_t window_value);
bool summary_finish(struct summary *summary, struct error *err);
/* Replaces the contents of `frames` with those of a node, from the root down. */
void summary_stack(const struct summary *summary, uint32_t node, id_array *frames);

static inline const struct call_tree *summary_tree(const struct summary *summary)
{
    return &summary->walk.view->tree;
}
