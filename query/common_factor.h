/* query/common_factor.h: finds the factor by which most functions have changed together, as they do when the load or
 * the speed of the host changes. What differs from that factor has moved against the rest. */
#pragma once

#include "core/arena.h"

/* The self value of one function on two sides. */
struct factor_vote {
    double base, now; /* These are sums, and not rates. */
};

/* Start with all but `votes` set. */
struct factor_poll {
    struct arena *arena; /* The votes live here, where a failure shows. */
    double base_total, now_total;
    double base_t, now_t; /* Each side was observed for this many seconds. */
    double sample_size;   /* One random sample has this value. It is 0 if that is unknown. */
    /* The event is work that is done for requests, which grows with the load. Waits and levels seldom change by one
     * factor, so for those it takes several functions that agree. */
    bool is_work;
    ARRAY(struct factor_vote) votes;
};

/* Whether an event of this kind counts as work. */
bool event_is_work(const char *event, bool is_delta);
void factor_poll_add(struct factor_poll *poll, double base, double now);
/* Returns the factor from the base's rates to today's. It is 1 if the functions do not agree on any. */
double factor_poll_result(struct factor_poll *poll);
