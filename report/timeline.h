/* report/timeline.h: a selection over time, as a chart for the terminal, JSON or CSV. */
#pragma once

#include "core/gap.h"
#include "query/observation.h"
#include "query/walk.h"

#define TIMELINE_MAX_POINTS 20000

struct timeline_point {
    int128_t value, count; /* A gauge's are multiplied by the time that they stand for. */
    struct observation observation;
};

struct timeline {
    struct walk walk; /* Give its consumer all the parts, then call timeline_write(). */
    const char *function;
    int64_t step_ms;
    int64_t first_end_ms; /* Point n has the windows that end in the step up to first_end_ms + n * step_ms. */
    struct timeline_point *points;
    size_t point_count;
    struct timeline_point whole;
    byte_array verdicts; /* For each node of the view: whether the function is on its stack. */
};

/* With a `function`, only the stacks that have it count. A `step_ms` of 0 chooses a round one that gives at most
 * `wanted_points`. Borrows its arguments. */
bool timeline_init(struct timeline *timeline, const struct scope *scope, struct view *view, const char *function,
                   int64_t step_ms, size_t wanted_points, struct error *err);
void timeline_write(struct timeline *timeline, gap_array gaps, const struct output *output);
