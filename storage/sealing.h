/* storage/sealing.h: replaces a plain segment's rows with a compressed block, and rewrites segments of either tier. It
 * is private to this folder. Sealing has two steps, so that the slow one does not hold up the writer. */
#pragma once

#include "storage/segment_reader.h"
#include "storage/store.h"

/* Start with `segment` set to a closed segment, and the rest zero. The caller releases `arena`, which owns `profile`
 * and `block`. */
struct seal {
    struct segment_entry segment;
    struct arena arena;
    struct profile profile;
    struct block block;
    bool is_file_corrupt; /* seal_prepare() has failed because SQLite found the file corrupt. */
    bool is_done;         /* store_finish_seal() has swapped the rows for the block. */
};

/* Reads and encodes the segment, on a read-only connection of its own to the database at `path`. It blocks, and should
 * run outside any task. */
bool seal_prepare(struct seal *seal, const char *path, struct error *err);
/* Swaps the segment's rows for the block, in a store task. Does nothing if the segment has changed meanwhile. */
bool store_finish_seal(struct store *store, struct seal *seal, struct error *err);
/* Stores the block as the contents of its segment, which has none, and adds it to the hour's summary. */
bool store_put_sealed(struct store *store, const struct seal *seal, struct error *err);

/* Replaces the contents of a segment of either tier, in a store task. `stored` is all that it holds now, and `changed`
 * must have the same windows in the same order. The segment gets a new id, which is put in `segment`. */
bool store_rewrite_segment(struct store *store, struct segment_entry *segment, const struct profile *stored,
                           const struct profile *changed, struct error *err);
