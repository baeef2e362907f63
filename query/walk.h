/* query/walk.h: finds the samples of one part after another that count, and keeps their total. Every report reads
 * through a walk, so they all count the same samples in the same way.
 *
 * A walk is the first member of the structure that adds up the samples, so its callbacks can cast it to that. */
#pragma once

#include "query/observation.h"
#include "query/selection.h"
#include "query/stacks.h"

/* A sample that the selection and the view keep. */
struct counted_sample {
    /* It is a chain of the walk's stacks. It is valid if the walk needs stacks and the part has them. */
    uint32_t stack;
    uint32_t group;
    uint32_t window;      /* It is an index into the walk's `windows`. */
    uint32_t next;        /* A group_lists links samples by this. */
    struct amount amount; /* Its value is in the scope's unit, and not yet multiplied by the window's weight. */
};

/* A window that is in the scope. */
struct selected_window {
    const struct window *window;
    const struct series *series;
    struct placement placement; /* It is all zeros unless the scope has a presence. */
    /* A gauge stands for this many milliseconds of the range. For other kinds it is 1, or 0 for a window that ends
     * outside the range, which is listed only if the selection wants steps. */
    int64_t weight;
    struct time_range observed; /* The window adds this to the time that the selection was observed. */
    int64_t factor;             /* It converts the samples' values to the scope's unit. */
    uint64_t instance;          /* It is the observation_key() of its series. */
    uint32_t group;             /* It is the group of all its samples, or NO_ID if they can differ. */
    uint64_t process;           /* It is the grouping_process() of its series. */

    struct counted_sample *samples;
    size_t sample_count;
    struct amount total; /* This is the sum of those samples. */
    struct amount whole; /* This is the sum of all its samples, whether they count or not. */
};

struct walk {
    struct consumer consumer;
    const struct scope *scope;
    struct view *view;
    /* Adds up the members that are about the current part. It may lower the totals of the windows. A failure must show
     * in one of the view's arenas. */
    void (*add_part)(struct walk *walk, const struct profile *part);
    bool needs_stacks;
    /* Unless this is NULL, it says whether one stored sum may stand for both windows. `a` and `b` can be the same. */
    bool (*can_add)(const struct walk *walk, const struct selected_window *a, const struct selected_window *b);

    /* These are about the current part, and live in the view's scratch arena. */
    ARRAY(struct selected_window) windows;
    uint32_t *window_indexes; /* For each window of the part, this is its index in `windows`, or NO_ID. */
    ARRAY(struct counted_sample) samples;
    struct stacks stacks;

    /* These are about all the parts so far. */
    struct observation observation;
    struct wide_amount sum; /* A gauge's samples are multiplied by their weights. */
    double total_ns;        /* It is the total as time, and is valid if the scope has `is_also_time`. */
    bool has_samples, has_negative;
    int64_t period_ns;              /* It is the sampling period, or 0 unless all windows with samples have the same. */
    TABLE(uint64_t) counter_series; /* It has a key for each series of lifetime counters that has been visited. */
    bool repeats_counters;          /* One of those had several snapshots, each of which includes the one before. */
    struct time_range thinned; /* The thinned windows that have counted lie in this time. It is inverted for none. */

    /* walk_finish() sets these. */
    struct amount total;
    /* Percentages refer to this sum of magnitudes. It differs from the total only once a summary has found stacks with
     * negative values. */
    struct amount absolute_total;
};

/* Borrows its arguments. It needs stacks, and reads all samples, unless the caller changes that. */
struct walk walk_make(const struct scope *scope, struct view *view,
                      void (*add_part)(struct walk *, const struct profile *));
/* Call it once, after all parts have been read. */
void walk_finish(struct walk *walk);
/* Returns what the sums of a finished walk are divided by. For a gauge, that gives their means. */
int64_t walk_divisor(const struct walk *walk);

static inline struct arena *walk_arena(const struct walk *walk)
{
    return walk->view->tree.arena;
}

static inline struct wide_amount walk_weighted(const struct walk *walk, const struct counted_sample *sample)
{
    int64_t weight = walk->windows.items[sample->window].weight;

    return (struct wide_amount){(int128_t)sample->amount.value * weight, (int128_t)sample->amount.count * weight};
}

/* Converts a value of the window from the scope's unit to that of its rates. */
static inline double walk_rate_value(const struct walk *walk, const struct selected_window *selected, double value)
{
    return walk->scope->is_also_time ? value * (double)selected->window->period_ns : value;
}

/* Whether the samples of the selection must be read in order to put them into groups, or to select them. */
bool walk_looks_into_windows(const struct walk *walk);

/* Returns what the current part's function totals are to be multiplied by, or 0 if they do not apply. */
double walk_weigh_function_totals(const struct walk *walk, const struct profile *part);
/* Converts a stored sum, which is for the class of the window `selected`, in the same way as walk_weighted(). */
struct wide_amount walk_convert_sum(const struct walk *walk, const struct selected_window *selected,
                                    struct amount amount, double weight);
