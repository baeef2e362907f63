/* query/observation.h: when each instance was watched, and the rate that follows from what was seen. */
#pragma once

#include "core/profile.h"
#include "core/times.h"

/* The time that at least one of some spans covers. */
struct coverage {
    ARRAY(struct time_range) spans;
    size_t merged_count;
};

struct observed_instance {
    uint64_t key;
    struct coverage coverage;
    double value;
};

/* All zeros is empty. */
struct observation {
    TABLE(struct observed_instance) instances;

    /* Set by observation_finish(). */
    int64_t observed_ms;      /* In which at least one instance was watched. */
    struct time_range extent; /* If any was. */
    double rate;              /* For each second, of all instances together. */
};

/* Tells the instances apart, whatever profile the series is in. */
uint64_t observation_key(const struct profile *profile, const struct series *series);
void observation_add(struct observation *observation, struct arena *arena, uint64_t key, const struct window *window,
                     double value);
/* Call it once. */
void observation_finish(struct observation *observation, struct arena *arena);
