/* decoders/jfr/settings.h: what a recording says about how it was made, and what one chunk must pass to the next. */
#pragma once

#include "decoders/jfr/pools.h"

#define JFR_MAX_PERIOD_CHANGES 64
#define JFR_MAX_CARRIED_THREADS 4096

enum profiler_event {
    PROFILER_UNSTATED,
    PROFILER_CPU,
    PROFILER_WALL,
    PROFILER_COUNTER, /* Such as cache misses: the interval is not a time. */
    PROFILER_EVENT_COUNT,
};

struct period_change {
    int64_t time_ns, period_ns;
};

struct type_settings {
    uint64_t name_hash;
    const char *name;
    bool enabled; /* At any time in this chunk. */
    int64_t inherited_period_ns;
    ARRAY(struct period_change) periods;
};

struct jfr_settings {
    struct arena *arena;

    /* async-profiler states these only in the first chunk after it starts. An interval is -1 until then. */
    enum profiler_event profiler_event;
    int64_t profiler_interval_ns, profiler_wall_ns;

    TABLE(struct type_settings) types;

    TABLE(uint64_t) allocating_threads; /* Keys of those that have had their first allocation sample. */
};

/* `carry` is what jfr_settings_carry() gave for this chunk or the one before it, or NULL. */
void jfr_settings_init(struct jfr_settings *settings, const char *carry, struct arena *arena);
/* JSON text in `arena`. Threads that `pools` does not define have ended, and are left out. */
const char *jfr_settings_carry(const struct jfr_settings *settings, const struct jfr_pools *pools, struct arena *arena);
/* Takes in a jdk.ActiveSetting event. */
void jfr_settings_apply(struct jfr_settings *settings, struct jfr_pools *pools, struct jfr_value event, int64_t time_ns,
                        struct arena *scratch);

bool jfr_settings_enabled(const struct jfr_settings *settings, const char *type_name);
/* These give 0 for a period that is not known. */
int64_t jfr_settings_period_ns(const struct jfr_settings *settings, const char *type_name, int64_t time_ns);
int64_t jfr_settings_profiler_period_ns(const struct jfr_settings *settings, bool wall);
