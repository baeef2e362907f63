/* decoders/pprof/metadata.h: the comment that Stackwell puts in a profile that it forwards. It says what pprof has no
 * fields for, so that another Stackwell stores the very same window. Other readers ignore it. */
#pragma once

#include "core/profile.h"

/* In a forwarded profile, this sample label holds the name of the thread. */
#define THREAD_LABEL "thread_name"

struct pprof_metadata {
    const char *id; /* It keeps two windows with equal content from being taken for one that was sent twice. */
    const char *event, *unit;
    enum kind kind;
    bool has_counts;
    struct window window;
};

/* Returns the text of the comment, which lives in `arena`. */
const char *pprof_metadata_format(const struct pprof_metadata *metadata, struct arena *arena);
/* Returns false if `comment` is not valid metadata. The strings of the result live in `arena`. */
bool pprof_metadata_parse(const char *comment, struct arena *arena, struct pprof_metadata *metadata);
