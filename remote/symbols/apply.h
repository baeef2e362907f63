/* remote/symbols/apply.h: writes the symbols that resolvers have found into a copy of a profile. These calls do no
 * I/O. */
#pragma once

#include "remote/symbols/symbols.h"

/* Whether `symbols` knows more about any frame of `tree` than the tree does. */
bool symbols_can_improve(const struct symbols *symbols, const struct call_tree *tree);
/* Makes `symbolized` a normalized copy of `profile` in `arena`, with the same windows and totals. `process` must be the
 * value that symbols_collect() was given. A stack grows by its inlined frames, and is then cut to `max_depth` again (0
 * means STACK_MAX_DEPTH). */
bool symbols_apply(const struct symbols *symbols, const struct profile *profile, uint64_t process, size_t max_depth,
                   struct arena *arena, struct profile *symbolized, struct error *err);
