/* storage/store.h: the profile database, open for writing. Calls block: use one worker at a time, never the loop
 * thread. Workers that share a store go through storage/writer.h, which runs their tasks one at a time.
 *
 * Everything that reads or changes the store runs in a task, inside a transaction. A function that has no `err` records
 * its failure in the store, and the task fails when it ends. */
#pragma once

#include "core/profile.h"
#include "storage/policy.h"

/* As a path, this opens a database that has no file. */
#define STORE_IN_MEMORY NULL

/* These limit what one instance may have in an hour: its thread names, and the values of each sample label and of each
 * attribute. Span and trace ids are not limited. */
#define STORE_MAX_THREAD_NAMES 1000
#define STORE_MAX_VIRTUAL_THREAD_NAMES 100
#define STORE_MAX_LABEL_VALUES 100
#define STORE_MAX_ATTRIBUTE_VALUES 2000
/* The attributes of forwarded profiles can have any keys, so those are limited too. */
#define STORE_MAX_ATTRIBUTE_KEYS 64

struct store;

/* A unit of work that takes effect whole or not at all. The caller owns it. */
struct store_task {
    bool (*run)(struct store *store, void *context, struct error *err);
    void *context;
    bool ok; /* store_run() sets this if the task was committed, and sets `*err` if it was not. */
    struct error *err;
    struct store_task *next;
};

/* A program should call this once, before any use of SQLite. It only saves writes. */
void store_configure_sqlite(void);

/* The caller owns the result until store_close(). Creates the file if there is none, and leaves a file that it refuses
 * untouched. `cache_bytes` bounds the call trees that stay in memory. Returns NULL and sets `err` on failure. */
struct store *store_open(const char *path, size_t cache_bytes, struct error *err);
/* Opens the exclusive store, which `run` and `compact` use. It holds the lock of storage/lock.h and enforces `policy`.
 *
 * The daemon passes a `startup_task`, and others pass NULL. That task is borrowed, and runs before any other. A
 * daemon's store opens even if the disk is full or failing, or the file is locked. It then tries again to connect in
 * each store_run(). If its file is deleted or replaced, it goes on in the file at `path`, and runs the task again. Any
 * other store then fails. */
struct store *store_open_exclusive(const char *path, size_t cache_bytes, const struct storage_policy *policy,
                                   struct store_task *startup_task, struct error *err);
/* Accepts NULL. Returns true if the main file holds everything, so that no write-ahead log is left beside it. */
bool store_close(struct store *store);
/* Runs a list of tasks in one transaction. A task that fails is undone without affecting the others. If the transaction
 * itself fails, every task fails with that error. */
void store_run(struct store *store, struct store_task *tasks);
/* Makes the store wait only briefly for another process's lock, for a quick shutdown. Any thread may call this. */
void store_shorten_lock_wait(struct store *store);
/* Returns the policy of the daemon that last ran on the file, or the default if none has. An exclusive store returns
 * the policy that it was given. This needs no task, as long as no other thread can be changing the policy. */
struct storage_policy store_policy(const struct store *store);
/* Returns how often a daemon's store has gone on in another file. Any thread may call this. */
size_t store_replacement_count(const struct store *store);

/* Call the remaining functions in a task. */

struct store_options {
    struct string_list sample_labels; /* The values of these labels are limited, as thread names always are. */
    bool may_overlap; /* The profile's gauges may reach back past a stored snapshot, or fall between two. */
};

/* Stores `profile`, which must be normalized and have one origin. It may be changed, and no pointer into it is kept. */
bool store_add_profile(struct store *store, struct profile *profile, const struct store_options *options,
                       struct error *err);
/* Returns when the plain window before window `index` ended in its series, or its own end if none is that close. */
int64_t store_previous_end_ms(struct store *store, const struct profile *profile, size_t index, int64_t within_ms);
/* Returns whether the store has data of this window's series for any part of `span`. */
bool store_overlaps(struct store *store, const struct profile *profile, size_t window, struct time_range span);
/* Stores windows of one service that come from another database. No limits apply, and no window is changed. */
bool store_copy_windows(struct store *store, const struct profile *profile, const char *service, struct error *err);
/* Makes the commits before the current one outlast a power cut. Otherwise only a checkpoint does that. */
bool store_sync_commits(struct store *store, struct error *err);
/* Stores `policy` for the commands to read. It takes effect when the task is committed, and not otherwise. */
void store_set_policy(struct store *store, const struct storage_policy *policy);
/* Tells the startup task whether it has been committed before, to an earlier file. */
bool store_has_started(const struct store *store);
/* Returns why a daemon's store cannot store profiles. The error's kind is 0 if it can. */
struct error store_failure(const struct store *store);
