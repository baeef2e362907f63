/* storage/sealing.h: turns a plain segment into a block and a part of its hour's summary. The slow half needs no lock.
 */
#pragma once

#include "storage/segment_reader.h"
#include "storage/store.h"

/* Start with the first member set, to a segment that is closed. The caller releases the arena. */
struct seal {
    struct segment_entry segment;
    struct arena arena;
    struct profile profile;
    struct block block;
};

/* Blocks, on a read-only connection of its own to the database at `path`. */
bool seal_prepare(struct seal *seal, const char *path, struct error *err);
/* In a store task. Does nothing if the segment was rewritten meanwhile. */
bool store_finish_seal(struct store *store, const struct seal *seal, struct error *err);

/* In a store task. Gives a segment of either tier the contents `changed`, which have the windows of `stored`, and a new
 * id. */
bool store_rewrite_segment(struct store *store, struct segment_entry *segment, const struct profile *stored,
                           const struct profile *changed, struct error *err);
