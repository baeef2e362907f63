/* exchange/pyroscope/profile_type.h: the names under which Pyroscope and Grafana know an event. The exporter
 * and the querier share them, so that a series looks the same in Grafana either way. Any thread may use this. */
#pragma once

#include "decoders/pprof/writer.h"

/* A profile type has up to two columns, each with an id. That of the counts is
 * NAME:COUNT_TYPE:count:PERIOD_TYPE:PERIOD_UNIT, and that of the values has their type and unit in the second and third
 * place. */
struct profile_type {
    const char *name;
    struct pprof_columns columns; /* The type of a column that is absent is NULL. */
    bool counts_are_values;       /* The series is in samples, so the column of counts holds its values. */
};

/* `has_period` says whether a number of samples can be converted to time. New strings live in `arena`. */
struct profile_type profile_type_of(const struct profile *profile, const struct series *series, bool has_period,
                                    struct arena *arena);
/* Returns the id of the column of counts or of values, in `arena`, or NULL if the type has no such column. */
const char *profile_type_id(const struct profile_type *type, bool of_counts, struct arena *arena);
