/* decoders/pprof/pprof.h: reads an uncompressed profile.proto into the profile model. */
#pragma once

#include "decoders/options.h"
#include "decoders/snapshot.h"

/* The result is normalized, lives in `arena`, and keeps no pointer into `input`. `origin` may be NULL. */
bool pprof_read(struct bytes input, const struct decode_options *options, const struct origin *origin,
                struct arena *arena, struct snapshot *snapshot, struct error *err);
