/* storage/segment/function_totals.h: the two columns that hold self and cumulative sums by function. They are private
 * to the block codec.
 *
 * A sealed block has a digest, which repeats its samples, so that `top` need not decode the stacks. A thinned block has
 * cut totals instead, which are what its functions have lost where stacks were cut short.
 *
 * The windows of one event, kind, unit and period form a class, whatever their instance. A class is summed as a whole,
 * so its totals serve only a request that selects all of its windows. */
#pragma once

#include "storage/segment/columns.h"

/* `string_ids` gives the block's id for each of the profile's strings. A failure shows in `arena`. */
void digest_encode(const struct profile *profile, const uint32_t *string_ids, struct arena *arena, byte_array *column);
/* Does the same for the profile's `function_totals`. */
void cut_totals_encode(const struct profile *profile, const uint32_t *string_ids, struct arena *arena,
                       byte_array *column);

/* Whether the digest has totals for all the selected windows. `windows` gives the profile's id for each of the block's
 * windows, or NO_ID if it is not selected. */
bool digest_can_answer(struct column_reader column, const id_array *windows, const struct profile *profile);
/* Adds the sums of the classes that are wholly selected to the profile's `function_totals`. `strings` gives the
 * profile's id for each of the block's strings. A column that is not valid is left failed. */
void function_totals_decode(struct column_reader *column, const id_array *windows, const id_array *strings,
                            struct profile *profile);
