/* storage/reader.h: the profile database, read-only. A reader sees the database as it was when it opened, and holds up
 * checkpoints meanwhile, so close it soon. Calls block: use one thread at a time, never the loop thread. */
#pragma once

#include "core/deadline.h"
#include "core/sqlite.h"
#include "storage/health.h"
#include "storage/policy.h"
#include "storage/segment/block.h"
#include "storage/trusted_clock.h"
#include "storage/usage.h"

/* All zeros means no limits, no logging and no threads. */
struct reader_limits {
    size_t memory_bytes; /* This bounds the memory for reading one segment. */
    const struct deadline *deadline;
    bool logs_damage;  /* Log a warning for each damaged segment. */
    bool uses_threads; /* Decode several sealed segments at once. */
};

struct reader;

/* Refuses a foreign or newer file by its header, so that SQLite makes no side files for it. Call this only while the
 * process has no connection to the file, as that connection would lose its locks. */
bool reader_check_file(const char *path, struct error *err);
/* The caller owns the result until reader_close(). Returns NULL and sets `err` on failure. */
struct reader *reader_open(const char *path, const struct reader_limits *limits, struct error *err);
void reader_close(struct reader *reader); /* Accepts NULL. */

/* Adds to `catalog` one window, without samples, for each event's series of `service` that has windows in `range`. A
 * NULL service means all. The window spans those that are not idle, and has the observed time of the longest. If all
 * are idle, it spans them and is idle too. Its period is 0 if a window with a value has none, and it is thinned if any
 * is. */
bool reader_catalog(struct reader *reader, struct time_range range, const char *service, struct profile *catalog,
                    struct error *err);
/* Gives `consumer` what `request` selects, one segment at a time and the newest first, on the calling thread. It skips
 * damaged segments. */
bool reader_read(struct reader *reader, const struct segment_request *request, struct consumer *consumer,
                 struct error *err);

/* Sets `has_ids` if a segment of `service`, or of any if that is NULL, has span or trace ids in the hours of `range`.
 * `key` says which. It reads no segment. */
bool reader_has_ids(struct reader *reader, struct time_range range, const char *service, const char *key, bool *has_ids,
                    struct error *err);
/* Sets `has_metrics` if `service`, or any if that is NULL, has stored a metric at any time. It reads no segment. */
bool reader_has_metrics(struct reader *reader, const char *service, bool *has_metrics, struct error *err);

/* Returns how many damaged segments this reader has skipped so far. */
size_t reader_damaged_count(const struct reader *reader);
/* Verifies the checksums of all sealed segments. Those that are damaged add to reader_damaged_count(). */
bool reader_check_blocks(struct reader *reader, struct error *err);

/* Finds what retention holds back because the clock is ahead of the stored time. */
bool reader_held_back(struct reader *reader, int64_t retention_ms, struct held_back *held_back, struct error *err);
/* If no daemon has stored a policy, this gives the default and sets `is_stored` to false. */
bool reader_policy(struct reader *reader, struct storage_policy *policy, bool *is_stored, struct error *err);
/* The results of the next two live in `arena`. */
bool reader_usage(struct reader *reader, struct arena *arena, struct usage *usage, struct error *err);
bool reader_targets(struct reader *reader, struct arena *arena, target_status_array *targets, struct error *err);

struct gap_request {
    struct time_range range;
    size_t limit;
    bool (*includes)(const struct gap *gap, const void *context); /* If this is NULL, all gaps are included. */
    const void *context;
};

/* Gives the latest of the included gaps that touch the range, with the latest first. They live in `arena`. */
bool reader_gaps(struct reader *reader, const struct gap_request *request, struct arena *arena, gap_array *gaps,
                 struct error *err);
