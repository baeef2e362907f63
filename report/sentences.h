/* report/sentences.h: the words that `diff` and `explain` share. Each result lives in `arena`. */
#pragma once

#include "core/arena.h"

/* Spells a factor such as 0.54 as "fell by 46%", and one such as 12 as "rose 12-fold". */
const char *phrase_for_factor(double factor, struct arena *arena);
/* Says where a cause is called and where it spends most. Either name may be NULL. The sentence starts with a space,
 * unless it is empty. */
const char *sentence_on_calls(const char *caller, const char *callee, struct arena *arena);
