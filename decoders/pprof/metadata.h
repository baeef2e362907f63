/* decoders/pprof/metadata.h: the comment that Stackwell puts in a profile that it forwards. It has what pprof cannot say,
 * so that another Stackwell stores the very same window. Other readers ignore it. */
#pragma once

#include "core/profile.h"

#define THREAD_LABEL "thread_name"

struct pprof_metadata {
    const char *id; /* So that two windows that are alike do not pass for one that is sent twice. */
    const char *event, *unit;
    enum kind kind;
    bool has_counts;
    struct window window;
};

const char *pprof_metadata_format(const struct pprof_metadata *note, struct arena *arena);
/* False if `comment` is no sound note. The strings live in `arena`. */
bool pprof_metadata_parse(const char *comment, struct arena *arena, struct pprof_metadata *note);
