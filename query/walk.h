/* query/walk.h: goes through the selected windows of one part after another. Every report that adds up starts here, so
 * all of them count the same samples in the same way. */
#pragma once

#include "query/observation.h"
#include "query/selection.h"
#include "query/view.h"

/* A selected window. */
struct selected_window {
    const struct profile *part;
    const struct window *window;
    const struct series *series;
    const struct sample *samples;
    size_t sample_count;
    int64_t weight; /* The milliseconds that a gauge stands for; otherwise 1. Below 2^32. */
    int64_t factor;
};

struct walk {
    struct consumer consumer;
    const struct scope *scope;
    struct view *view;
    void (*visit)(struct walk *walk, const struct selected_window *selected);
    void (*end_part)(struct walk *walk, const struct profile *part); /* May be NULL. */
    bool skips_stacks;                                               /* It never calls view_node(). */
};

/* Borrows its arguments. A failure in `visit` must show in the view's arena. */
struct walk walk_make(const struct scope *scope, struct view *view,
                      void (*visit)(struct walk *, const struct selected_window *));

/* In the scope's unit, and not yet weighted. */
static inline int64_t walk_value(const struct walk *walk, const struct selected_window *selected,
                                 const struct sample *sample)
{
    return walk->scope->selection->use_counts ? sample->count
                                              : clamp_to_int64((int128_t)sample->value * selected->factor);
}

/* Adds the step to `observation`, with `value` as the sum of the samples that count. */
void walk_observe(const struct walk *walk, const struct selected_window *selected, double value,
                  struct observation *observation);
