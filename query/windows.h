/* query/windows.h: a selection that is not added up over time: its windows, each with the samples that the view keeps.
 * A gauge is the exception. Each of its series becomes one window with its share of the mean level, so that the total
 * is that of any other report. All of its memory is in the arena of its view. */
#pragma once

#include "query/walk.h"

struct weighted_sample {
    struct weighted_key {
        uint32_t window, group, node, padding;
    } key;
    struct wide_amount sum;
};

/* It must not move. */
struct window_list {
    struct walk walk; /* Give all the parts to its consumer, and then call walk_finish() and window_list_finish(). */
    /* Its series, windows and samples have the ids of the view's tree, and not of its own. Their values are in the
     * scope's unit. */
    struct profile profile;
    TABLE(struct weighted_sample) levels; /* A gauge's samples are added up here. */
};

/* Borrows its arguments. The view must group by BY_THREAD_AND_ATTRIBUTES. */
bool window_list_init(struct window_list *list, const struct scope *scope, struct view *view, struct error *err);
/* Sorts the windows by series and time, and the samples by window. A gauge's windows get the time `range`. */
bool window_list_finish(struct window_list *list, struct time_range range, struct error *err);
