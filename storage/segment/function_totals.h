/* storage/segment/function_totals.h: a block's digest, which is the column that repeats its samples as self and
 * cumulative sums by function. With it, `top` need not decode the stacks. It is private to the block codec.
 *
 * The delta windows of one event, unit and period form a class, whatever their instance. A class is summed as a whole,
 * so the digest can answer only a request that selects all or none of the windows of each class. */
#pragma once

#include "storage/segment/columns.h"

/* `string_ids` gives the block's id for each of the profile's strings. A failure shows in `arena`. */
void digest_encode(const struct profile *profile, const uint32_t *string_ids, struct arena *arena, byte_array *column);

/* `windows` gives the profile's id for each of the block's windows, or NO_ID if it is not selected. */
bool digest_can_answer(struct column_reader column, const id_array *windows, const struct profile *profile);
/* Adds the sums to the profile's `function_totals`. Call this only if digest_can_answer(). `strings` gives the
 * profile's id for each of the block's strings. A column that is not valid is left failed. */
void digest_decode(struct column_reader *column, const id_array *windows, const id_array *strings,
                   struct profile *profile);
