/* storage/internal.h: the inside of a store, and the few functions that modules with a public header offer only to the
 * other files of this folder. */
#pragma once

#include <assert.h>
#include <stdatomic.h>

#include "core/sqlite.h"
#include "core/times.h"
#include "storage/gap_index.h"
#include "storage/health.h"
#include "storage/segment_writer.h"
#include "storage/store.h"

/* This is SQLite's default page size, which the store does not change. */
#define PAGE_BYTES 4096

/* How much of its share of max_size the write-ahead log has taken. It grows only while checkpoints fail. */
enum log_state {
    LOG_HAS_SPACE,
    LOG_NEARLY_FULL, /* Profiles and maintenance are refused, but gaps and target states are still written. */
    LOG_FULL,        /* No transaction begins. */
};

/* Only the atomic members may be touched by a thread other than the one that is using the store. */
struct store {
    struct database db; /* Its connection is NULL while a daemon's store has not managed to connect. */
    struct segment_cache segments;
    struct gap_index gap_index;
    struct storage_policy policy;
    bool in_memory, uses_wal;
    atomic_int lock_wait_ms;

    atomic_bool is_running; /* A thread is in store_run(). Only assertions read this and `is_in_task`. */
    bool is_in_task;

    bool is_exclusive, is_daemon;
    int lock;                        /* This is the descriptor of an exclusive store's lock file, or -1. */
    struct store_task *startup_task; /* It becomes NULL once the task is committed. */
    struct error storage_failure;    /* Its kind is 0 while profiles can be stored. */
    int64_t refused_bytes; /* The largest profile that was refused for max_size needed this. Maintenance frees it. */

    bool has_added_profile; /* A task of the current transaction has stored a profile. */
    size_t uncommitted_gap_counts[GAP_REASON_COUNT];
    atomic_size_t gap_counts[GAP_REASON_COUNT];

    enum log_state log_state;
    bool wants_checkpoint;  /* Checkpoint after the transaction, however small the log is. */
    int checkpoint_wait_ms; /* During a checkpoint this replaces `lock_wait_ms`. Otherwise it is 0. */
    int checkpoint_code;    /* This is SQLite's result for the latest checkpoint. */

    char name[]; /* This is the path, or "in memory". */
};

/* Returns the store's connection. Going through this asserts that the caller runs in a task. */
static inline struct database *task_db(struct store *store)
{
    assert(store->is_in_task);
    return &store->db;
}

/* Returns the end of the hour (H, H + 1h] that a window ending at `end_ms` belongs to, in Unix seconds. */
static inline int64_t hour_end_of(int64_t end_ms)
{
    return divide_up(end_ms, HOUR_MS) * (HOUR_MS / SECOND_MS);
}

/* These are in store.c. */

/* Fails while the write-ahead log is too full for profiles or maintenance, as when a reader blocks checkpoints. */
bool store_check_log_space(const struct store *store, struct error *err);
/* Returns the size of the main file without its free pages. */
int64_t storage_used_bytes(struct database *db);
/* Reads the stored policy. If no daemon has stored one, this gives the default and returns false. */
bool storage_read_policy(struct database *db, struct storage_policy *policy);

/* This is in health.c. The result lives in `arena`. */
target_status_array health_read_targets(struct database *db, struct arena *arena);

/* These are in outbox.c. */

struct outbox_batch;
/* Counts `count` windows that were added to a segment, and queues them for every destination. */
void outbox_add_windows(struct database *db, int64_t segment_id, size_t count);
/* Call this before the segment `id` is deleted. It records unsent windows as a gap of `segment`'s service and hour. */
void outbox_drop_segment(struct store *store, const struct segment_entry *segment, int64_t id);
/* Does the work of reader_unsent(). */
bool outbox_read(struct database *db, const char *destination, struct arena *arena, struct outbox_batch *batch,
                 struct error *err);
