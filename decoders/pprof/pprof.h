/* decoders/pprof/pprof.h: reads an uncompressed profile.proto into the profile model. The functions keep no state
 * between calls, so any thread may call them. */
#pragma once

#include "decoders/format.h"

/* A sample with more frames is refused. A sample with fewer is still cut to the options' `max_stack_depth`. */
#define PPROF_MAX_SAMPLE_FRAMES 65536

/* profile.proto has no signature, so this accepts any input that is not text. */
bool pprof_sniff(const struct format_probe *probe);
/* Decodes a profile, under the contract of format_decode_function. */
bool pprof_read(struct bytes input, const struct decode_options *options, const struct origin *origin,
                struct arena *arena, struct snapshot *snapshot, struct error *err);
