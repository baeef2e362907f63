/* query/statistics.c: Welch's t-test on two rates. Windows differ in length, so a rate is the ratio of two sums, and
 * its variance comes from the residuals x - rate * t. Where values are sampled, the noise of sampling is a floor under
 * that variance, which also allows a test with very few windows.
 *
 * Shares are tested by their deviance, divided by the dispersion that the windows show. That is the F-test of a
 * quasi-binomial model. Unlike a t-test, it suits a function that one side does not have at all. */
#include "query/statistics.h"

#include <math.h>

#define INTEGRATION_STEPS 512
/* Beyond this many degrees of freedom, the t distribution hardly changes. */
#define MOST_DEGREES_OF_FREEDOM 1000
/* A difference of less than this fraction is a rounding error. */
#define ROUNDING 1e-9
/* One model fits clearly better than another if its chi-squared is lower by this much. */
#define CLEARLY_BETTER 4

bool statistics_can_test(struct side_sums side)
{
    return side.time.t > 0 && (side.time.windows >= STATISTICS_LEAST_WINDOWS || side.sample_size > 0);
}

/* With t = sqrt(n) / tan(a), the density is proportional to sin(a)^(n - 1), on a finite range that Simpson's rule
 * covers. */
double statistics_t_tail(double t, double degrees_of_freedom)
{
    double end = atan2(sqrt(degrees_of_freedom), fabs(t)), sum = 0;
    int sign;

    for (int i = 0; i <= INTEGRATION_STEPS; i++) {
        double weight = i == 0 || i == INTEGRATION_STEPS ? 1 : i % 2 ? 4 : 2;
        sum += weight * pow(sin(end * i / INTEGRATION_STEPS), degrees_of_freedom - 1);
    }
    double whole =
        sqrt(M_PI) / 2 * exp(lgamma_r(degrees_of_freedom / 2, &sign) - lgamma_r((degrees_of_freedom + 1) / 2, &sign));
    return fmin(sum * end / (3 * INTEGRATION_STEPS) / whole, 1);
}

struct estimate {
    double variance, degrees_of_freedom;
};

/* The variance of a side's rate is what its windows show, but no less than sampling alone would give. */
static struct estimate estimate_variance(struct side_sums side, double pooled_rate)
{
    double rate = statistics_rate(side), windows = side.time.windows;
    double residuals = fmax(side.value.xx - 2 * rate * side.value.xt + rate * rate * side.time.tt, 0);
    double seen = windows > 1 ? residuals * windows / (windows - 1) / (side.time.t * side.time.t) : 0;
    double sampling = fabs(pooled_rate) * side.sample_size / side.time.t;
    double variance = fmax(seen, sampling);

    return (struct estimate){
        variance, fmax(windows - 1 + (sampling > 0 ? SAMPLING_DEGREES_OF_FREEDOM * sampling / variance : 0), 1)};
}

double statistics_rate_p_value(struct side_sums base, struct side_sums now, double factor)
{
    double pooled_rate = (base.value.x + now.value.x) / (base.time.t + factor * now.time.t);
    double difference = statistics_rate(now) - factor * statistics_rate(base);
    struct estimate a = estimate_variance(base, pooled_rate), b = estimate_variance(now, factor * pooled_rate);

    a.variance *= factor * factor;

    double variance = a.variance + b.variance;
    if (fabs(difference) <= ROUNDING * fabs(factor * pooled_rate))
        return 1;
    if (variance <= 0)
        return 0;
    /* The Welch-Satterthwaite equation gives the degrees of freedom. */
    double welch = variance * variance /
                   (a.variance * a.variance / a.degrees_of_freedom + b.variance * b.variance / b.degrees_of_freedom);
    return statistics_t_tail(difference / sqrt(variance), fmin(fmax(welch, 1), MOST_DEGREES_OF_FREEDOM));
}

double statistics_deviance(struct exposed a, struct exposed b)
{
    const struct exposed sides[] = {a, b};
    double amount = fmax(a.amount, 0) + fmax(b.amount, 0), deviance = 0;

    if (a.exposure <= 0 || b.exposure <= 0)
        return 0;
    for (size_t i = 0; i < COUNT_OF(sides); i++)
        if (sides[i].amount > 0)
            deviance +=
                2 * sides[i].amount * log(sides[i].amount / amount * (a.exposure + b.exposure) / sides[i].exposure);
    return deviance > ROUNDING * amount ? deviance : 0;
}

double statistics_share_deviance(struct exposed a, struct exposed b)
{
    struct exposed rest_of_a = {a.exposure - a.amount, a.exposure}, rest_of_b = {b.exposure - b.amount, b.exposure};
    double deviance = statistics_deviance(a, b) + statistics_deviance(rest_of_a, rest_of_b);

    return deviance > ROUNDING * (a.exposure + b.exposure) ? deviance : 0;
}

double statistics_deviance_p_value(double deviance, struct dispersion dispersion)
{
    if (deviance <= 0 || dispersion.degrees_of_freedom <= 0)
        return 1;
    if (dispersion.size <= 0)
        return 0;
    return statistics_t_tail(sqrt(deviance / dispersion.size),
                             fmin(fmax(dispersion.degrees_of_freedom, 1), MOST_DEGREES_OF_FREEDOM));
}

/* These two give Pearson's statistic, in the unit of the values, for a constant share and for a constant rate. */
static double scatter_of_share(struct side_sums side)
{
    return side.value.x > 0 ? fmax(side.value.xx_per_total / statistics_share(side) - side.value.x, 0) : 0;
}

static double scatter_of_rate(struct side_sums side)
{
    return side.value.x > 0 ? fmax(side.value.xx_per_t / statistics_rate(side) - side.value.x, 0) : 0;
}

struct dispersion statistics_share_dispersion(struct side_sums base, struct side_sums now)
{
    const struct side_sums sides[] = {base, now};
    double scatter = 0, windows = 0, sample_size = fmax(base.sample_size, now.sample_size);

    for (size_t i = 0; i < COUNT_OF(sides); i++) {
        double rest = 1 - statistics_share(sides[i]);
        if (sides[i].time.total <= 0 || (sides[i].time.busy_windows < STATISTICS_LEAST_WINDOWS && sample_size <= 0))
            return (struct dispersion){0};
        scatter += rest > ROUNDING ? scatter_of_share(sides[i]) / rest : 0;
        windows += sides[i].time.busy_windows - 1;
    }

    double size = fmax(windows > 0 ? scatter / windows : 0, sample_size);
    return (struct dispersion){size, windows + (size > 0 ? SAMPLING_DEGREES_OF_FREEDOM * sample_size / size : 0)};
}

enum load_response statistics_load_response(struct side_sums base, struct side_sums now)
{
    double by_rate = scatter_of_rate(base) + scatter_of_rate(now),
           by_share = scatter_of_share(base) + scatter_of_share(now);
    double size = fmax(fmin(by_rate, by_share) / fmax(base.time.windows + now.time.windows - 2, 1),
                       fmax(base.sample_size, now.sample_size));

    if (fabs(by_share - by_rate) <= CLEARLY_BETTER * size)
        return LOAD_RESPONSE_UNKNOWN;
    return by_share > by_rate ? LOAD_IGNORED : LOAD_FOLLOWED;
}
