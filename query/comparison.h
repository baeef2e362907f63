/* query/comparison.h: compares two selections function by function, and marks the changes that exceed their normal
 * variation. docs/reports.md describes the method. All of its memory is in the arena of the view. */
#pragma once

#include "core/function_totals.h"
#include "query/observation.h"
#include "query/statistics.h"
#include "query/walk.h"

/* A function that stays under this share of the total is not tested, which leaves more power for the other tests. */
#define COMPARISON_LEAST_SHARE 0.01
/* This is the chance that any change at all is marked although nothing has changed. */
#define COMPARISON_RISK 0.05
/* No function has frame 0, so it stands for the total. */
#define COMPARISON_TOTAL 0

enum measure_kind { MEASURE_SELF, MEASURE_CUMULATIVE, MEASURE_KIND_COUNT };

/* What one function took on one side. */
struct compared_sums {
    struct value_sums sums[MEASURE_KIND_COUNT]; /* These cover the measurements that have ended. */
    double in_window[MEASURE_KIND_COUNT];       /* These cover the current measurement. */
    bool is_in_window;
};

/* A window, and the measurement that it is a part of. Those with the same instance and span are one. */
struct measured_window {
    struct selected_window selected;
    uint64_t instance;
    struct time_range span;
    bool is_grouped; /* The span is that of a group of short windows, and not the window's own. */
};

/* The base or the selection. */
struct side {
    struct walk walk; /* Give all the parts to its consumer. */
    struct observation observation;
    struct time_sums time;
    ARRAY(struct compared_sums) functions; /* It is indexed by the view's frames, and by COMPARISON_TOTAL. */
    double sampled_value, sampled_count;   /* Their ratio is the mean value of one sample. */
    struct stack_functions stack;          /* It is scratch space for one stack. */

    ARRAY(struct measured_window) windows; /* These are the selected windows of the current part. */
    id_array in_window;                    /* It lists the frames that have occurred in the current measurement. */
};

struct change {
    double base, now; /* For a delta these are rates, per second and instance. Otherwise they are means. */
    double p_value;   /* It is negative if the change was not tested. */
    bool is_marked;   /* The change is significant. */
};

struct compared {
    uint32_t frame;
    struct change changes[MEASURE_KIND_COUNT];
};

struct comparison {
    struct side base, now;

    /* comparison_finish() sets these. */
    struct change total;
    ARRAY(struct compared) rows; /* The largest change comes first. */
    size_t test_count;           /* It is 0 if a side has too few windows. */
};

/* Borrows its arguments. The scopes must have the same event, kind and unit. */
void comparison_init(struct comparison *comparison, const struct scope *base, const struct scope *now,
                     struct view *view);
/* Call it once, after both sides have been read. Fails if a side has no observed time. */
bool comparison_finish(struct comparison *comparison, enum measure_kind ranked_by, struct error *err);
/* Looks for a marked change that is a growth by more than `fraction`: among the self values, then the cumulative ones,
 * then in the total. Returns its frame, COMPARISON_TOTAL, or NO_ID if there is none. */
uint32_t comparison_find_growth(const struct comparison *comparison, double fraction);
