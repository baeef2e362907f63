/* remote/symbols/apply.h: puts the names that resolvers have found into a profile. */
#pragma once

#include "remote/symbols/symbols.h"

/* Whether `symbols` has more to say about any frame of `tree`. */
bool symbols_can_improve(const struct symbols *symbols, const struct call_tree *tree);
/* Makes `named` a normalized copy of `profile` in `arena`, with the same windows and totals. `process` is as it was for
 * symbols_collect(). A stack grows by its inlined frames, and is cut to `max_depth` again unless that is 0. */
bool symbols_apply(const struct symbols *symbols, const struct profile *profile, uint64_t process, size_t max_depth,
                   struct arena *arena, struct profile *named, struct error *err);
