/* storage/segment_writer.h: the open segments whose call trees are in memory. Private to this folder.
 *
 * The rows are the truth and this is a cache of them. A segment catches up with the rows each time it is taken, inside
 * the write transaction, so an import can add to the same segment as the daemon. */
#pragma once

#include "storage/tree_rows.h"

struct segment {
    int64_t id;
    struct arena arena;
    struct call_tree tree;
    struct tree_size stored;
    int64_t last_used_ms;
    struct segment *next;
};

struct segment_cache {
    size_t limit_bytes;
    int64_t max_rows; /* Of one segment. */
    struct segment *first;
};

/* The id of the service's segment for that hour and in that state, new if need be. */
int64_t segment_row_of_hour(struct database *db, const char *service, int64_t hour_end, const char *state);

/* The service's open segment for that hour, new if need be. Returns NULL and sets `err` on failure. */
struct segment *segments_take(struct segment_cache *cache, struct database *db, const char *service, int64_t hour_end,
                              struct error *err);
/* Writes what the tree has gained. Then closes segments until the cache is within its limit, perhaps this one. */
bool segments_put(struct segment_cache *cache, struct database *db, struct segment *segment, size_t added_samples,
                  struct error *err);
/* Closes segments until the cache is within its limit, which is lower while memory is tight. */
void segments_shrink(struct segment_cache *cache, struct database *db);
bool segments_was_used_within(const struct segment_cache *cache, int64_t id, int64_t time_ms);
void segments_forget_one(struct segment_cache *cache, int64_t id);
/* Empties the cache. The segments stay open. */
void segments_forget(struct segment_cache *cache);
