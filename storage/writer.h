/* storage/writer.h: lets any number of workers share one store. Their tasks run one at a time, and tasks that wait
 * together are committed together. Calls block, so never make them on the loop thread. */
#pragma once

#include <pthread.h>

#include "storage/store.h"

/* A round is one call of store_run(). */
struct writer {
    struct store *store;
    pthread_mutex_t mutex; /* It guards the members below, and is not held during a round. */
    pthread_cond_t round_ended;
    struct store_task *waiting; /* These tasks are for the next round. Each lives on its caller's stack. */
    uint64_t rounds_begun, rounds_ended;
    struct error pause; /* While its kind is not 0, every task fails with it. */
};

/* Takes ownership of `store`. Returns false if that is NULL. Call writer_close() only after a success. */
bool writer_init(struct writer *writer, struct store *store);
/* Calls writer_init() with the result of store_open(). */
bool writer_open(struct writer *writer, const char *path, size_t cache_bytes, struct error *err);
/* Gives the writer a store in memory, which is made only when a task first needs it. */
void writer_open_in_memory(struct writer *writer);
/* Closes the store. No thread may be in writer_run(). */
void writer_close(struct writer *writer);
/* Runs `run` as a store task, perhaps on another caller's thread, and returns when it is committed or has failed. A
 * task must not call this on its own writer, which would deadlock. */
bool writer_run(struct writer *writer, bool (*run)(struct store *store, void *context, struct error *err),
                void *context, struct error *err);
/* Returns when all that was committed before the call would outlast a power cut. */
bool writer_sync(struct writer *writer, struct error *err);
/* Gives the caller the store to itself until writer_resume(). Meanwhile tasks fail at once with `reason`, and do not
 * wait. One thread at a time may do this. */
void writer_pause(struct writer *writer, const struct error *reason);
void writer_resume(struct writer *writer);
