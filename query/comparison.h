/* query/comparison.h: two selections, function by function, with the changes that exceed their variation marked. */
#pragma once

#include "core/function_totals.h"
#include "query/observation.h"
#include "query/statistics.h"
#include "query/walk.h"

/* A function that stays under this share of the total is not tested, which leaves more power for the others. */
#define COMPARISON_LEAST_SHARE 0.01
/* This is the chance that any change at all is marked although nothing has changed. */
#define COMPARISON_RISK 0.05
/* No function has frame 0, so it stands for the total. */
#define COMPARISON_TOTAL 0

enum measure_kind { MEASURE_SELF, MEASURE_CUMULATIVE, MEASURE_KIND_COUNT };

struct compared_sums {
    struct value_sums sums[MEASURE_KIND_COUNT];
    double in_window[MEASURE_KIND_COUNT];
    bool is_in_window;
};

struct side {
    struct walk walk; /* Give its consumer all the parts. */
    struct observation observation;
    struct time_sums time;
    ARRAY(struct compared_sums) functions; /* By frame. Frame 0 stands for the total. */
    double sampled_value, sampled_count;
    struct stack_functions stack; /* It is scratch space for one stack. */

    /* The window at hand. Series of one instance that differ only in labels share it. */
    id_array in_window;
    uint64_t instance;
    struct window window;
    bool has_window;
};

struct change {
    double base, now; /* Each for one second of one instance; or the mean, if it is no delta. */
    double p_value;   /* Negative if it was not tested. */
    bool is_marked;
};

struct compared {
    uint32_t frame;
    struct change changes[MEASURE_KIND_COUNT];
};

struct comparison {
    struct side base, now;

    /* Set by comparison_finish(). */
    struct change total;
    ARRAY(struct compared) rows; /* The largest change first. */
    size_t test_count;           /* 0 if a side has too few windows. */
};

/* Borrows its arguments. The scopes have the same event, kind and unit. */
void comparison_init(struct comparison *comparison, const struct scope *base, const struct scope *now,
                     struct view *view);
bool comparison_finish(struct comparison *comparison, enum measure_kind ranked_by, struct error *err);
/* The frame of the first marked change that is a growth by more than `fraction`; 0 for the total; or NO_ID. */
uint32_t comparison_find_growth(const struct comparison *comparison, double fraction);
