/* decoders/jfr/settings.h: what a recording says about how it was made, and the carry that passes this from one chunk
 * to the next. A reader owns one `struct jfr_settings`, which lives in the reader's arena. */
#pragma once

#include "decoders/jfr/pools.h"
#include "decoders/jfr/thread_set.h"

/* Further changes of one setting of a type in one chunk are ignored. */
#define JFR_MAX_SETTING_CHANGES 64
/* A longer `event` setting of async-profiler is cut to this length. */
#define JFR_MAX_COUNTER_NAME_BYTES 256

#define DATADOG_CPU_TYPE "datadog.ExecutionSample"
#define DATADOG_WALL_TYPE "datadog.MethodSample"

/* What async-profiler samples. Whatever that is, it can write the samples as jdk.ExecutionSample. */
enum profiler_event {
    PROFILER_UNSTATED,
    PROFILER_CPU,
    PROFILER_WALL,
    PROFILER_COUNTER, /* It counts something such as cache misses, so its interval is not a time. */
    PROFILER_EVENT_COUNT,
};

struct setting_change {
    int64_t time_ns, value;
};

/* The values that one setting has had in this chunk, in the order of time. No two neighbours are equal. */
typedef ARRAY(struct setting_change) setting_history;

/* The settings of one event type. They go by its name, because its id can differ in the next chunk. */
struct type_settings {
    uint64_t name_hash;
    const char *name;
    int64_t inherited_period_ns; /* It comes from the carry, and applies if this chunk states no period. */
    setting_history period_ns, enabled;
    /* These have the latest values. The first two are 0 unless the type's events are limited in that way. */
    int64_t threshold_ns, most_per_second;
    bool omits_stacks;
};

/* A reading is an event that means something only together with the previous one of its type, which may be in an
 * earlier chunk. */
enum reading_type { READING_CPU_LOAD, READING_THROTTLING, READING_HEAP, READING_OLD_OBJECTS, READING_TYPE_COUNT };

struct jfr_reading {
    int64_t time_ns; /* It is a Unix time by the recording's clock, or 0 if there is no such reading. */
    int64_t value;
};

/* A reader that resumes in a chunk needs the last reading before that chunk, and the next chunk needs the latest. */
struct carried_readings {
    struct jfr_reading before_chunk, latest;
};

struct jfr_settings {
    struct arena *arena;

    /* async-profiler states these only in the first chunk after it starts. An interval is -1 if it has not been stated,
     * and 0 for the profiler's default. */
    enum profiler_event profiler_event;
    int64_t profiler_interval_ns, profiler_wall_ns;
    int64_t profiler_lock_ns; /* It is the threshold for locks, or 0. */
    /* With PROFILER_COUNTER, this is the name of the event. It is never one of those in core/events.h. */
    const char *counter_name;

    TABLE(struct type_settings) types;

    /* All of the time between these two has been read. The first is -1 until a pass has set it. */
    int64_t read_from_ns, read_until_ns;
    bool has_had_cpu_time_samples;
    int64_t processor_count; /* async-profiler states this only in its first chunk too. It is 0 if it is not known. */
    struct thread_set settled_threads; /* The next allocation sample of these threads needs no correction. */
    struct carried_readings inherited_readings[READING_TYPE_COUNT];
};

/* `carry` is what jfr_settings_carry() gave for this chunk or the one before it, or NULL. */
void jfr_settings_init(struct jfr_settings *settings, const char *carry, struct arena *arena);

/* What a carry has besides the settings. */
struct carry_extras {
    const char *jvm;          /* Unless it is NULL, it becomes the member "jvm". The next chunk does not inherit it. */
    int64_t sampled_until_ns; /* It is for jfr_carry_sampled_until_ns(). */
    struct carried_readings readings[READING_TYPE_COUNT];
};

/* Returns the carry, as JSON text in `arena`. */
const char *jfr_settings_carry(const struct jfr_settings *settings, const struct jfr_metadata *metadata,
                               const struct carry_extras *extras, struct arena *arena);
/* Notes that a chunk is being read from `start_ns` to `end_ns`. If that leaves a hole after what was read before, it
 * forgets what the hole may have changed. `recording_start_ms` is when the JVM's newest recording began, or 0. */
void jfr_settings_advance(struct jfr_settings *settings, int64_t start_ns, int64_t end_ns, int64_t recording_start_ms);
/* Applies a jdk.ActiveSetting event, which ended at `time_ns`. Apply them in the order of their times. */
void jfr_settings_apply(struct jfr_settings *settings, struct jfr_pools *pools, struct jfr_value event, int64_t time_ns,
                        struct arena *scratch);

/* Returns NULL if nothing is known of the type's settings. */
const struct type_settings *jfr_settings_of_type(const struct jfr_settings *settings, const char *type_name);
/* Whether the type was enabled at any time in this chunk. */
bool jfr_settings_enabled(const struct jfr_settings *settings, const char *type_name);
/* Whether it was enabled at a given time. Returns `otherwise` if the chunk does not say. */
bool jfr_settings_enabled_at(const struct jfr_settings *settings, const char *type_name, int64_t time_ns,
                             bool otherwise);
/* Whether it was switched on or off after `from_ns`, and no later than `to_ns`. */
bool jfr_settings_switches_between(const struct jfr_settings *settings, const char *type_name, int64_t from_ns,
                                   int64_t to_ns);
/* These return the period of a type at a given time, and that of async-profiler's wall-clock or CPU sampler. They
 * return 0 if the period is not known. */
int64_t jfr_settings_period_ns(const struct jfr_settings *settings, const char *type_name, int64_t time_ns);
int64_t jfr_settings_profiler_period_ns(const struct jfr_settings *settings, bool wall);
/* With PROFILER_COUNTER, returns how many occurrences one sample stands for, or 0 if that is not known. */
int64_t jfr_settings_counter_interval(const struct jfr_settings *settings);
