/* query/steps.h: a selection cut into steps of equal length, as a chart needs it. The steps may be of any length,
 * whatever that of the windows.
 *
 * A delta's window shares its value out among the steps that it covers, so the steps add up to the selection's total.
 * The level of a gauge is the mean, over a step, of the snapshots that stand for its moments. The rate of a delta adds
 * up the rates of the processes in the same way. The scope must have been resolved with `wants_steps`. All memory is in
 * the arena of the walk's view. */
#pragma once

#include "query/dataset.h"
#include "query/walk.h"

struct step_sum {
    struct step_key {
        int64_t line, end_ms;
    } key;
    int128_t value, count; /* For a gauge, these are multiplied by the time that they stand for. */
    double rate;           /* It is a delta's value per second, multiplied by the time that it stands for. */
    int64_t weight_ms;     /* For this long, some window of the line stands. */
    int64_t observed_ms;   /* For this long, any process of the selection was observed. */
    bool has_share;        /* A window that is in the range has added to `value`. */
};

/* What one run of a delta's windows adds to the rate of a step. Both sums are of rates multiplied by time. */
struct step_rate {
    struct step_rate_key {
        struct step_key step;
        int64_t run;
    } key;
    double while_observed; /* This one counts if the run was observed for any part of the step. */
    double while_standing;
};

/* Start with the first five members set. */
struct steps {
    struct walk *walk;
    int64_t step_ms;
    /* The first and last steps end at these times. They also take the shares of any earlier or later time. */
    struct time_range ends;
    bool wants_rates;
    /* Line 0 has all the windows, and the others are parts of it. They have data wherever it has, and add up to it. */
    bool lines_are_parts;
    TABLE(struct step_sum) sums;

    /* These are about the current slice of the range. */
    struct arena slice_arena;
    TABLE(struct step_rate) rates;
    ARRAY(struct coverage) lines; /* Each line of the chart has the times for which any of its windows stands. */
};

struct step_reading {
    bool has_value, has_rate;
    struct amount amount; /* It is the mean of a gauge, and otherwise a sum. */
    double rate;          /* It is in the scope's rate unit per second. */
    int64_t observed_ms;  /* For this long, any process of the selection was observed. */
};

/* Returns the shortest round length of a step that is no shorter than `least_ms`, and at least 10 s. */
int64_t step_round_up_ms(int64_t least_ms);

/* Adds a window to the chart's line of that number. `total` is the sum of those of its samples that count. */
void steps_add(struct steps *steps, const struct selected_window *selected, uint32_t line, struct amount total);
/* Whether the steps would be the same if window `a` had the total of both. It serves as the walk's `can_add`. */
bool steps_can_add(const struct steps *steps, const struct selected_window *a, const struct selected_window *b);
/* Gives the walk all of its scope. Its `add_part` calls steps_add(). */
bool steps_collect(struct steps *steps, struct dataset *dataset, struct error *err);
struct step_reading steps_read(const struct steps *steps, struct step_key key);

/* These are for query/metric_steps.c, which fills the sums in another way. */

/* Returns the end of the step that has this moment. */
int64_t step_end_ms(const struct steps *steps, int64_t time_ms);
/* Returns the part of a step that is in the selection's range. */
struct time_range step_range(const struct steps *steps, int64_t end_ms);
/* Returns NULL if the arena fails. */
struct step_sum *steps_find_sum(struct steps *steps, uint32_t line, int64_t end_ms);
/* Shares an amount out among the steps that `span` covers, which must not be empty. */
void steps_share_out(struct steps *steps, struct time_range span, uint32_t line, struct amount total);
