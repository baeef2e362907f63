/* storage/reader.h: the profile database, read-only. A reader sees the database as it was when it opened, and holds up
 * checkpoints meanwhile, so close it soon. Calls block: use one thread at a time, never the loop thread. */
#pragma once

#include "core/deadline.h"
#include "storage/segment/block.h"
#include "storage/health.h"
#include "storage/usage.h"

/* All zeros sets none. */
struct reader_limits {
    size_t memory_bytes; /* For one segment. */
    const struct deadline *deadline;
    bool logs_damage;
    bool uses_threads; /* To decode several sealed segments at once. */
};

struct reader;

/* Refuses a foreign or newer file by its header, so that SQLite makes no side files for it. Only for a process that has
 * no connection to the file: it would lose its locks. */
bool reader_check_file(const char *path, struct error *err);
/* The caller owns the result until reader_close(). Returns NULL and sets `err` on failure. */
struct reader *reader_open(const char *path, const struct reader_limits *limits, struct error *err);
void reader_close(struct reader *reader); /* Accepts NULL. */

/* Adds to `catalog` one window without samples for each series that has any in `range`. It spans them all, is idle if
 * all are, and has a period unless some value lacks one. */
bool reader_catalog(struct reader *reader, struct time_range range, struct profile *catalog, struct error *err);
/* Hands over what is asked for, one segment at a time, from either tier. */
bool reader_read(struct reader *reader, const struct segment_request *request, struct consumer *consumer,
                 struct error *err);

/* Segments that are damaged are passed over. This is how many the reader has met. */
size_t reader_damaged_count(const struct reader *reader);
/* Meets all the sealed ones that are. */
bool reader_check_blocks(struct reader *reader, struct error *err);

/* The results live in `arena`. Gaps are those that touch `range`, the latest first. */
bool reader_targets(struct reader *reader, struct arena *arena, target_status_array *targets, struct error *err);
bool reader_policy(struct reader *reader, struct storage_policy *policy, bool *is_stored, struct error *err);
bool reader_usage(struct reader *reader, struct arena *arena, struct usage *usage, struct error *err);
bool reader_gaps(struct reader *reader, struct time_range range, size_t limit, struct arena *arena, gap_array *gaps,
                 struct error *err);
