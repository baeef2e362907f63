/* report/summary.h: a selection added up over time, one row for each stack. Most reports are made from this. */
#pragma once

#include "report/coverage.h"
#include "report/selection.h"
#include "report/view.h"

struct summary_key {
    uint32_t node;
    uint32_t group; /* A string of the view's tree; 0 unless grouped. */
};

struct summary_row {
    struct summary_key key;
    int64_t value, count;
};

struct summary_sum {
    struct summary_key key;
    int128_t value, count; /* A gauge's are multiplied by the time that they stand for. */
};

struct summary {
    struct consumer consumer; /* Give it all the parts, then call summary_finish(). */
    const struct scope *scope;
    const char *group_by; /* "service", "instance", "thread", a label, or NULL. */
    struct arena *arena;
    struct view view;
    TABLE(struct summary_sum) sums;
    struct coverage coverage;

    /* Set by summary_finish(). Rows are in the order of their stacks' names, whatever order the data came in. */
    ARRAY(struct summary_row) rows;
    int64_t total, total_count;
    int64_t absolute_total; /* What percentages refer to. It differs from the total only if a value is negative. */
    int64_t observed_ms;

    /* What the total comes to as time, if it counts samples and all their periods are known. */
    bool has_time;
    int128_t total_ns;
    int64_t period_ns; /* 0 unless all windows have the same. */
    bool has_windows;
};

/* Borrows its arguments. `summary` must not move. */
bool summary_init(struct summary *summary, const struct scope *scope, const struct view_options *view,
                  const char *group_by, struct arena *arena, struct error *err);
bool summary_finish(struct summary *summary, struct error *err);
/* Replaces the contents of `frames` with those of a node, from the root down. */
void summary_stack(const struct summary *summary, uint32_t node, id_array *frames);

static inline const struct call_tree *summary_tree(const struct summary *summary)
{
    return &summary->view.tree;
}
