/* storage/extension/cursor.h: the rows of the extension's tables, read one segment at a time. */
#pragma once

#include "storage/segment_reader.h"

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
};

struct cursor_bounds {
    struct time_range range;
    const char *service, *event; /* NULL for any. */
};

/* Start with the connection and `has_stacks` set. */
struct cursor {
    sqlite3_vtab_cursor base;
    struct database db;
    bool has_stacks;

    sqlite3_stmt *snapshot; /* While it is open, the daemon's sealing cannot move rows from under the scan. */
    struct arena scan_arena;
    struct cursor_bounds bounds;
    segment_entry_array segments;
    size_t next_segment;

    int64_t segment_id; /* 0 at the end. */
    struct arena arena;
    struct profile profile;
    size_t row;
    struct bytes *collapsed; /* By string id; empty until it is needed. */
    id_array path;
    byte_array stack;
};

/* Copies `bounds`. */
bool cursor_start(struct cursor *cursor, const struct cursor_bounds *bounds, struct error *err);
bool cursor_next(struct cursor *cursor, struct error *err);
void cursor_column(struct cursor *cursor, enum table_column column, sqlite3_context *context);
/* The same for a row whatever the bounds, as SQLite needs to join the results of an OR. */
int64_t cursor_row_id(const struct cursor *cursor);
void cursor_release(struct cursor *cursor);
