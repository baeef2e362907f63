/* storage/format_1.h: the tables in which format 1 kept its call trees and samples, with a row for each item. A reader
 * needs them for a file that no writer has opened yet, and until storage/upgrade.h has converted a segment. It is
 * private to this folder. Failures are recorded in `db`, or in the arena that is being filled. */
#pragma once

#include "storage/json_rows.h"

/* Whether the file has not been migrated at all, and so lacks all that storage/sql/schema_2.sql adds. */
bool format_1_is_whole_file(struct database *db);
/* Whether the file still has the tables of format 1. */
bool format_1_has_tables(struct database *db);
/* Returns how many segments are left to convert. The file must have been migrated. */
int64_t format_1_unconverted_count(struct database *db);
/* Whether a segment is still as format 1 stored it. */
bool format_1_has_segment(struct database *db, int64_t segment_id);

/* These work like runs_query() and runs_next(), but give runs of one node. */
sqlite3_stmt *format_1_query_nodes(struct database *db, int64_t segment_id);
bool format_1_next_node(struct database *db, sqlite3_stmt *query, struct run *run);
/* This works like window_samples_load(). */
void format_1_load_samples(struct database *db, int64_t window_id, stored_sample_array *samples, struct arena *arena);
/* Does the same with any query that gives a thread, a node, a count and a value. */
void format_1_read_samples(struct database *db, sqlite3_stmt *row, stored_sample_array *samples, struct arena *arena);

/* Deletes what a segment has in the tables of format 1, which the file must still have. */
void format_1_delete_segment(struct database *db, int64_t segment_id);
/* Makes the view `samples` after storage/sql/schema_2.sql has run. It includes the rows of format 1 if there are any.
 */
void format_1_replace_view(struct database *db);
/* Drops the tables of format 1, which must be empty. No query of the connection may be under way. */
void format_1_drop_tables(struct database *db);
