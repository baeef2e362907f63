/* storage/sparse_tree.h: reads only those rows of a plain segment's tree that some samples need. Private to this
 * folder. */
#pragma once

#include "core/profile.h"
#include "core/sqlite.h"

/* The samples of `profile` have the segment's ids for their nodes and threads, and get those of its own tree. A failure
 * shows in `db` or in the profile's arena. */
void sparse_tree_load(struct database *db, int64_t segment_id, struct profile *profile);
