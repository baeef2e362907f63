/* query/comparison.h: compares two selections function by function. It finds the factor by which everything has
 * changed, marks the functions that have moved against that by more than their normal variation, and names the causes.
 * docs/comparing.md describes the method. All of its memory is in the arena of the view. */
#pragma once

#include "query/causes.h"
#include "query/side.h"

/* A comparison names at most this many causes of growth, and as many of falls. */
#define COMPARISON_MAX_CAUSES 5

struct change {
    double base, now; /* For a delta these are rates, per second and instance. Otherwise they are means. */
    /* These test the rate, and the share of the total. Each is negative if that was not tested. */
    double p_value, share_p_value;
    double dispersion; /* The variance of each of the two values is this many times the value. */
    bool is_marked;    /* The change is significant. A function's is so only if it has moved against the rest. */
};

/* A function in one group, or with COMPARISON_TOTAL as its frame, the total of a group. */
struct compared {
    struct row_key key;
    struct change changes[MEASURE_KIND_COUNT];
    bool is_cause;
    bool has_old_work; /* It has grown only by taking over work that was done under another function. */
};

struct compared_cause {
    struct compared row;
    enum measure_kind kind;  /* It is MEASURE_SELF if only the function's own code has changed. */
    uint32_t caller, callee; /* These and the next are as in a struct cause. */
    size_t folded_count;
};

struct comparison {
    struct side base, now;

    /* comparison_finish() sets these. */
    struct change total;
    double common_factor;          /* Most functions have changed by this factor. */
    bool is_factor_marked;         /* It differs significantly from 1. */
    ARRAY(struct compared) rows;   /* They are in no order until comparison_sort(). */
    ARRAY(struct compared) groups; /* These have the totals of the groups. */
    size_t test_count;             /* It is 0 if a side has too few windows. */

    ARRAY(struct compared_cause) causes; /* comparison_add_causes() adds to these. */
};

enum direction { FELL = -1, GREW = 1 };

/* Borrows its arguments. The scopes must have the same event, kind and unit. With `by_share`, each value is a fraction
 * of its side's total. */
void comparison_init(struct comparison *comparison, const struct scope *base, const struct scope *now,
                     struct view *view, bool by_share);
/* Decides how long a measurement is. Call it before the sides are read from these datasets. */
bool comparison_plan(struct comparison *comparison, struct dataset *base, struct dataset *now, struct error *err);
/* Call it once, after both sides have been read. Fails if a side has no observed time. */
bool comparison_finish(struct comparison *comparison, struct error *err);
/* Whether a function of the program has moved against the rest by half, and by a noticeable part of the total. */
bool comparison_is_substantial(const struct comparison *comparison, struct row_key key, const struct change *change);
/* Whether the compared event is one that `event_is_work` accepts. */
bool comparison_is_of_work(const struct comparison *comparison);
/* Whether some function is marked for having moved in this direction. */
bool comparison_has_moved(const struct comparison *comparison, enum direction direction);
/* Finds the causes of those moves. `tree` is a summary of the side that has more, in the same view. */
void comparison_add_causes(struct comparison *comparison, enum direction direction, const struct summary *tree);
/* Puts the causes first, and then the rows that have moved most. */
void comparison_sort(struct comparison *comparison, enum measure_kind ranked_by);

/* Returns the value that the base predicts, if the function had changed as the rest did. */
static inline double comparison_expected(const struct comparison *comparison, const struct change *change)
{
    return change->base * comparison->common_factor;
}
