/* query/explain/series.c: finds a change as the stretch with the greatest likelihood under a Poisson model. For two
 * given rates, that is a maximum subarray, which takes one pass. The rates and the stretch are improved in turn.
 *
 * Only the steps outside the stretch say how much the series varies. An incident is often irregular, and that is no
 * reason to doubt it. */
#include "query/explain/series.h"

#include <math.h>

#include "query/steps.h"

/* A base needs this many observed steps to show its variation. */
#define LEAST_BASE_STEPS 4
/* The search starts from each of these guesses at the factor, since a short spike and a long rise can both be there. */
static const double first_factors[] = {1.1, 1.5, 6};
#define ROUNDS 3
/* A stretch reaches an end of the range unless that costs this much deviance, in units of the dispersion. */
#define EDGE_DEVIANCE 4
/* A step just before a stretch is its beginning if it is this many standard deviations above the usual. */
#define ONSET_DEVIATIONS 3
/* A step of the base belongs to a change if it has EARLY_PART of the rise, and is EARLY_FACTOR times any earlier step.
 */
#define EARLY_PART 0.1
#define EARLY_FACTOR 1.5
/* Steady growth takes STEADY_STEPS observed steps to see, and each quarter must rise by STEADY_FALLS mean falls. */
#define STEADY_STEPS 12
#define STEADY_FALLS 4
/* A contrast is significant up to this p-value. It is low because each report tests many functions and events. */
#define RISK 0.002

static struct step_side plan_side(struct time_range range, size_t first)
{
    int64_t length_ms = time_range_length_ms(range), step_ms = step_round_up_ms(divide_up(length_ms, SERIES_STEPS));
    int64_t count = length_ms ? divide_up(range.to_ms, step_ms) - divide_up(range.from_ms + 1, step_ms) + 1 : 0;

    return (struct step_side){range, step_ms, first, first + (size_t)count};
}

struct step_plan step_plan_make(struct time_range base, struct time_range now)
{
    struct step_side base_side = plan_side(base, 0);

    return (struct step_plan){{base_side, plan_side(now, base_side.end)}};
}

size_t step_plan_find(const struct step_plan *plan, size_t side, int64_t time_ms)
{
    const struct step_side *steps = &plan->sides[side];
    int64_t first_ms = steps->range.from_ms + 1, inside_ms = MIN(MAX(time_ms, first_ms), steps->range.to_ms);

    return steps->first + (size_t)(divide_up(inside_ms, steps->step_ms) - divide_up(first_ms, steps->step_ms));
}

struct time_range step_plan_range(const struct step_plan *plan, struct stretch stretch)
{
    const struct step_side *steps = &plan->sides[stretch.first < plan->sides[SIDE_NOW].first ? SIDE_BASE : SIDE_NOW];
    int64_t start_ms = (divide_up(steps->range.from_ms + 1, steps->step_ms) - 1) * steps->step_ms;

    return time_range_overlap(steps->range,
                              (struct time_range){start_ms + (int64_t)(stretch.first - steps->first) * steps->step_ms,
                                                  start_ms + (int64_t)(stretch.end - steps->first) * steps->step_ms});
}

struct exposed series_sum(const struct exposed *points, struct stretch stretch)
{
    struct exposed sum = {0};

    for (size_t i = stretch.first; i < stretch.end; i++)
        if (points[i].exposure > 0)
            sum = (struct exposed){sum.amount + points[i].amount, sum.exposure + points[i].exposure};
    return sum;
}

double series_last_rate(const struct exposed *points, struct stretch stretch)
{
    for (size_t i = stretch.end; i-- > stretch.first;)
        if (points[i].exposure > 0)
            return exposed_rate(points[i]);
    return 0;
}

struct stretch series_choose_base(const struct exposed *points, const struct step_plan *plan, int64_t from_ms)
{
    struct stretch all = step_plan_side(plan, SIDE_BASE), chosen = {all.end, all.end};
    size_t observed = 0;

    for (; chosen.first > all.first; observed += points[--chosen.first].exposure > 0)
        if (observed >= LEAST_BASE_STEPS && chosen.first <= step_plan_find(plan, SIDE_BASE, from_ms + 1))
            break;
    return observed ? chosen : (struct stretch){0};
}

/* This is Kadane's algorithm. A step that was not observed neither starts nor ends a stretch. */
struct stretch series_best_stretch(const struct exposed *points, struct stretch range, double rate, int sign)
{
    struct stretch best = {range.first, range.first};
    double best_sum = 0, sum = 0;

    for (size_t i = range.first, first = i; i < range.end; i++) {
        if (points[i].exposure <= 0)
            continue;
        if (sum <= 0) {
            sum = 0;
            first = i;
        }
        sum += sign * (points[i].amount - rate * points[i].exposure);
        if (sum > best_sum) {
            best_sum = sum;
            best = (struct stretch){first, i + 1};
        }
    }
    return best;
}

static double deviance_of(const struct series_view *series, struct exposed usual, struct exposed found)
{
    return series->is_share ? statistics_share_deviance(usual, found) : statistics_deviance(usual, found);
}

/* People ask about the time at which they noticed trouble, which is often a little after it began. So this returns the
 * base without any steps at its end in which the trouble had already begun. It keeps at least half. */
static struct stretch trim_base(const struct series_view *series, struct stretch stretch)
{
    struct stretch base = series->base;
    double found = exposed_rate(series_sum(series->points, stretch)), least_later = INFINITY;

    if (!series->base_is_adjacent || stretch.first != series->range.first)
        return base;
    for (size_t end = base.end; end-- > series->base.first + (series->base.end - series->base.first) / 2;) {
        double usual = exposed_rate(series_sum(series->points, (struct stretch){base.first, end})), most = 0;
        size_t observed = 0;
        if (series->points[end].exposure <= 0)
            continue;
        least_later = fmin(least_later, exposed_rate(series->points[end]));
        if (found <= usual || least_later < usual + EARLY_PART * (found - usual))
            break;
        for (size_t i = base.first; i < end; i++) {
            most = fmax(most, exposed_rate(series->points[i]));
            observed += series->points[i].exposure > 0;
        }
        if (observed >= STATISTICS_LEAST_WINDOWS && least_later > EARLY_FACTOR * most)
            base.end = end;
    }
    return base;
}

bool series_contrast(const struct series_view *series, struct stretch stretch, struct contrast *contrast)
{
    struct stretch outside[] = {series_has_base(series) ? trim_base(series, stretch)
                                                        : (struct stretch){series->range.first, stretch.first},
                                {series_has_base(series) ? series->range.end : stretch.end, series->range.end}};
    struct exposed before = series_sum(series->points, outside[0]), after = series_sum(series->points, outside[1]);
    double scatter = 0, steps = 0;

    *contrast = (struct contrast){stretch,
                                  series_has_base(series) ? outside[0] : series->base,
                                  {before.amount + after.amount, before.exposure + after.exposure},
                                  series_sum(series->points, stretch),
                                  .least_rate = INFINITY};

    double rate = exposed_rate(contrast->usual), variance = rate * (series->is_share ? 1 - rate : 1);
    for (size_t part = 0; part < COUNT_OF(outside); part++) {
        for (size_t i = outside[part].first; i < outside[part].end; i++) {
            struct exposed point = series->points[i];
            if (point.exposure <= 0)
                continue;
            double residual = point.amount - rate * point.exposure;
            scatter += variance > 0 ? residual * residual / (variance * point.exposure) : 0;
            contrast->least_rate = fmin(contrast->least_rate, exposed_rate(point));
            contrast->most_rate = fmax(contrast->most_rate, exposed_rate(point));
            steps++;
        }
    }
    if (contrast->found.exposure <= 0 || steps < (series_has_base(series) ? 1 : STATISTICS_LEAST_WINDOWS))
        return false;
    contrast->dispersion = fmax(steps > 1 ? scatter / (steps - 1) : 0, series->sample_size);
    contrast->degrees_of_freedom =
        steps - 1 +
        (series->sample_size > 0 ? SAMPLING_DEGREES_OF_FREEDOM * series->sample_size / contrast->dispersion : 0);
    contrast->deviance = deviance_of(series, contrast->usual, contrast->found);
    contrast->choices = (double)(series->range.end - series->range.first) / (double)(stretch.end - stretch.first);
    return true;
}

/* Returns the rate above which a step is more likely to have the second rate than the first. */
static double rate_between(double usual, double found)
{
    return usual > 0 && found > 0 && usual != found ? (found - usual) / log(found / usual) : (usual + found) / 2;
}

/* Improves a first guess at the rate that divides the usual steps from the others. */
static bool refine(const struct series_view *series, double rate, int sign, struct contrast *contrast)
{
    bool is_found = false;

    for (size_t round = 0; round < ROUNDS; round++) {
        struct stretch stretch = series_best_stretch(series->points, series->range, rate, sign);
        struct contrast next;
        if (stretch.first == stretch.end ||
            (is_found && stretch.first == contrast->stretch.first && stretch.end == contrast->stretch.end) ||
            !series_contrast(series, stretch, &next))
            break;
        *contrast = next;
        is_found = true;
        /* A rate of 0 has only been too low to show, so it counts as half a sample. */
        double floor = series->sample_size / 2;
        rate = rate_between(fmax(next.usual.amount, floor) / next.usual.exposure,
                            fmax(next.found.amount, floor) / next.found.exposure);
    }
    return is_found && sign * (exposed_rate(contrast->found) - exposed_rate(contrast->usual)) > 0;
}

/* Noise alone would trim a step or two from a change that lasts throughout the range. */
static void reach_edges(const struct series_view *series, struct contrast *contrast)
{
    struct contrast wider;

    if (series_contrast(series, (struct stretch){series->range.first, contrast->stretch.end}, &wider) &&
        wider.deviance >= contrast->deviance - EDGE_DEVIANCE * contrast->dispersion)
        *contrast = wider;
    if (series_contrast(series, (struct stretch){contrast->stretch.first, series->range.end}, &wider) &&
        wider.deviance >= contrast->deviance - EDGE_DEVIANCE * contrast->dispersion)
        *contrast = wider;
}

/* The most likely stretch of a leak is its high end, but it began where it left the usual level. */
static void reach_onset(const struct series_view *series, struct contrast *contrast)
{
    struct stretch stretch = contrast->stretch;
    double usual = exposed_rate(contrast->usual);
    struct contrast wider;

    for (size_t i = stretch.first; i-- > series->range.first;) {
        struct exposed point = series->points[i];
        if (point.exposure <= 0)
            continue;
        if (exposed_rate(point) <= contrast->most_rate ||
            point.amount - usual * point.exposure <=
                ONSET_DEVIATIONS * sqrt(contrast->dispersion * fmax(usual * point.exposure, contrast->dispersion)))
            break;
        stretch.first = i;
    }
    if (series_contrast(series, stretch, &wider))
        *contrast = wider;
}

bool series_find_change(const struct series_view *series, int sign, struct contrast *contrast)
{
    struct exposed usual = series_sum(series->points, series_has_base(series) ? series->base : series->range);
    bool is_found = false;

    if (usual.exposure <= 0)
        return false;
    for (size_t i = 0; i < COUNT_OF(first_factors); i++) {
        /* Without a base, the mean of the range has the change in it, and so is already between the two rates. */
        double rate = exposed_rate(usual), factor = pow(first_factors[i], sign);
        /* A share cannot exceed 1, so it is its odds that are multiplied. */
        double guess = factor * rate / (series->is_share ? 1 + (factor - 1) * rate : 1);
        struct contrast next;
        if (refine(series, series_has_base(series) || i ? rate_between(rate, guess) : rate, sign, &next) &&
            (!is_found || next.deviance > contrast->deviance)) {
            *contrast = next;
            is_found = true;
        }
    }
    if (is_found)
        reach_edges(series, contrast);
    if (is_found && sign > 0)
        reach_onset(series, contrast);
    return is_found;
}

bool series_grows_steadily(const struct series_view *series)
{
    const struct stretch base = series->base, range = series->range;
    size_t in_base = (base.first + base.end) / 2, in_range = (range.first + range.end) / 2, count = 0;
    const struct stretch quarters[] = {
        {base.first, in_base}, {in_base, base.end}, {range.first, in_range}, {in_range, range.end}};
    double falls = 0, last = 0, least_rise = INFINITY;

    if (!series->base_is_adjacent || !series_has_base(series))
        return false;
    for (size_t i = base.first; i < range.end; i++) {
        if (series->points[i].exposure <= 0)
            continue;
        falls += count++ ? fmax(last - exposed_rate(series->points[i]), 0) : 0;
        last = exposed_rate(series->points[i]);
    }
    for (size_t i = 1; i < COUNT_OF(quarters); i++)
        least_rise = fmin(least_rise, exposed_rate(series_sum(series->points, quarters[i])) -
                                          exposed_rate(series_sum(series->points, quarters[i - 1])));
    /* The mean fall from one step to the next is about half the standard deviation of the noise. */
    return count >= STEADY_STEPS && least_rise > STEADY_FALLS * falls / (double)count;
}

bool contrast_is_significant(const struct contrast *contrast)
{
    struct dispersion dispersion = {contrast->dispersion, contrast->degrees_of_freedom};

    return statistics_deviance_p_value(contrast->deviance, dispersion) * contrast->choices <= RISK;
}
