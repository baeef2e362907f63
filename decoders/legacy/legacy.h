/* decoders/legacy/legacy.h: the profiles of gperftools and jemalloc, and Go's "debug=1" text. */
#pragma once

#include "decoders/options.h"
#include "decoders/snapshot.h"

/* How much of the input legacy_describe() needs. */
#define LEGACY_SIGNATURE_BYTES 256

/* What a profile that starts so is called, or NULL if it is none of these. */
const char *legacy_describe(struct bytes start);
/* As pprof_read(). */
bool legacy_read(struct bytes input, const struct decode_options *options, const struct origin *origin,
                 struct arena *arena, struct snapshot *snapshot, struct error *err);
