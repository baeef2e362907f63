/* query/statistics.h: tests whether two rates, or two shares of a total, differ by more than the variation between
 * their windows explains. docs/comparing.md describes the method. */
#pragma once

#include "core/arena.h"

/* With fewer windows than this, a side does not show how much it varies. */
#define STATISTICS_LEAST_WINDOWS 3
/* The noise of sampling is known from theory. As a guide to the whole variation, it is trusted like this many windows.
 */
#define SAMPLING_DEGREES_OF_FREEDOM 4.0

/* These are sums over the windows of one side. `t` is a window's length in seconds, `total` is the value of all its
 * samples, and `x` is a function's value in it. Two letters stand for a product, so `xt` is the sum of x * t. */
struct time_sums {
    double windows, t, tt;
    double busy_windows, total; /* A window is busy if its total is positive. */
};

struct value_sums {
    double x, xx, xt, xx_per_t, xx_per_total;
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

static inline double statistics_share(struct side_sums side)
{
    return side.time.total > 0 ? side.value.x / side.time.total : 0;
}

/* Whether anything is known of how much a side varies. */
bool statistics_can_test(struct side_sums side);
/* Returns the two-sided probability of seeing so large a difference if the true rate of `now` is `factor` times that of
 * `base`. statistics_can_test() must hold for both sides. */
double statistics_rate_p_value(struct side_sums base, struct side_sums now, double factor);

/* A value that varies like a count of independent events of one size has a variance of `size` times its mean. */
struct dispersion {
    double size, degrees_of_freedom;
};

/* An amount, and what it would be proportional to if nothing had changed, such as a time or a total. */
struct exposed {
    double amount, exposure;
};

/* Returns the Poisson deviance, which measures how far two amounts are from being proportional to their exposures. It
 * is in the unit of the amounts. */
double statistics_deviance(struct exposed a, struct exposed b);
/* Does the same for two shares. Each exposure is the total that its amount is a part of. */
double statistics_share_deviance(struct exposed a, struct exposed b);
/* Returns the two-sided probability of so large a deviance if nothing has changed. */
double statistics_deviance_p_value(double deviance, struct dispersion dispersion);

/* Estimates how much a function's share of the total varies within both sides. Its degrees of freedom are 0 if that is
 * unknown. */
struct dispersion statistics_share_dispersion(struct side_sums base, struct side_sums now);

enum load_response { LOAD_RESPONSE_UNKNOWN, LOAD_IGNORED, LOAD_FOLLOWED };

/* Says whether a function clearly keeps its rate, or else its share, while the total varies within the sides. */
enum load_response statistics_load_response(struct side_sums base, struct side_sums now);

/* Returns the two-sided tail probability of Student's t distribution. */
double statistics_t_tail(double t, double degrees_of_freedom);
