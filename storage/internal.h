/* storage/internal.h: the inside of a store, and the few functions that modules with a public header offer only to the
 * other files of this folder. */
#pragma once

#include <assert.h>
#include <stdatomic.h>

#include "core/sqlite.h"
#include "core/times.h"
#include "storage/gap_index.h"
#include "storage/health.h"
#include "storage/replacement.h"
#include "storage/segment_writer.h"
#include "storage/store.h"
#include "storage/wal.h"

/* What the tasks of the current transaction have changed outside the database. */
struct uncommitted {
    size_t gap_counts[GAP_REASON_COUNT];
    bool has_profile, has_policy;
    struct storage_policy policy;
    int64_t database_bytes; /* This is the size that the commit gives the database. */
};

/* Only the atomic members may be touched by a thread other than the one that is using the store. */
struct store {
    struct database db; /* Its connection is NULL while a daemon's store has not managed to connect. */
    struct segment_cache segments;
    struct gap_index gap_index;
    struct storage_policy policy;
    bool in_memory;
    atomic_int lock_wait_ms;
    atomic_bool is_stopping; /* The process wants to end soon. */
    atomic_bool is_damaged;  /* The file is known to be corrupt, so maintenance should salvage it. */

    atomic_bool is_running; /* A thread is in store_run(). Only assertions read this and `is_in_task`. */
    bool is_in_task;

    bool is_exclusive, is_daemon;
    int lock;                        /* This is the descriptor of an exclusive store's lock file, or -1. */
    struct store_task *startup_task; /* Only a daemon has one. */
    bool has_started;                /* A transaction has been committed. */
    bool needs_startup;              /* A daemon has yet to commit its startup task through the present connection. */
    struct error storage_failure;    /* Its kind is 0 while profiles can be stored. */
    size_t failure_cause_count;      /* How many causes `storage_failure` has had since the last success. */
    int64_t refused_bytes; /* The largest profile that was refused for max_size needed this. Maintenance frees it. */

    struct uncommitted uncommitted;
    atomic_size_t gap_counts[GAP_REASON_COUNT];

    int64_t page_bytes; /* A file that began as format 1 has larger pages. */
    struct wal log;
    struct replacement replacement;
    atomic_size_t replacement_count;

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

/* These are in connection.c. Call them outside a transaction. */

/* Opens the file and makes it ready for transactions, unless the store has a connection already. */
bool store_connect(struct store *store, struct error *err);
/* Only opens the file, for a store that has no connection. Call store_disconnect() even if this fails. */
bool store_open_file(struct store *store, struct error *err);
/* Closes the connection, if there is one, and writes nothing. */
void store_disconnect(struct store *store);
/* Makes sure that an exclusive store holds the lock file that is beside the database now. */
bool store_keep_lock(struct store *store, struct error *err);
/* Returns SQLite's handle of the main file. */
sqlite3_file *store_main_file(const struct store *store);

/* This is in wal.c. It fails while the log is too full for profiles or maintenance, as when a reader blocks
 * checkpoints. */
bool store_check_log_space(const struct store *store, struct error *err);

/* These two are in maintenance.c. */
/* Records a gap over the hour of a segment that cannot be read. */
void store_record_damage(struct store *store, const struct segment_entry *segment, const struct error *damage);

/* If at least `least_bytes` are free, this gives some back to the file system. Returns whether that worked. */
bool store_vacuum(struct store *store, int64_t least_bytes);

/* These are in store.c. */

/* Sets the sizes of segments and of the log from the store's policy. */
void store_apply_policy(struct store *store);
/* Logs once that a daemon can store nothing, and once that it can again. Only a profile or the startup task proves the
 * recovery, which `has_written` says, because a gap may fit where a profile does not. */
void store_report_state(struct store *store, bool ok, bool has_written, const struct error *err);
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
/* Records a segment's unsent windows as a gap, before the segment is deleted. `fate` is "deleted" or "thinned". */
void outbox_record_loss(struct store *store, const struct segment_entry *segment, const char *fate);
/* Whether any destination has a cursor in the segment. Its windows must then keep their places. */
bool outbox_has_cursor(struct database *db, int64_t segment_id);
/* Gives every cursor, present or future, an id above `last_id`. A forwarder may still hold a cursor of the file that
 * this one has replaced, and must not move another in its place. */
void outbox_renumber_cursors(struct database *db, int64_t last_id);
/* Does the work of reader_unsent(). */
bool outbox_read(struct database *db, const char *destination, struct arena *arena, struct outbox_batch *batch,
                 struct error *err);
