/* storage/segment/shortcuts.h: makes the two parts of a sealed block that repeat its samples as sums, so that most
 * reports on long ranges need not decode them. The digest has sums by function, and the overview has the heavy stacks.
 * It is private to the block codec. */
#pragma once

#include "storage/segment/builder.h"

/* In both functions, a failure shows in `arena`. */

/* Writes the digest. `string_ids` gives the block's id for each of the builder's strings. */
void digest_encode(const struct block_builder *builder, const uint32_t *string_ids, struct arena *arena,
                   byte_array *column);
/* Fills the empty builder `overview` with one window for each class, and writes the classes of the windows of `builder`
 * to `column`, in `arena`. */
void overview_make(const struct block_builder *builder, struct block_builder *overview, struct arena *arena,
                   byte_array *column);
