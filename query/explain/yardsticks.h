/* query/explain/yardsticks.h: says for each event and metric how large a change must be to matter, and how much it
 * matters beside changes of another kind. docs/explain.md lists the main ones. */
#pragma once

#include <stdbool.h>

struct yardstick {
    const char *name;
    /* A finding must have all three of these. The first is a level, or a rate per second, in the stored unit. */
    double least_rise, least_factor, least_share;
    double like_one_core; /* A rise by this much is ranked like one more core of CPU time. */
    /* Threads and goroutines pile up behind any trouble, so twice as many are less than twice as telling. */
    bool piles_up;
    bool may_be_idle;     /* A library's own threads wait in this way when they have nothing to do. */
    double sample_size;   /* Its samples stand for at least this much, whatever their counts say. */
    double largest_event; /* Unless this is 0, one event that is longer counts as several of this size. */
};

/* An event that is not in the table gets one by its unit. */
const struct yardstick *yardstick_find(const char *name, const char *unit, bool is_level);
/* `expected` and `found` are levels or rates. `total` is that of the whole event, or 0 for a metric. */
bool yardstick_is_met(const struct yardstick *yardstick, double expected, double found, double total);
/* Converts a rise, added up over the instances, into a number of cores. */
double yardstick_cores(const struct yardstick *yardstick, double rise, double total);
