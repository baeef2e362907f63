/* query/observation.h: records when each instance was being profiled, and derives a rate from that. A rate over the
 * whole range would be too low wherever profiling paused. */
#pragma once

#include "core/profile.h"
#include "query/coverage.h"

/* The time for which something was observed. Spans that can no longer change are reduced to what a rate needs. */
struct watched_time {
    struct coverage open;
    int64_t settled_ms;
    ARRAY(struct time_range) runs; /* These are the settled spans, joined across short pauses, with the latest first. */
};

struct observed_instance {
    uint64_t key;
    struct watched_time time;
    double value;
};

/* An observation that is all zeros is empty. It lives in the arena that its functions are given. */
struct observation {
    TABLE(struct observed_instance) instances;
    struct watched_time any; /* At these times at least one instance was observed. */
    int64_t horizon_ms;      /* All that begins after this has been settled. */

    /* observation_finish() sets these. */
    int64_t observed_ms;      /* For this long, at least one instance was observed. */
    struct time_range extent; /* It runs from the first observed moment to the last, if there is any. */
    double rate;              /* It is the value per second of all instances together. */
};

/* Hashes the series' service and instance, so an instance has the same key in every profile. */
uint64_t observation_key(const struct profile *profile, const struct series *series);
/* Does the same, but includes the series' labels. */
uint64_t observation_labelled_key(const struct profile *profile, const struct series *series);
/* Notes that the instance with this key was observed during `span`, and that `value` was seen in it. */
void observation_add(struct observation *observation, struct arena *arena, uint64_t key, struct time_range span,
                     double value);
/* Frees what is known about the time after `horizon_ms`. No span that is added later may end after that. */
void observation_settle(struct observation *observation, struct arena *arena, int64_t horizon_ms);
/* Call it only once, because it changes the spans. */
void observation_finish(struct observation *observation, struct arena *arena);
