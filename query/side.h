/* query/side.h: measures every function on one side of a comparison, and keeps the sums that the tests of its rate and
 * its share need. All of its memory is in the arena of the view. */
#pragma once

#include "core/function_totals.h"
#include "query/dataset.h"
#include "query/statistics.h"
#include "query/walk.h"

/* No function has frame 0, so it stands for the total. */
#define COMPARISON_TOTAL 0

enum measure_kind { MEASURE_SELF, MEASURE_CUMULATIVE, MEASURE_KIND_COUNT };

/* What one function took on one side. */
struct compared_sums {
    struct value_sums sums[MEASURE_KIND_COUNT];
    double cut[MEASURE_KIND_COUNT]; /* Thinning has cut this off its stacks, so it is in no measurement. */
    double in_hour[MEASURE_KIND_COUNT];
};

/* The length of one measurement, and the value of all its samples. */
struct extent {
    double t, total;
};

/* The measurements of the series that have one grouping_process(). */
struct process_time {
    uint64_t process;
    struct time_sums sums;
    struct extent in_hour;
};

/* The base or the selection. */
struct side {
    struct walk walk; /* Give all the parts to its consumer, and then call walk_finish(). */
    /* Each hour is one measurement, which members named `in_hour` add up. Otherwise each window is one. */
    bool measures_hours;
    /* A measurement's total takes the place of its time, so that each rate is a share of the total. */
    bool measures_shares;
    int64_t hour_end_ms;
    int64_t window_count;                     /* The windows that share a measurement in a short range count as one. */
    TABLE(struct process_time) process_times; /* The first is that of all series, whose `process` is 0. */
    ARRAY(struct compared_sums) functions;    /* It is indexed by the rows of the view's grouping. */
    double seconds;                           /* This is the observed time, also if shares are measured. */
    double sampled_value, sampled_count;      /* Their ratio is the mean value of one sample. */
};

/* Borrows its arguments. */
struct side side_make(const struct scope *scope, struct view *view, bool measures_shares);
/* Finds out whether the side has data in enough hours for each hour to be one measurement. */
bool side_count_hours(const struct side *side, struct dataset *dataset, bool *are_enough, struct error *err);
/* Makes each hour one measurement. Call it before the side is read. */
void side_measure_hours(struct side *side);
/* Adds the current hour to the sums. Call it after the side has been read, for the last one. */
void side_end_hour(struct side *side);
/* Returns the sums for one row of the view's grouping. */
struct side_sums side_sums_of(const struct side *side, uint32_t row, enum measure_kind kind);
