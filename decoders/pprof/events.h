/* decoders/pprof/events.h: maps between the sample types (columns) of a pprof profile and events, by the names in
 * core/events.h. The functions keep no state. */
#pragma once

#include "core/profile.h"
#include "decoders/options.h"

#define NO_COLUMN SIZE_MAX

struct sample_type {
    const char *name, *unit;
};

/* What a profile says about its columns. */
struct pprof_header {
    const struct sample_type *types;
    size_t type_count;
    struct sample_type period_type;
    int64_t period;
};

/* Says which columns of a sample hold an event's count and value. */
struct pprof_event {
    const char *name, *unit;
    enum kind kind;
    size_t count_column; /* It may be NO_COLUMN, be the same as `value_column`, or serve several events. */
    size_t value_column;
    int64_t value_factor; /* It converts the column's unit to the event's. */
    int64_t period_ns;
};

/* Fills `events`, which has space for one event for each sample type, and returns how many there are. Every sample type
 * is in at least one event, and no two events have the same name. Names are borrowed from `header` or made in
 * `arena`. */
size_t pprof_events_plan(const struct pprof_header *header, const struct decode_options *options, struct arena *arena,
                         struct pprof_event *events);
/* Returns the index of the event with this name, or `count` if there is none. */
size_t pprof_events_find(const struct pprof_event *events, size_t count, const char *name);

/* Returns the event of a well-known sample type, or NULL, and sets `is_count` if the type holds the event's counts. If
 * several events have the type, as with "samples", it returns the first. */
const char *pprof_event_of_sample_type(const char *name, bool *is_count);
/* Returns the sample type under which an event's values are written, and sets `count_type` to that of its counts. */
const char *pprof_sample_types_of_event(const char *event, const char **count_type);
/* Returns whether the event is written under a sample type that Go keeps as a lifetime counter. */
bool pprof_writes_as_counter(const char *event);
