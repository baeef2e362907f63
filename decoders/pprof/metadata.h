/* decoders/pprof/metadata.h: what Stackwell adds to a profile that it forwards. It says what pprof has no fields for,
 * so that another Stackwell stores the very same windows and samples. Other readers ignore it. */
#pragma once

#include "core/profile.h"

/* In a forwarded profile, this sample label holds the name of the thread. */
#define THREAD_LABEL "thread_name"
/* This label's number is the index of the sample's window, and its unit is the sample's set of attributes. It is
 * numeric because Pyroscope ignores such labels, and would make a series for each value of any other. */
#define DETAIL_LABEL "stackwell"

/* One profile has at most this many windows, all of one series and period. */
#define METADATA_MAX_WINDOWS 16

/* This is written as the profile's comment. */
struct pprof_metadata {
    const char *id; /* It keeps two windows with equal content from being taken for one that was sent twice. */
    const char *event, *unit;
    enum kind kind;
    bool has_counts;
    size_t window_count;
    struct window windows[METADATA_MAX_WINDOWS];
    int64_t values[METADATA_MAX_WINDOWS]; /* A forwarded metric has no samples, so each window's value is here. */
};

/* Returns one window that spans all of those in `metadata`. */
struct window pprof_metadata_span(const struct pprof_metadata *metadata);
/* Returns the text of the comment, which lives in `arena`. */
const char *pprof_metadata_format(const struct pprof_metadata *metadata, struct arena *arena);
/* Returns false if `comment` is not valid metadata. The strings of the result live in `arena`. */
bool pprof_metadata_parse(const char *comment, struct arena *arena, struct pprof_metadata *metadata);
