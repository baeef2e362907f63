/* exchange/pyroscope/profile_type.h: what Pyroscope and Grafana call an event. */
#pragma once

#include "decoders/pprof/writer.h"

/* Its ids are NAME:COUNT_TYPE:count:PERIOD_TYPE:PERIOD_UNIT, and the same with the type and unit of its values. */
struct profile_type {
    const char *name;
    struct pprof_columns columns; /* It has no values if they are the counts, and cannot be given as time. */
    bool counts_are_values;       /* The series is in samples, so the column of counts holds its values. */
};

/* `has_period` says whether samples can be given as time. New strings live in `arena`. */
struct profile_type profile_type_of(const struct profile *profile, const struct series *series, bool has_period,
                                    struct arena *arena);
/* NULL if it has no such column. */
const char *profile_type_id(const struct profile_type *type, bool of_counts, struct arena *arena);
