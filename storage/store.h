/* storage/store.h: the profile database, open for writing. Calls block: use one worker at a time, never the loop
 * thread.
 *
 * Everything that reads or changes it runs in a task, inside a transaction. The functions that return no error fail
 * silently, and the task fails when it ends. */
#pragma once

#include "core/profile.h"
#include "storage/policy.h"

#define STORE_IN_MEMORY NULL
#define STORE_MAX_THREAD_NAMES 1000
#define STORE_MAX_LABEL_VALUES 100

struct store;

struct store_task {
    bool (*run)(struct store *store, void *context, struct error *err);
    void *context;
    bool ok;
    struct error *err;
    struct store_task *next;
};

/* The caller owns the result until store_close(). Creates the file if there is none, and leaves one that it refuses
 * untouched. `cache_bytes` bounds the call trees that stay in memory. Returns NULL and sets `err` on failure. */
struct store *store_open(const char *path, size_t cache_bytes, struct error *err);
/* The same for `run` and `compact`, of which there is one at a time. A daemon's store opens even if the disk is full or
 * failing, or the file is locked: it then tries again with each task. Its `prelude`, which may be NULL, runs before the
 * first task that is committed. */
struct store *store_open_exclusive(const char *path, size_t cache_bytes, const struct storage_policy *policy,
                                   struct store_task *startup_task, struct error *err);
/* Accepts NULL. Returns whether the main file now holds everything. */
bool store_close(struct store *store);
/* Runs a list of tasks in one commit. Each takes effect whole or not at all, whatever the others do. */
void store_run(struct store *store, struct store_task *tasks);
/* From any thread: from now on, wait only briefly for another process's lock. */
void store_shorten_lock_wait(struct store *store);

struct store_options {
    struct string_list sample_labels; /* Their values are limited, as thread names always are. */
    bool may_overlap;                 /* Its gauges may reach back past a stored snapshot, or fall between two. */
};

/* `profile` is normalized and has one origin. It may be changed, and no pointer into it is kept. */
bool store_add_profile(struct store *store, struct profile *profile, const struct store_options *options,
                       struct error *err);
/* Whether the store has data of this window's series for any of its time. */
bool store_overlaps(struct store *store, const struct profile *profile, size_t window);
/* Adds windows that come from another database, and are of one service, just as they are. */
bool store_copy_windows(struct store *store, const struct profile *profile, const char *service, struct error *err);
/* Fails while a reader keeps the write-ahead log from being emptied. */
bool store_has_room_in_log(const struct store *store, struct error *err);
/* Makes the commits before this task's outlast a power cut. Otherwise only a checkpoint does that. */
bool store_sync_commits(struct store *store, struct error *err);
/* Closes the open segments for which there is no memory. */
void store_shrink_cache(struct store *store);

/* That of the daemon which has last run on the file, else the default. Callable outside a task. */
struct storage_policy store_policy(const struct store *store);
void store_set_policy(struct store *store, const struct storage_policy *policy);
/* Why a daemon's store takes no profiles. Its kind is 0 if it does. */
struct error store_failure(const struct store *store);
