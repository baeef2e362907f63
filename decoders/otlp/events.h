/* decoders/otlp/events.h: maps between the sample types of OTLP profiles and events. A profile has one sample type, so
 * an event's counts and its values are two profiles, as they are two columns in pprof. The functions keep no state. */
#pragma once

#include "decoders/otlp/request.h"
#include "decoders/pprof/events.h"

/* At most this many profiles of one time are read together. A Go heap profile is four profiles in OTLP. */
#define OTLP_MAX_COLUMNS 8

/* Fills `events`, which has room for one event for each of the valid `profiles`, and returns how many there are. A
 * column is an index into `profiles`. The names are borrowed from the dictionary, or made in `arena`. */
size_t otlp_events_plan(const Otlp__Dictionary *dictionary, Otlp__Profile *const *profiles, size_t count,
                        const struct decode_options *options, struct arena *arena, struct pprof_event *events);

/* The sample types under which a series is written, such that otlp_events_plan() gives the same event again. */
struct otlp_types {
    struct sample_type values, counts;
};

/* New names live in `arena`. `has_period` says whether the profile will state a sampling period. */
struct otlp_types otlp_types_of_event(const char *event, const char *unit, bool has_period, struct arena *arena);
