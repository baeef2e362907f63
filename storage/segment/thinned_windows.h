/* storage/segment/thinned_windows.h: the first step of thinning, which decides what windows the result has, and where
 * each window of the input goes. It is private to the block codec. */
#pragma once

#include "core/profile.h"

/* A window of the input. */
struct source_window {
    struct window window; /* Its series is one of the result. Its times are those of its base (core/processes.h). */
    uint32_t base_series;
    int64_t scale_ns; /* This is its profile_window_scale_ns(). */

    /* thinned_windows_plan() sets these two. */
    uint32_t target; /* This is the window of the result that its samples go to, or NO_ID if they count for nothing. */
    int64_t weight;  /* Its samples are multiplied by this, which is 1, or the milliseconds of a gauge's snapshot. */

    bool is_long_pause;
};

/* Start with `result` set to an empty profile. All memory is in that profile's arena, where a failure shows. */
struct thinned_windows {
    struct profile *result;
    ARRAY(struct source_window) sources;
    ARRAY(int64_t) divisors; /* The sums of each window of the result are to be divided by this. */
};

/* Appends the windows of `input`, which was read with READ_TOTALS, to the sources. */
void thinned_windows_add(struct thinned_windows *plan, const struct profile *input);
/* Adds the windows to the result. `earlier` may be NULL, and is explained in struct thinning. */
void thinned_windows_plan(struct thinned_windows *plan, const struct profile *earlier);
