/* query/walk.h: visits the selected windows of one part after another. Every report that adds up samples does so
 * through a walk, so they all count the same samples in the same way.
 *
 * A walk is the first member of the structure that does the adding up, so its callbacks can cast it to that. */
#pragma once

#include "query/observation.h"
#include "query/selection.h"
#include "query/view.h"

/* A window that is in the scope, with its samples. It is valid during one call of `visit`. */
struct selected_window {
    const struct profile *part;
    const struct window *window;
    const struct series *series;
    const struct sample *samples;
    size_t sample_count;
    struct placement placement; /* It is all zeros unless the scope has a presence. */
    /* A gauge stands for this many milliseconds of the range. For other kinds it is 1, or 0 for a window that ends
     * outside the range, which is visited only if the selection wants steps. */
    int64_t weight;
    struct time_range observed; /* The window adds this to the time that the selection was observed. */
    int64_t factor;             /* It converts the samples' values to the scope's unit. */
};

struct walk {
    struct consumer consumer;
    const struct scope *scope;
    struct view *view;
    void (*visit)(struct walk *walk, const struct selected_window *selected);
    void (*end_part)(struct walk *walk, const struct profile *part); /* It may be NULL. */
    bool skips_stacks;                                               /* `visit` never calls view_node(). */

    TABLE(uint64_t) counter_series; /* It has a key for each series of lifetime counters that has been visited. */
    bool repeats_counters;          /* One of those had several snapshots, each of which includes the one before. */
    struct time_range thinned; /* The thinned windows that have counted lie in this time. It is inverted for none. */
};

/* Borrows its arguments. A failure in `visit` must show in the view's arena. */
struct walk walk_make(const struct scope *scope, struct view *view,
                      void (*visit)(struct walk *, const struct selected_window *));

/* Returns a sample's value in the scope's unit. It is not yet multiplied by the window's weight. */
static inline int64_t walk_value(const struct walk *walk, const struct selected_window *selected,
                                 const struct sample *sample)
{
    return walk->scope->selection->use_counts ? sample->count
                                              : clamp_to_int64((int128_t)sample->value * selected->factor);
}

/* Converts a value of the window from the scope's unit to that of its rates. */
static inline double walk_rate_value(const struct walk *walk, const struct selected_window *selected, double value)
{
    return walk->scope->is_also_time ? value * (double)selected->window->period_ns : value;
}

/* Adds the window to `observation`. `value` is the sum of those of its samples that count. */
void walk_observe(const struct walk *walk, const struct selected_window *selected, double value,
                  struct observation *observation);
