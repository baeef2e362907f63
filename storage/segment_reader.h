/* storage/segment_reader.h: finds and reads segments, plain and sealed alike. Private to this folder. */
#pragma once

#include "storage/segment/block.h"
#include "core/sqlite.h"

struct segment_entry {
    int64_t id, hour_end;
    bool is_sealed;
    const char *service;
};

typedef ARRAY(struct segment_entry) segment_entry_array;

/* From the first four columns of a row. */
struct segment_entry segment_entry_of(sqlite3_stmt *row, struct arena *arena);
/* Those that may hold windows of `range`, in the order in which they were made. `service` may be NULL, for all. */
segment_entry_array segments_list(struct database *db, struct time_range range, const char *service,
                                  struct arena *arena);

/* Makes `profile` anew in `arena`. Its windows are in the order in which they were stored, whatever the tier, and its
 * tree can be read but not added to. The message of an ERROR_DAMAGE names the segment. */
bool segment_read(struct database *db, const struct segment_entry *segment, const struct segment_request *request,
                  struct arena *arena, struct profile *profile, struct error *err);
/* The checksums of a sealed one. */
bool segment_check(struct database *db, const struct segment_entry *segment, struct error *err);

/* segment_read() of a sealed one in two steps, of which the second needs no database and can run on any thread. */
bool segment_fetch(struct database *db, const struct segment_entry *segment, struct arena *arena, struct block *block,
                   struct error *err);
bool segment_decode(const struct segment_entry *segment, struct block *block, const struct segment_request *request,
                    struct arena *arena, struct profile *profile, struct error *err);
