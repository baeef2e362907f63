/* decoders/text/folded.h: collapsed stacks, as perf's scripts and py-spy write them: "main;work;leaf 12" on each line. */
#pragma once

#include "decoders/options.h"
#include "decoders/snapshot.h"

/* Whether the first line of `start` has that form. */
bool folded_is_at(struct bytes start);
/* As pprof_read(). The text says nothing of what it counts, so the options do. */
bool folded_read(struct bytes input, const struct decode_options *options, const struct origin *origin,
                 struct arena *arena, struct snapshot *snapshot, struct error *err);
