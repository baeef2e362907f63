/* decoders/pprof/writer.h: writes stacks as a gzipped profile.proto that pprof and Go's profile-guided optimization
 * (PGO) can read. The functions keep no state, so any thread may call them. */
#pragma once

#include "core/profile.h"
#include "core/times.h"

/* The sample types and the period type of a profile, for a receiver that expects certain ones. */
struct pprof_columns {
    const char *count_type;              /* It is NULL if the profile has no column of counts. */
    const char *value_type, *value_unit; /* They are NULL if the profile has no column of values. */
    const char *period_type, *period_unit;
};

/* What to write: one event, with one sample for each stack and set of attributes. All of it is borrowed. */
struct pprof_export {
    const struct call_tree *tree;
    const struct sample *samples;
    size_t sample_count;
    const char *event, *unit;
    enum kind kind;
    bool has_counts, prefers_counts; /* With both set, the counts are the default sample type. */
    int64_t period_ns;               /* It is 0 if the period is not known. */
    struct time_range range;
    int64_t observed_ms;
    const char *comment;
    /* If this is NULL, the columns are named as Go names them, and attributes become labels. Otherwise the profile is
     * to be forwarded: these are the columns, the counts and values of the samples go into them unchanged, and each
     * sample's thread, window and attributes are written as decoders/pprof/metadata.h says. */
    const struct pprof_columns *type;
};

/* The result lives in `arena`. */
bool pprof_write(const struct pprof_export *export, struct arena *arena, struct bytes *out, struct error *err);
/* Does the same without gzip. */
bool pprof_write_plain(const struct pprof_export *export, struct arena *arena, struct bytes *out, struct error *err);
/* Returns the size that a result of pprof_write() has when it is decompressed. */
size_t pprof_plain_size(struct bytes written);
