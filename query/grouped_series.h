/* query/grouped_series.h: a selection over time, with one line of points for each combination of the values of the
 * keys that its view groups by. It reads only the totals of windows, unless it must select or group samples. */
#pragma once

#include "query/steps.h"

struct group_point {
    /* The point's step ends here. Steps are counted from the start of the range. A point at that very start has what
     * the first windows of a delta cover before the range, so that it does not raise the first step. */
    int64_t end_ms;
    double value; /* It is the sum of a delta, or the mean of a gauge. */
};

struct series_group {
    const char *values[GROUP_MAX_KEYS]; /* A value is empty if the group lacks that label. */
    ARRAY(struct group_point) points;   /* Only steps with data have a point. The earliest is first. */
    double sum;
};

struct grouped_series {
    struct walk walk;
    struct steps steps;                /* Each group is one of its lines. */
    ARRAY(struct series_group) groups; /* The largest is first. */
};

/* The result lives in the view's arena. A step that would give a line too many points is multiplied. */
bool grouped_series_read(struct grouped_series *grouped, struct dataset *dataset, const struct scope *scope,
                         struct view *view, int64_t step_ms, struct error *err);
