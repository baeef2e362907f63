/* query/grouped_series.h: a selection over time, with one line of points for each combination of the values of some
 * labels. It reads only the totals of windows, and no stacks. */
#pragma once

#include "query/walk.h"

#define GROUP_MAX_LABELS 8

struct group_point {
    int64_t end_ms; /* The point's step ends here. Steps are counted from the start of the range. */
    double value;   /* It is the sum of a delta, or the mean of a gauge. */
};

struct series_group {
    struct group_key {
        uint32_t values[GROUP_MAX_LABELS]; /* These are strings of the view's tree. */
    } key;
    const char *values[GROUP_MAX_LABELS]; /* A value is empty if the group lacks that label. */
    ARRAY(struct group_point) points;     /* Only steps with data have a point. The earliest is first. */
    double sum;
};

struct step_sum {
    struct step_key {
        int64_t group, end_ms;
    } key;
    int128_t value; /* For a gauge, it is multiplied by the time that it stands for. */
    struct observation observation;
};

struct grouped_series {
    struct walk walk;        /* Give all the parts to its consumer, and then call grouped_series_finish(). */
    struct string_list keys; /* Each is the key of a label, or "service" or "instance". */
    int64_t step_ms;
    TABLE(struct series_group) groups; /* grouped_series_finish() puts the largest first. */
    TABLE(struct step_sum) sums;
};

/* Borrows its arguments, and lives in the view's arena. */
void grouped_series_init(struct grouped_series *grouped, const struct scope *scope, struct view *view,
                         struct string_list keys, int64_t step_ms);
bool grouped_series_finish(struct grouped_series *grouped, struct error *err);
