/* query/statistics.h: tests whether two rates differ by more than the variation between their windows explains.
 * docs/reports.md describes the method. */
#pragma once

#include "core/arena.h"

/* These are sums over the windows of one side. `t` is a window's length in seconds, and `x` is a function's value in
 * it. Two letters stand for a product, so `xt` is the sum of x * t. */
struct time_sums {
    double windows, t, tt;
};

struct value_sums {
    double x, xx, xt;
};

struct side_sums {
    struct time_sums time;
    struct value_sums value;
    double sample_size; /* One random sample adds this much to `x`. It is 0 if the values are not sampled. */
};

static inline double statistics_rate(struct side_sums side)
{
    return side.time.t > 0 ? side.value.x / side.time.t : 0;
}

/* Whether anything is known of how much a side varies. */
bool statistics_can_test(struct side_sums side);
/* Returns the two-sided probability of seeing so large a difference if the true rates are equal. statistics_can_test()
 * must hold for both sides. */
double statistics_p_value(struct side_sums base, struct side_sums now);
/* Returns the two-sided tail probability of Student's t distribution. */
double statistics_t_tail(double t, double degrees_of_freedom);
/* Applies Holm's method, which limits the chance of any false finding to `risk`. Returns the largest p-value that is
 * significant, or a negative number if none is. It sorts `p_values`. */
double statistics_cutoff(double *p_values, size_t count, double risk);
