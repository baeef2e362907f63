/* storage/segment_reader.h: finds segments and reads them as profiles, whether they are plain or sealed. Reports,
 * sealing, forwarding and the SQLite extension all read through here. Calls block, and need an open transaction in
 * which the segment cannot change. */
#pragma once

#include "core/sqlite.h"
#include "storage/segment/block.h"

/* A segment's row in _segment. */
struct segment_entry {
    int64_t id;
    int64_t hour_end; /* This is in Unix seconds. */
    bool is_sealed;
    const char *service;
};

typedef ARRAY(struct segment_entry) segment_entry_array;

static inline struct time_range segment_hour(const struct segment_entry *segment)
{
    return (struct time_range){segment->hour_end * SECOND_MS - HOUR_MS, segment->hour_end * SECOND_MS};
}

/* Reads a row that starts with the columns id, hour_end, state and service. The service is copied to `arena`. */
struct segment_entry segment_entry_of(sqlite3_stmt *row, struct arena *arena);
/* Lists the segments that may hold windows of `range`, in order of id, without summaries. A NULL `service` means all
 * services. Failures are recorded in `db` or `arena`. */
segment_entry_array segments_list(struct database *db, struct time_range range, const char *service,
                                  struct arena *arena);

/* Initializes `profile` in `arena`, and reads the segment into it. In either tier, the windows are in the order in
 * which they were stored. The tree can be read but not added to. The message of an ERROR_DAMAGE names the segment. */
bool segment_read(struct database *db, const struct segment_entry *segment, const struct segment_request *request,
                  struct arena *arena, struct profile *profile, struct error *err);
/* Verifies the checksums of a sealed segment. */
bool segment_check(struct database *db, const struct segment_entry *segment, struct error *err);

/* These read a sealed segment in two steps. The first copies its block to `arena`. The second needs no database, so it
 * can run on any thread. */
bool segment_fetch(struct database *db, const struct segment_entry *segment, struct arena *arena, struct block *block,
                   struct error *err);
bool segment_decode(const struct segment_entry *segment, struct block *block, const struct segment_request *request,
                    struct arena *arena, struct profile *profile, struct error *err);

/* A run of windows in a plain segment. `first` counts from 0, in the order in which they were stored. */
struct window_run {
    int64_t segment_id, first;
    size_t max_windows;
    size_t enough_samples; /* No further window is read once there are this many samples. */
};

/* Reads a run of windows into an empty `profile`, with only the stacks that they use. For a few windows of a large
 * segment, this is much cheaper than segment_read(). */
bool segment_read_windows(struct database *db, const struct window_run *run, struct profile *profile,
                          struct error *err);

enum tree_use { TREE_WHOLE, TREE_STRINGS_AND_MAPPINGS };

/* Adds the rows of a plain segment or summary that `tree` does not have yet. The tree must hold nothing but earlier
 * rows of that segment, so that its ids are those of the rows. Failures are recorded in `db` or the tree's arena. */
void tree_rows_load(struct database *db, int64_t segment_id, struct call_tree *tree, enum tree_use use);
