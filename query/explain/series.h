/* query/explain/series.h: values over the steps of a base and of a range, and the search for the stretch of the range
 * in which they stand out. docs/explain.md describes the method. */
#pragma once

#include "core/profile.h"
#include "query/statistics.h"

/* A side has about this many steps, or fewer. */
#define SERIES_STEPS 60

enum { SIDE_BASE, SIDE_NOW, SIDE_COUNT };

/* The steps of both sides are numbered in one sequence, with the base first. A step ends at a multiple of its length,
 * so the first and the last of a side may be cut short. */
struct step_plan {
    struct step_side {
        struct time_range range;
        int64_t step_ms;
        size_t first, end;
    } sides[SIDE_COUNT];
};

/* These are the steps from `first` up to, but not including, `end`. */
struct stretch {
    size_t first, end;
};

/* A range of no length has no steps. */
struct step_plan step_plan_make(struct time_range base, struct time_range now);
/* Returns the step that has this moment. A moment outside the side counts for the nearest step. */
size_t step_plan_find(const struct step_plan *plan, size_t side, int64_t time_ms);
/* The stretch must not be empty, and must be of one side. */
struct time_range step_plan_range(const struct step_plan *plan, struct stretch stretch);

static inline size_t step_plan_count(const struct step_plan *plan)
{
    return plan->sides[SIDE_NOW].end;
}

static inline struct stretch step_plan_side(const struct step_plan *plan, size_t side)
{
    return (struct stretch){plan->sides[side].first, plan->sides[side].end};
}

/* A step whose exposure is 0 was not observed. */
struct series_view {
    const struct exposed *points; /* There is one for each step. */
    /* The range is compared with these steps. If there are none, a stretch is compared with the rest of the range. */
    struct stretch base;
    struct stretch range;
    bool base_is_adjacent; /* The base ends where the range begins. */
    bool is_share;         /* Each exposure is the total that its amount is a part of. Otherwise it is a time. */
    double sample_size;    /* The variance of an amount is at least this many times the amount. */
};

static inline bool series_has_base(const struct series_view *series)
{
    return series->base.first < series->base.end;
}

/* How a stretch differs from what it is compared with. */
struct contrast {
    struct stretch stretch;
    struct stretch base;         /* These steps of the base were used. */
    struct exposed usual, found; /* These are the sums outside the stretch, and inside it. */
    double dispersion;           /* The variance of an amount is this many times the amount. */
    double deviance;
    double least_rate, most_rate; /* These are the extremes of the steps outside the stretch. */
    double degrees_of_freedom;
    double choices; /* There were about this many such stretches to choose from. */
};

static inline double exposed_rate(struct exposed sum)
{
    return sum.exposure > 0 ? sum.amount / sum.exposure : 0;
}

struct exposed series_sum(const struct exposed *points, struct stretch stretch);
/* Returns the rate of the last step in the stretch that was observed, or 0 if none was. */
double series_last_rate(const struct exposed *points, struct stretch stretch);
/* Returns the steps of the base from `from_ms` on, and as many earlier ones as it takes to show its variation. The
 * result is empty if no step of the base was observed. */
struct stretch series_choose_base(const struct exposed *points, const struct step_plan *plan, int64_t from_ms);
/* Returns the stretch in which the amounts exceed `rate` by most. It is empty if they do nowhere. With a `sign` of -1,
 * it is that in which they fall short of it by most. */
struct stretch series_best_stretch(const struct exposed *points, struct stretch range, double rate, int sign);
/* Returns false if there is nothing to compare the stretch with. */
bool series_contrast(const struct series_view *series, struct stretch stretch, struct contrast *contrast);
/* Finds the stretch that is most likely to have a higher rate, or with a `sign` of -1 a lower one. Returns false if
 * there is none. */
bool series_find_change(const struct series_view *series, int sign, struct contrast *contrast);
/* Whether the level has risen through each half of the base and of the range, by more than it varies. */
bool series_grows_steadily(const struct series_view *series);
/* Whether the contrast is too large for the variation outside its stretch, given that the stretch was chosen. */
bool contrast_is_significant(const struct contrast *contrast);
