/* decoders/pprof/writer.h: writes stacks as a gzipped profile.proto, such that pprof and Go's PGO can read it. */
#pragma once

#include "core/profile.h"
#include "core/times.h"

/* The sample types and the period type of a profile, for a receiver that expects certain ones. */
struct pprof_columns {
    const char *count_type;              /* It is NULL if the profile has no column of counts. */
    const char *value_type, *value_unit; /* They are NULL if the profile has no column of values. */
    const char *period_type, *period_unit;
};

/* One event, with one sample for each stack. */
struct pprof_export {
    const struct call_tree *tree;
    const struct sample *samples;
    size_t sample_count;
    const char *event, *unit;
    enum kind kind;
    bool has_counts, prefers_counts;
    int64_t period_ns; /* Or 0. */
    struct time_range range;
    int64_t observed_ms;
    const char *comment;
    /* Unless NULL, these are its columns. The values of samples are then given in them as they are, and threads as
     * labels. */
    const struct pprof_columns *type;
};

/* The result lives in `arena`. */
bool pprof_write(const struct pprof_export *export, struct arena *arena, struct bytes *out, struct error *err);
/* What that result comes to when it is decompressed. */
size_t pprof_plain_size(struct bytes written);
