/* storage/segment_writer.h: writes and deletes the rows of plain segments, and caches the call trees of open ones. It
 * is private to this folder. Functions that take a `db` run in a store task, and record failures of SQL in `db`. */
#pragma once

#include "storage/segment_reader.h"

/* An open segment that was appended to lately. The cache owns it. While its tree is evicted, its arena is empty. */
struct open_segment {
    int64_t id;
    struct arena arena;
    struct call_tree tree;
    struct tree_size stored; /* This much of the tree was in the database at segment_begin_append(). */
    int64_t last_used_ms;    /* This is by the monotonic clock. */
    size_t eviction_count;
    size_t most_profile_nodes; /* The largest profile that was appended had this many nodes. */
    struct open_segment *next;
};

struct segment_cache {
    size_t limit_bytes;            /* This bounds all the cached trees together. */
    int64_t max_weight, max_bytes; /* A segment is closed when its segment_weight() or its size reaches these. */
    struct open_segment *first;
};

/* Returns the service's open segment for that hour, which is created if there is none, with its tree up to date. The
 * caller adds to the tree, saves windows, and calls segment_end_append(). Returns NULL and sets `err` on failure. */
struct open_segment *segment_begin_append(struct segment_cache *cache, struct database *db, const char *service,
                                          int64_t hour_end, struct error *err);
/* What the caller has saved between the two calls. */
struct appended {
    size_t window_count, sample_count;
    size_t profile_nodes; /* The profile's own tree has this many nodes. */
    int64_t bytes;
};

/* Writes what the tree has gained, and closes the segment if it is full, or too costly to keep reloading. This may free
 * `segment`. */
bool segment_end_append(struct segment_cache *cache, struct database *db, struct open_segment *segment,
                        struct appended appended, struct error *err);
/* Closes a segment if it is open, so that later windows of its hour start a new one, and frees its cached tree. */
void segment_close(struct segment_cache *cache, struct database *db, int64_t id);

/* Frees the largest trees until the cache is within its limit, or a quarter of that while memory is tight. Their
 * segments stay open. */
void segment_cache_evict(struct segment_cache *cache);
/* Returns whether this cache has appended to the segment within the last `time_ms`. */
bool segment_cache_was_used_within(const struct segment_cache *cache, int64_t id, int64_t time_ms);
/* These free one cached tree, or all of them. The segments stay open. */
void segment_cache_remove(struct segment_cache *cache, int64_t id);
void segment_cache_clear(struct segment_cache *cache);

/* Returns the id of the service's segment for that hour and in that state, which is created if there is none. */
int64_t segment_find_or_add(struct database *db, const char *service, int64_t hour_end, const char *state);
/* Returns the row id of a series. If it has no row, this adds one if `add` is true, and otherwise returns 0. */
int64_t series_row_find(struct database *db, const struct profile *profile, const struct series *series, bool add);
/* A row of _window takes about this much, with its indexes. */
#define WINDOW_ROW_BYTES 80

/* Writes a window with its samples, which have the segment's ids. Returns about how many bytes they take. */
int64_t window_rows_save(struct database *db, int64_t segment_id, int64_t series_id, const struct window *window,
                         const struct sample *samples, size_t sample_count);
/* Writes all of `profile`, which must be normalized, as the contents of a plain segment that has none. */
void segment_rows_save(struct database *db, int64_t segment_id, const struct profile *profile);
/* Deletes a segment's contents, whatever its tier. Its row of _segment stays. */
void segment_rows_delete(struct database *db, int64_t segment_id);
/* Deletes a segment with its contents, its forwarding cursors and its cached tree. */
void segment_delete(struct segment_cache *cache, struct database *db, int64_t segment_id);
