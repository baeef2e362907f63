/* storage/segment/function_totals.h: a block's sums by function, which spare `top` its stacks. Private to the block codec.
 *
 * Windows of one event, unit and period are a class, whatever their instance. A class is added up as a whole, so it
 * serves only a request that takes all of its windows. */
#pragma once

#include "storage/segment/columns.h"

/* `string_ids` gives the block's id of each of the profile's strings. A failure shows in `arena`. */
void digest_encode(const struct profile *profile, const uint32_t *string_ids, struct arena *arena, byte_array *column);

/* `windows` gives the profile's id of each of the block's windows, or NO_ID. */
bool digest_serves(struct column_reader column, const id_array *windows, const struct profile *profile);
/* If it does. `strings` are the profile's ids of the block's. A column that is wrong is left failed. */
void digest_decode(struct column_reader *column, const id_array *windows, const id_array *strings,
                   struct profile *profile);
