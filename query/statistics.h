/* query/statistics.h: whether two rates differ by more than their windows do. docs/reports.md gives the method. */
#pragma once

#include "core/arena.h"

/* Sums over the windows of one side. `t` is a window's length, and `x` what a function took in it. */
struct time_sums {
    double windows, t, tt;
};

struct value_sums {
    double x, xx, xt;
};

struct side_sums {
    struct time_sums time;
    struct value_sums value;
    double sample_size; /* What one random sample adds to `x`; 0 if values are not counts of such. */
};

static inline double statistics_rate(struct side_sums side)
{
    return side.time.t > 0 ? side.value.x / side.time.t : 0;
}

/* Whether anything is known of how much a side varies. */
bool statistics_can_test(struct side_sums side);
/* The two-sided probability of so large a difference if there is none. Both sides can be tested. */
double statistics_p_value(struct side_sums base, struct side_sums now);
/* Of Student's t, two-sided. */
double statistics_t_tail(double t, double degrees_of_freedom);
/* Holm's method: the largest of the values that counts, such that any false one among them has the chance `risk`.
 * Negative if none does. Sorts `p_values`. */
double statistics_cutoff(double *p_values, size_t count, double risk);
