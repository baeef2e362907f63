/* core/metrics.h: the table of metrics. A metric is something that a runtime has measured about itself, such as the CPU
 * time that its process used. It is stored as a series of KIND_METRIC, whose event is the metric's name.
 *
 * One more sort of series has that kind, and the unit UNIT_SETTINGS. It says how a recording was made, so that a report
 * can say what its numbers mean. Its name is the text of a struct recording_settings, its windows are the times for
 * which those held, and it has no values. SQL does not show it. */
#pragma once

#include "core/profile.h"

#define METRIC_PROCESS_CPU "process_cpu"
#define METRIC_GC_PAUSE "gc_pause"
#define METRIC_GC_CPU "gc_cpu"
#define METRIC_HEAP_AFTER_GC "heap_after_gc"
#define METRIC_RESIDENT_MEMORY "resident_memory"
#define METRIC_CPU_THROTTLED "cpu_throttled"

#define UNIT_SETTINGS "settings"

/* A pause of at least this length stays a row of its own where others are added up by the minute. */
#define LONG_PAUSE_MS 100

struct metric_type {
    const char *name, *unit;
    bool is_reading;    /* A value is a level at one moment. Otherwise it is an amount, and values add up over time. */
    bool is_cpu_time;   /* Its rate is a number of cores. */
    bool has_no_holes;  /* Its rows cover all the time for which it was measured. */
    const char *source; /* It tells a user which events of a recording the metric comes from. */
};

extern const struct metric_type metric_types[];
extern const size_t metric_type_count;

/* Returns NULL if the table has no metric of that name. */
const struct metric_type *metric_type_find(const char *name);
/* Returns NULL unless the series is one of a metric in the table. */
const struct metric_type *metric_type_of(const struct profile *profile, const struct series *series);
bool series_is_settings(const struct profile *profile, const struct series *series);
/* Whether a window with this value is one long pause. A thinned window of as great a length can be many short ones. */
bool metric_is_long_pause(const struct metric_type *type, const struct window *window, int64_t value);

/* The events whose short waits a recording can leave out. */
#define THRESHOLD_EVENT_COUNT 6
extern const char *const threshold_events[THRESHOLD_EVENT_COUNT];

struct recording_settings {
    /* The event `cpu` comes from the JDK's jdk.ExecutionSample, which goes by the wall clock and misses native code. */
    bool samples_thread_time;
    /* These two arrays are in the order of `threshold_events`. Each is 0 if the recording sets no such limit. */
    int64_t thresholds_ns[THRESHOLD_EVENT_COUNT];
    int64_t most_per_second[THRESHOLD_EVENT_COUNT];
};

/* Returns the name of the series that stores these settings, in `arena`, or NULL if the settings are all zeros. */
const char *recording_settings_format(const struct recording_settings *settings, struct arena *arena);
/* Merges the settings that are encoded in the series name `name` into `settings`. Where the two differ, the one that
 * leaves out more waits wins. */
void recording_settings_add(struct recording_settings *settings, const char *name);
/* Does the same for each such series of a profile. */
void recording_settings_add_profile(struct recording_settings *settings, const struct profile *profile);
/* Says which waits of a list of events are left out, or of all if `events` is NULL. The sentence lives in `arena`, and
 * is NULL if none are. */
const char *recording_settings_describe(const struct recording_settings *settings, const char *events,
                                        struct arena *arena);
