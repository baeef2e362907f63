/* storage/rewriting.h: writes the contents of a segment anew, whatever its tier, and keeps its summary in step. Call
 * these in a store task. They encode blocks there, so they hold up the writer, and are for work that is rare or small.
 */
#pragma once

#include "storage/id_index.h"
#include "storage/segment_reader.h"
#include "storage/store.h"

/* Sets `changed` to what a part of a segment is to become. It may use `arena`, and may borrow from `stored`. */
typedef bool segment_change(void *context, const struct profile *stored, struct arena *arena, struct profile *changed,
                            struct error *err);

/* Replaces each part of a segment with what `change` makes of it. Windows may be left out only if the segment has no
 * forwarding cursor. The segment gets a new id, which is put in `segment`, or is deleted if no window is left. */
bool store_rewrite_segment(struct store *store, struct segment_entry *segment, segment_change *change, void *context,
                           struct error *err);

/* The rest is private to this folder. */

struct hour_summary;

/* A block that is ready to be stored. */
struct new_block {
    struct block block;
    struct id_index_row ids;
    int64_t weight;
    size_t window_count;
    int64_t first_hour_end; /* This is in Unix seconds. */
};

struct block_builder;
/* Makes `made` of all that `builder` has, in `arena`. It does no I/O, and needs no task. */
bool new_block_make(struct new_block *made, const struct block_builder *builder, struct arena *arena,
                    struct error *err);
/* Makes the block the contents of `segment`, which must have none, and stores `summary` for it
 * (storage/hour_summary.h). If the segment's id is 0, it is added. Its `is_thinned` decides its tier. */
bool store_put_block(struct store *store, struct segment_entry *segment, const struct new_block *made,
                     struct hour_summary *summary, struct error *err);
/* Stores the thinned windows of one service and day as a segment of their own. */
bool store_add_thinned(struct store *store, const struct profile *profile, const char *service, struct error *err);
