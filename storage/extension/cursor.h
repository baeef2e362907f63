/* storage/extension/cursor.h: a scan over the rows of one of the extension's tables. SQLite owns each cursor, and calls
 * it on the thread that runs the query. */
#pragma once

#include "storage/extension/details.h"
#include "storage/segment_reader.h"

enum table_kind {
    TABLE_PROFILES,
    TABLE_SAMPLES,
    TABLE_METRICS,
    TABLE_FUNCTIONS,
    TABLE_CALLS,
    TABLE_FRAMES,
    TABLE_KIND_COUNT
};

/* Each table has some of these columns. */
enum table_column {
    COLUMN_START_TIME,
    COLUMN_END_TIME,
    COLUMN_AT,
    COLUMN_SERVICE,
    COLUMN_INSTANCE,
    COLUMN_LABELS,
    COLUMN_EVENT,
    COLUMN_KIND,
    COLUMN_SAMPLES,
    COLUMN_VALUE,
    COLUMN_UNIT,
    COLUMN_PERIOD_NS,
    COLUMN_VALUE_NS,
    COLUMN_SEALED,
    COLUMN_THREAD,
    COLUMN_FRAME,
    COLUMN_STACK,
    COLUMN_ATTRIBUTES,
    /* The rest belong to the tables with details (details.h), in which the sums above are the cumulative ones. */
    COLUMN_SELF_SAMPLES,
    COLUMN_SELF,
    COLUMN_SELF_NS,
    COLUMN_FUNCTION,
    COLUMN_CALLER,
    COLUMN_FILE,
    COLUMN_LINE,
    COLUMN_DEPTH,
    COLUMN_IS_LEAF,
    COLUMN_IS_REPEAT,
};

/* A scan leaves out the rows outside these bounds. The range applies to the end of a window. */
struct cursor_bounds {
    struct time_range range;
    const char *service, *event, *function, *caller; /* NULL allows any. */
    bool splits_stacks; /* The query looks at whole stacks, so the details of each must be rows of their own. */
};

/* Start with `db.connection`, which is borrowed, and `table` set. */
struct cursor {
    sqlite3_vtab_cursor base;
    struct database db;
    enum table_kind table;

    /* These last for one scan. */
    sqlite3_stmt *snapshot; /* This open query holds a read transaction, so the scan sees no later changes. */
    struct arena scan_arena;
    struct cursor_bounds bounds;
    segment_entry_array segments;
    size_t next_segment;

    /* These are about the current segment, and `arena` owns their memory. */
    int64_t segment_id; /* This is 0 when the scan has ended. */
    struct arena arena;
    struct segment_request request;
    struct segment_scan scan;
    struct profile profile;
    size_t earlier_rows;     /* The segment's earlier parts had this many samples. */
    size_t row;              /* This is an index into the profile's samples. */
    struct bytes *collapsed; /* This caches each string's spelling in a collapsed stack, by its id. */
    id_array path;
    byte_array stack;

    /* In a table with details, `details` has the rows for the samples from `row` to `row_end`, and `detail` is the
     * index of the current one. After the samples of a thinned segment come its cut totals
     * (storage/segment/function_totals.h). */
    struct arena part_arena;
    struct details details;
    size_t row_end, detail;
    size_t next_total;
    bool is_at_totals;
    uint32_t window;     /* This is the index of the current row's window. */
    bool has_one_series; /* The current cut total is of one series, and so has its instance and labels. */
};

/* Begins a scan, and moves to its first row. It keeps no pointer into `bounds`. */
bool cursor_start(struct cursor *cursor, const struct cursor_bounds *bounds, struct error *err);
bool cursor_next(struct cursor *cursor, struct error *err);
/* Makes a column of the current row the result of `context`. */
void cursor_column(struct cursor *cursor, enum table_column column, sqlite3_context *context);
/* A row has the same id whatever the bounds. SQLite relies on that to merge the results of an OR. */
int64_t cursor_row_id(const struct cursor *cursor);
void cursor_release(struct cursor *cursor);
