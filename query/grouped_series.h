/* query/grouped_series.h: a selection over time, with a line for each set of values of some labels. */
#pragma once

#include "query/walk.h"

#define GROUP_MAX_LABELS 8

struct group_point {
    int64_t end_ms; /* Of its step. Steps are counted from the start of the range. */
    double value;   /* The sum of a delta, or the mean of a gauge. */
};

struct series_group {
    struct group_key {
        uint32_t values[GROUP_MAX_LABELS];
    } key;
    const char *values[GROUP_MAX_LABELS]; /* Empty for a label that it lacks. */
    ARRAY(struct group_point) points;     /* Only those with data, in order. */
    double sum;
};

struct step_sum {
    struct step_key {
        int64_t group, end_ms;
    } key;
    int128_t value; /* A gauge's is multiplied by the time that it stands for. */
    struct observation observation;
};

struct grouped_series {
    struct walk walk; /* Give its consumer all the parts, then call grouped_series_finish(). It needs no stacks. */
    struct string_list keys; /* Each is the key of a label, or "service" or "instance". */
    int64_t step_ms;
    TABLE(struct series_group) groups; /* Once finished, the largest first. */
    TABLE(struct step_sum) sums;
};

/* Borrows its arguments, and lives in the view's arena. */
void grouped_series_init(struct grouped_series *grouped, const struct scope *scope, struct view *view,
                         struct string_list keys, int64_t step_ms);
bool grouped_series_finish(struct grouped_series *grouped, struct error *err);
