/* storage/segment_reader.h: finds segments and reads them as profiles, whatever their tier. Reports,
 * sealing, forwarding and the SQLite extension all read through here. Calls block, and need an open transaction in
 * which the segment cannot change. */
#pragma once

#include "core/sqlite.h"
#include "storage/json_rows.h"
#include "storage/segment/block.h"

/* A segment's row in _segment. */
struct segment_entry {
    int64_t id;
    int64_t hour_end; /* This is in Unix seconds. */
    bool is_sealed;   /* It is stored as a block. That includes a thinned segment. */
    const char *service;
    bool is_thinned; /* It holds any hours from `hour_end` to the end of that UTC day. */
};

typedef ARRAY(struct segment_entry) segment_entry_array;

/* Returns the time in which the segment's windows end. */
static inline struct time_range segment_span(const struct segment_entry *segment)
{
    int64_t end_ms = segment->hour_end * SECOND_MS;

    return (struct time_range){end_ms - HOUR_MS, segment->is_thinned ? divide_up(end_ms, DAY_MS) * DAY_MS : end_ms};
}

/* Reads a row that starts with the columns id, hour_end, state and service. The service is copied to `arena`. */
struct segment_entry segment_entry_of(sqlite3_stmt *row, struct arena *arena);
/* Lists the segments that may hold windows of `range`, in order of id, without summaries. A NULL `service` means all
 * services. Failures are recorded in `db` or `arena`. */
segment_entry_array segments_list(struct database *db, struct time_range range, const char *service,
                                  struct arena *arena);

struct known_series {
    int64_t row_id;
    uint32_t id; /* This is its id in the profile, or NO_ID if the request leaves it out. */
};

/* Reads a segment part by part. In any tier, the windows are in the order in which they were stored. The tree can be
 * read but not added to. The message of an ERROR_DAMAGE names the segment.
 *
 * Start with the first four members set, and the rest zero. They are borrowed until segment_scan_end(). */
struct segment_scan {
    struct database *db;
    const struct segment_entry *segment;
    const struct segment_request *request;
    struct profile *profile; /* It holds the current part. */
    bool has_more;

    /* These are private. The first serves a block, and the others a plain segment. */
    struct block_reader block;
    TABLE(struct known_series) series;
    struct tree_size tree_size;
    int64_t last_window_id;
    bool is_format_1;
    stored_sample_array samples;
};

/* Initializes the profile in `arena`, and reads the first part into it. */
bool segment_scan_start(struct segment_scan *scan, struct arena *arena, struct error *err);
/* Does the same for a block that segment_fetch() has copied. It needs no database, so it can run on any thread. */
bool segment_scan_decode(struct segment_scan *scan, const struct block *block, struct arena *arena, struct error *err);
/* Replaces the profile's windows and samples with the next part. The scan must have `has_more` set. */
bool segment_scan_next(struct segment_scan *scan, struct error *err);
/* Call it before the arena is released. */
void segment_scan_end(struct segment_scan *scan);

/* Reads the first part of a scan, which is all of it unless the request asks for parts. */
bool segment_read(struct database *db, const struct segment_entry *segment, const struct segment_request *request,
                  struct arena *arena, struct profile *profile, struct error *err);
/* Gives all of a segment to `consumer`, in parts. If `block` is not NULL, it is the segment's, and `db` is not used. */
bool segment_consume(struct database *db, const struct segment_entry *segment, const struct block *block,
                     struct consumer *consumer, struct error *err);
/* Copies the block of a sealed segment to `arena`. */
bool segment_fetch(struct database *db, const struct segment_entry *segment, struct arena *arena, struct block *block,
                   struct error *err);
/* Verifies the checksums of a sealed segment. */
bool segment_check(struct database *db, const struct segment_entry *segment, struct error *err);
/* Returns `ok`. If that is false because of damage, this adds the segment's name to the message. */
bool segment_name_if_damaged(const struct segment_entry *segment, bool ok, struct error *err);

/* Reads a series, and adds its strings to `profile`. Returns false, with a failure in `db`, if it has no row. */
bool series_row_read(struct database *db, int64_t row_id, struct profile *profile, struct series *series);

/* Does the same as segment_read() for a plain segment that is not of format 1, but reads only the stacks that the part
 * uses. For a few windows of a large segment, this is much cheaper. */
bool segment_read_few(struct database *db, const struct segment_entry *segment, const struct segment_request *request,
                      struct arena *arena, struct profile *profile, struct error *err);
