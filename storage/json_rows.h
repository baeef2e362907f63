/* storage/json_rows.h: the two tables that hold most of a plain segment: _tree_run for the nodes of its call tree, and
 * _window_samples. Their contents are JSON, so that the SQL views can read them too, and nothing is stored twice.
 * storage/sql/schema_2.sql gives their form. It is private to this folder. Failures are recorded in `db`, or in the
 * arena that is being filled. */
#pragma once

#include "core/profile.h"
#include "core/sqlite.h"

/* Returns the row id of a string, a frame or a run that has the id `item` in its segment's tree. */
static inline int64_t tree_row_id(int64_t segment_id, uint32_t item)
{
    return (int64_t)((uint64_t)segment_id << 32 | item);
}

/* Binds :first and :last to the lowest and the highest row id that a segment can have. */
#define TREE_ROW_RANGE(segment_id) \
    INTEGER(":first", tree_row_id(segment_id, 0)), INTEGER(":last", tree_row_id(segment_id, UINT32_MAX))

/* A run has at most this many nodes, because SQL parses all of a run to read any part of it. */
#define RUN_MAX_NODES 128

/* A row of _tree_run. */
struct run {
    uint32_t first, parent; /* These are the id of its first node, and that node's parent. */
    size_t count;
    uint32_t frames[RUN_MAX_NODES];
};

/* Writes the nodes of one segment, as they are added in order of id. Start with the first two members set. */
struct run_writer {
    struct database *db;
    int64_t segment_id;
    struct run run;
    int64_t bytes; /* The rows that it has written take about this much. */
};

void run_writer_add(struct run_writer *writer, uint32_t id, struct node node);
void run_writer_end(struct run_writer *writer);

/* Starts a query for the runs of a segment that begin at the node `first` or later, in order. */
sqlite3_stmt *runs_query(struct database *db, int64_t segment_id, uint32_t first);
/* Starts a query for the run that has this node, if the segment has it. */
sqlite3_stmt *runs_query_node(struct database *db, int64_t segment_id, uint32_t node);
/* Reads the next run of either query. Returns false at the end, and for a damaged row. Its frames are not checked. */
bool runs_next(struct database *db, sqlite3_stmt *query, struct run *run);

/* A sample as it is stored. In a summary, the node is the string id of a leaf function, and sums can be this wide. */
struct stored_sample {
    int128_t count, value;
    uint32_t thread, attributes, node;
};

typedef ARRAY(struct stored_sample) stored_sample_array;

/* Writes the samples of a window, which it sorts. Returns about how many bytes they take. */
int64_t window_samples_save(struct database *db, int64_t window_id, struct stored_sample *samples, size_t count);
/* Replaces the contents of `samples`, which lives in `arena`, with those of a window. Their ids are not checked. */
void window_samples_load(struct database *db, int64_t window_id, stored_sample_array *samples, struct arena *arena);

/* These parse the text of a row, which must be followed by a NUL, and return false if it is malformed. */
bool run_parse_frames(const char *text, struct run *run);
bool window_samples_parse(const char *text, stored_sample_array *samples, struct arena *arena);
