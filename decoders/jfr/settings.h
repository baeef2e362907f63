/* decoders/jfr/settings.h: what a recording says about how it was made, and the carry that passes this from one chunk
 * to the next. A reader owns one `struct jfr_settings`, which lives in the reader's arena. */
#pragma once

#include "decoders/jfr/pools.h"

/* Further changes of a type's period in one chunk are ignored, and further threads are left out of the carry. */
#define JFR_MAX_PERIOD_CHANGES 64
#define JFR_MAX_CARRIED_THREADS 4096

/* What async-profiler samples. Whatever that is, it can write the samples as jdk.ExecutionSample. */
enum profiler_event {
    PROFILER_UNSTATED,
    PROFILER_CPU,
    PROFILER_WALL,
    PROFILER_COUNTER, /* It counts something such as cache misses, so its interval is not a time. */
    PROFILER_EVENT_COUNT,
};

struct period_change {
    int64_t time_ns, period_ns;
};

/* The settings of one event type. They go by its name, because its id can differ in the next chunk. */
struct type_settings {
    uint64_t name_hash;
    const char *name;
    bool enabled;                /* The type was enabled at some time in this chunk. */
    int64_t inherited_period_ns; /* It comes from the carry, and applies if this chunk states no period. */
    ARRAY(struct period_change) periods;
};

struct jfr_settings {
    struct arena *arena;

    /* async-profiler states these only in the first chunk after it starts. An interval is -1 if it has not been stated,
     * and 0 for the profiler's default. */
    enum profiler_event profiler_event;
    int64_t profiler_interval_ns, profiler_wall_ns;

    TABLE(struct type_settings) types;

    TABLE(uint64_t) allocating_threads; /* It has the keys of the threads that have had an allocation sample. */
};

/* `carry` is what jfr_settings_carry() gave for this chunk or the one before it, or NULL. */
void jfr_settings_init(struct jfr_settings *settings, const char *carry, struct arena *arena);
/* Returns the carry, as JSON text in `arena`. Threads that `pools` does not define have ended, and are left out. */
const char *jfr_settings_carry(const struct jfr_settings *settings, const struct jfr_pools *pools, struct arena *arena);
/* Applies a jdk.ActiveSetting event, which ended at `time_ns`. */
void jfr_settings_apply(struct jfr_settings *settings, struct jfr_pools *pools, struct jfr_value event, int64_t time_ns,
                        struct arena *scratch);

bool jfr_settings_enabled(const struct jfr_settings *settings, const char *type_name);
/* These return the period of a type at a given time, and that of async-profiler's wall-clock or CPU sampler. They
 * return 0 if the period is not known. */
int64_t jfr_settings_period_ns(const struct jfr_settings *settings, const char *type_name, int64_t time_ns);
int64_t jfr_settings_profiler_period_ns(const struct jfr_settings *settings, bool wall);
