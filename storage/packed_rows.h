/* storage/packed_rows.h: a second copy of a plain segment's frames, nodes and samples, as a few blobs of varints. The
 * SQL views need the rows, but our own readers use this copy, because SQLite takes thirty times as long to hand over a
 * row. It is private to this folder. Failures are recorded in `db`, or in the arena that is being filled. */
#pragma once

#include "core/profile.h"
#include "core/sqlite.h"

/* The number of items of each kind in a call tree, which is also the id that the next one will get. */
struct tree_size {
    size_t strings, mappings, frames, nodes;
};

static inline struct tree_size tree_size_of(const struct call_tree *tree)
{
    return (struct tree_size){tree->strings.strings.count, tree->mappings.count, tree->frames.count, tree->nodes.count};
}

/* Writes the frames and nodes that `tree` has gained since it had the size `stored`. */
void packed_tree_save(struct database *db, int64_t segment_id, const struct call_tree *tree, struct tree_size stored);
/* Loads the frames, and the nodes if they are wanted. `tree` must hold the segment's strings and mappings and nothing
 * else. Afterwards it can be read but not added to. */
void packed_tree_load(struct database *db, int64_t segment_id, struct call_tree *tree, bool wants_nodes);

/* The samples have the segment's ids, and are sorted by thread and node. */
void packed_samples_save(struct database *db, int64_t window_id, const struct sample *samples, size_t count);
/* Adds the samples of the row `window_id` to the window `window` of `profile`. An id that lies outside a tree of the
 * size `stored` counts as damage. */
void packed_samples_load(struct database *db, int64_t window_id, uint32_t window, const struct tree_size *stored,
                         struct profile *profile);
