/* storage/packed_rows.h: a second copy of a plain segment's frames, nodes and samples, as a few blobs of varints. SQL
 * needs the rows, but SQLite takes thirty times as long to hand one over. Private to this folder. */
#pragma once

#include "core/profile.h"
#include "storage/tree_rows.h"

/* What `tree` has gained since it had the size `stored`. */
void packed_tree_save(struct database *db, int64_t segment_id, const struct call_tree *tree, struct tree_size stored);
/* `tree` has the segment's strings and mappings and nothing else. It can then be read but not added to. */
void packed_tree_load(struct database *db, int64_t segment_id, struct call_tree *tree, bool wants_nodes);

void packed_samples_save(struct database *db, int64_t window_id, const struct sample *samples, size_t count);
/* Adds them to the window `window` of `profile`. Their ids are those of a tree of the size `stored`. */
void packed_samples_load(struct database *db, int64_t window_id, uint32_t window, const struct tree_size *stored,
                         struct profile *profile);
