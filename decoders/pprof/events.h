/* decoders/pprof/events.h: decides which event each sample type of a profile belongs to. */
#pragma once

#include "core/profile.h"
#include "decoders/options.h"

#define NO_COLUMN SIZE_MAX

struct sample_type {
    const char *name, *unit;
};

struct pprof_header {
    const struct sample_type *types;
    size_t type_count;
    struct sample_type period_type;
    int64_t period;
    bool has_duration;
};

struct pprof_event {
    const char *name, *unit;
    enum kind kind;
    size_t count_column; /* NO_COLUMN if there is none. May be `value_column`, or serve several events. */
    size_t value_column;
    int64_t value_factor; /* From the column's unit to the event's. */
    int64_t period_ns;
};

/* Fills `events`, which has room for one per sample type, and returns how many there are. Every sample type is in at
 * least one, and no two have the same name. Names are borrowed from `header` or made in `arena`. */
size_t pprof_events_plan(const struct pprof_header *header, const struct decode_options *options, struct arena *arena,
                         struct pprof_event *events);

/* The event of a well-known sample type, or NULL. "samples" and "contentions" are in more than one: it gives the first.
 */
const char *pprof_event_of_sample_type(const char *name, bool *is_count);
/* The way back: the sample type of an event's values, and in `count_type` that of its counts. */
const char *pprof_sample_types_of_event(const char *event, const char **count_type);
