/* query/comparison.h: compares two selections function by function, and marks the changes that exceed their normal
 * variation. docs/reports.md describes the method. All of its memory is in the arena of the view. */
#pragma once

#include "query/side.h"

/* A function that stays under this share of the total is not tested, which leaves more power for the other tests. */
#define COMPARISON_LEAST_SHARE 0.01
/* This is the chance that any change at all is marked although nothing has changed. */
#define COMPARISON_RISK 0.05

struct change {
    double base, now; /* For a delta these are rates, per second and instance. Otherwise they are means. */
    double p_value;   /* It is negative if the change was not tested. */
    bool is_marked;   /* The change is significant. */
};

/* A function in one group, or with COMPARISON_TOTAL as its frame, the total of a group. */
struct compared {
    struct row_key key;
    struct change changes[MEASURE_KIND_COUNT];
};

struct comparison {
    struct side base, now;

    /* comparison_finish() sets these. */
    struct change total;
    ARRAY(struct compared) rows;   /* The largest change comes first. */
    ARRAY(struct compared) groups; /* These have the totals of the groups, in the same order. */
    size_t test_count;             /* It is 0 if a side has too few windows. */
};

/* Borrows its arguments. The scopes must have the same event, kind and unit. With `by_share`, each value is a fraction
 * of its side's total. */
void comparison_init(struct comparison *comparison, const struct scope *base, const struct scope *now,
                     struct view *view, bool by_share);
/* Decides how long a measurement is. Call it before the sides are read from these datasets. */
bool comparison_plan(struct comparison *comparison, struct dataset *base, struct dataset *now, struct error *err);
/* Call it once, after both sides have been read. Fails if a side has no observed time. */
bool comparison_finish(struct comparison *comparison, enum measure_kind ranked_by, struct error *err);
/* Looks for a marked change that is a growth by more than `fraction`: among the self values, then the cumulative ones,
 * then in the totals. Returns its key, whose frame is NO_ID if there is none. */
struct row_key comparison_find_growth(const struct comparison *comparison, double fraction);
