/* core/events.h: the table of events. An event is what a profile measures, such as CPU time or allocated bytes.
 *
 * Its row says what its values mean, and what other formats call it. A profile may also have events that are not in the
 * table, such as a custom JFR event. Those take their unit and kind from the profile alone. */
#pragma once

#include "core/arena.h"

#define EVENT_CPU "cpu"
#define EVENT_WALL "wall"
#define EVENT_ALLOC "alloc"
#define EVENT_LOCK "lock"
#define EVENT_PARK "park"
#define EVENT_BLOCK "block"
#define EVENT_IO "io"
#define EVENT_SLEEP "sleep"
#define EVENT_WAIT "wait"
#define EVENT_PINNED "pinned"
#define EVENT_NATIVE_ALLOC "native_alloc"
#define EVENT_OLD_OBJECTS "old_objects"
#define EVENT_HEAP "heap"
#define EVENT_GROWTH "growth"
#define EVENT_GOROUTINE "goroutine"

#define UNIT_NS "ns"
#define UNIT_BYTES "bytes"
#define UNIT_SAMPLES "samples"

/* How the values of a series relate to time. Databases store these numbers. */
enum kind {
    KIND_DELTA,      /* A value is what happened during its window, so values add up over time. */
    KIND_GAUGE,      /* A value is the state at the end of its window, and stands for the whole window. */
    KIND_CUMULATIVE, /* A value is all that has happened since the process started. */
    /* The series is a metric and not an event: something that a runtime has measured about itself (core/metrics.h).
     * Each window has one sample, with no stack. Reports on events leave such series out. */
    KIND_METRIC,
    KIND_COUNT,
};

extern const char *const kind_names[KIND_COUNT];

#define EVENT_MAX_PPROF_NAMES 2
#define EVENT_MAX_OTLP_NAMES 3
#define EVENT_MAX_ATTRIBUTES 3

/* The sample types under which one pprof producer writes an event's values, and its counts if it has any. */
struct pprof_names {
    const char *value_type;
    const char *count_types[2];
};

/* The parts of the profile type id under which Pyroscope and Grafana know an event. */
struct pyroscope_names {
    const char *name; /* It is NULL if they do not know the event. */
    const char *count_type, *value_type, *period_type, *period_unit;
};

struct event_type {
    const char *name;
    enum kind kind;   /* It is the kind in which the event is stored and reported. */
    const char *unit; /* Values are in this unit unless the profile states another. */
    /* A report that names no event shows the one with the lowest rank. Events of rank 0 come last. */
    int default_rank;
    const char *attributes[EVENT_MAX_ATTRIBUTES]; /* Its samples keep these by default. Unused places are NULL. */
    bool is_sampled_time; /* A timer takes its samples, so each sample stands for one period of time. */
    bool shows_waiting;   /* Many of its stacks end in the runtime, where their threads wait. */
    /* The decoder accepts any of these names, and the encoder writes the first. */
    struct pprof_names pprof[EVENT_MAX_PPROF_NAMES];
    bool is_counter_in_pprof;     /* A pprof profile with no duration counts it from the start of the process. */
    const char *pprof_written_as; /* If pprof has no names for the event, it borrows those of the event named here. */
    struct pyroscope_names pyroscope;
    /* OTLP profiles may have these sample types besides pprof's. The unit tells whether they are values or counts. */
    const char *otlp[EVENT_MAX_OTLP_NAMES];
};

extern const struct event_type event_types[];
extern const size_t event_type_count;

/* Returns NULL if the table has no event of that name. */
const struct event_type *event_type_find(const char *name);
bool event_is_sampled_time(const char *name);
/* Whether the event adds up the time for which threads wait. The type may be NULL. */
bool event_type_measures_waits(const struct event_type *type);
/* An event that is not in the table is judged by how the words of its name begin: whether they name something that is
 * held, such as "live_objects", or something that is done, such as "cache-misses". */
bool event_name_suggests_level(const char *name);
bool event_name_suggests_work(const char *name);

/* A report can add up several events, whose names then have commas between them, as in "lock,park". */
#define EVENT_LIST_MAX_COUNT 16
/* Whether `list` is `name`, or is such a list that has it. */
bool event_list_has(const char *list, const char *name);
/* Returns the first row of the table that is in the list, or NULL. */
const struct event_type *event_list_first_type(const char *list);
/* Returns the names in `list`, without the spaces around them. They live in `arena`, where a failure shows. */
struct string_list event_list_split(const char *list, struct arena *arena);
