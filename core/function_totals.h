/* core/function_totals.h: self and cumulative sums straight from a call tree, in time that follows its nodes and not
 * the depth of its stacks. */
#pragma once

#include "core/profile.h"

/* `amounts` has what each node has of its own, none of it negative, and is used up. `keys` gives each frame's place in
 * `sums`, which are added to. A key that is on a stack twice counts once. A failure shows in `scratch`. */
void function_totals_add(const struct call_tree *tree, struct amount *amounts, const uint32_t *keys,
                         struct function_sums *sums, size_t key_count, struct arena *scratch);
