/* query/statistics.c: Welch's t-test on two rates. Windows differ in length, so a rate is the ratio of two sums, and
 * its variance comes from the residuals x - rate * t. Where values are sampled, the noise of sampling is a floor under
 * that variance, which also allows a test with very few windows. */
#include "query/statistics.h"

#include <math.h>
#include <stdlib.h>

/* How far the noise of sampling, which is known from theory, is trusted as a guide to the whole variation. */
#define SAMPLING_DEGREES_OF_FREEDOM 4.0
#define LEAST_WINDOWS 3
#define INTEGRATION_STEPS 512

bool statistics_can_test(struct side_sums side)
{
    return side.time.t > 0 && (side.time.windows >= LEAST_WINDOWS || side.sample_size > 0);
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

double statistics_p_value(struct side_sums base, struct side_sums now)
{
    double pooled_rate = (base.value.x + now.value.x) / (base.time.t + now.time.t);
    double difference = statistics_rate(now) - statistics_rate(base);
    struct estimate a = estimate_variance(base, pooled_rate), b = estimate_variance(now, pooled_rate);
    double variance = a.variance + b.variance;

    if (fabs(difference) <= 1e-9 * fabs(pooled_rate)) /* So small a difference is a rounding error. */
        return 1;
    if (variance <= 0)
        return 0;
    /* The Welch-Satterthwaite equation gives the degrees of freedom. Beyond 1000, the distribution hardly changes. */
    double welch = variance * variance /
                   (a.variance * a.variance / a.degrees_of_freedom + b.variance * b.variance / b.degrees_of_freedom);
    return statistics_t_tail(difference / sqrt(variance), fmin(fmax(welch, 1), 1000));
}

static int compare_doubles(const void *left, const void *right)
{
    return COMPARE(*(const double *)left, *(const double *)right);
}

double statistics_cutoff(double *p_values, size_t count, double risk)
{
    double cutoff = -1;

    qsort(p_values, count, sizeof *p_values, compare_doubles);
    for (size_t i = 0; i < count && p_values[i] <= risk / (double)(count - i); i++)
        cutoff = p_values[i];
    return cutoff;
}
