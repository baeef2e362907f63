/* storage/tree_rows.h: the rows that hold the call tree of a plain segment, or the strings of a summary. It is private
 * to this folder. Failures are recorded in `db`, or in the arena of the tree that is being filled. Stored ids are
 * checked before they are used, because the file may be damaged. */
#pragma once

#include "core/profile.h"
#include "core/sqlite.h"

/* A row of a string, a mapping or a frame takes about this much, besides its text. */
#define TREE_ROW_BYTES 20

enum tree_use {
    TREE_STRINGS,   /* Only the strings are loaded. */
    TREE_FRAMES,    /* All but the nodes are loaded, and the tree cannot be added to. */
    TREE_TO_READ,   /* All is loaded, and the tree cannot be added to. */
    TREE_TO_APPEND, /* All is loaded, with the indexes that adding to the tree needs. */
};

/* Adds the rows of a segment that `tree` does not have yet. The tree must hold nothing but earlier rows of that
 * segment, so that its ids are those of the rows. A segment of format 1 can be loaded only as a tree that cannot be
 * added to. */
void tree_rows_load(struct database *db, int64_t segment_id, struct call_tree *tree, enum tree_use use);
/* Replaces the segment's ids in the samples of `profile` with ids of the profile's own tree. It reads only the rows
 * that those samples lead to. The segment must not be of format 1. */
void tree_rows_translate(struct database *db, int64_t segment_id, struct profile *profile);
/* Writes the rows that `tree` has gained since it had the size `stored`. Their ids are the tree's own. Returns about
 * how many bytes they take. */
int64_t tree_rows_save(struct database *db, int64_t segment_id, const struct call_tree *tree, struct tree_size stored);
void tree_rows_delete(struct database *db, int64_t segment_id);
