/* decoders/otlp/writer.h: writes windows as OTLP profiles, in the binary encoding. The result is both a file and the
 * body of an export request. The function keeps no state, so any thread may call it. */
#pragma once

#include "core/profile.h"

/* What to write. All of it is borrowed, and all strings are the tree's. */
struct otlp_export {
    const struct call_tree *tree;
    const struct series *series;
    const struct window *windows; /* Those of one series are together, in the order of their times. None is a metric. */
    size_t first_window, window_count;
    const struct sample *samples; /* They are in the order of their windows. */
    size_t sample_count;
    const char *id; /* The ids of the profiles are made from this, their series and their times. */
    /* A window with no samples counts towards a rate, so a file has it as an empty profile. Without this flag it is
     * left out, unless it adds to the time of its neighbours. */
    bool has_empty_profiles;
};

/* The result lives in `arena`. */
bool otlp_write(const struct otlp_export *export, struct arena *arena, struct bytes *out, struct error *err);
