/* storage/tree_rows.h: a segment's call tree as rows. Ids in the rows are the tree's own. Private to this folder. */
#pragma once

#include "core/call_tree.h"
#include "core/sqlite.h"

struct tree_size {
    size_t strings, mappings, frames, nodes;
};

enum tree_use { TREE_TO_GROW, TREE_TEXTS_ONLY /* Its strings and mappings. */ };

struct tree_size tree_size_of(const struct call_tree *tree);
/* Adds the rows that `tree` does not have yet. It must hold nothing but earlier rows of this segment. */
void tree_rows_load(struct database *db, int64_t segment_id, struct call_tree *tree, enum tree_use use);
/* Writes what `tree` has gained since it had the size `stored`. */
void tree_rows_save(struct database *db, int64_t segment_id, const struct call_tree *tree, struct tree_size stored);

/* From a row of read_mappings.sql or read_frames.sql. The ids are the segment's, and are not checked. */
struct mapping mapping_row_read(sqlite3_stmt *row);
struct frame frame_row_read(sqlite3_stmt *row);
