/* storage/internal.h: what the files of this folder share. */
#pragma once

#include <stdatomic.h>

#include "core/sqlite.h"
#include "core/times.h"
#include "storage/health.h"
#include "storage/segment_writer.h"
#include "storage/sql.h"
#include "storage/store.h"

struct store {
    struct database db;
    struct segment_cache segments;
    atomic_int lock_wait_ms;
    bool in_memory, uses_wal;
    struct storage_policy policy;
    struct store_task *startup_task; /* Until it is committed. */

    /* Of the one store that seals, deletes and obeys the policy. */
    bool is_exclusive, is_daemon;
    int lock;
    struct error storage_failure; /* Its kind is 0 while profiles are stored. */
    bool has_added_profile;       /* In this round. */
    size_t round_gaps[GAP_REASON_COUNT];
    atomic_size_t gap_counts[GAP_REASON_COUNT];
    int64_t refused_bytes; /* The most that a profile wanted which found no room. */

    enum { LOG_FREE, LOG_TAKES_NOTES, LOG_FULL } log_state; /* Gaps and states are written for longer than profiles. */
    bool wants_checkpoint;
    int checkpoint_wait_ms, checkpoint_code;
    char name[]; /* For messages. */
};

/* The end of the hour (H, H + 1h] that a window ending at `end_ms` belongs to, in Unix seconds. */
static inline int64_t hour_end_of(int64_t end_ms)
{
    return divide_up(end_ms, HOUR_MS) * (HOUR_MS / SECOND_MS);
}

/* Renames the threads and label values of `profile` that are past the hour's limits, and leaves it normalized. */
bool cardinality_limit(struct database *db, struct profile *profile, struct string_list sample_labels,
                       struct error *err);

target_status_array health_read_targets(struct database *db, struct arena *arena);

/* Two snapshots that stood for the same time would both count in a mean, as if they came from two processes. So this
 * shortens `window`, a gauge of `profile`, and the stored one that follows it. */
bool overlaps_fit_gauge(struct store *store, const struct profile *profile, struct window *window, struct error *err);

struct outbox_batch;
struct segment_entry;
/* After `count` windows have been added to a segment. */
void outbox_note_windows(struct database *db, int64_t segment_id, size_t count);
/* Before the segment `id`, of the same service and hour as `segment`, is deleted. */
void outbox_drop_segment(struct store *store, const struct segment_entry *segment, int64_t id);
/* As reader_unsent(). */
bool outbox_read(struct database *db, const char *destination, struct arena *arena, struct outbox_batch *batch,
                 struct error *err);

void wal_configure(struct store *store);
/* In a transaction that has not yet written, and so has opened no rollback journal. */
bool wal_is_open(const struct store *store);
/* Outside a transaction: checkpoints if need be, and sets `log_state`. */
void wal_tend(struct store *store);
/* False, with the reason why the log is not free. */
bool wal_refuse(const struct store *store, struct error *err);
