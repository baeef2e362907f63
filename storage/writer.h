/* storage/writer.h: the one way to the store, for any number of workers. Never call it on the loop thread.
 *
 * A caller that finds the store free runs every task that is waiting, its own among them, in one commit. */
#pragma once

#include <pthread.h>

#include "storage/store.h"

struct writer {
    struct store *store;
    pthread_mutex_t mutex;
    pthread_cond_t round_ended;
    struct store_task *waiting;
    uint64_t rounds_begun, rounds_ended;
};

/* Takes `store` over, and is false if that is NULL. Call writer_close() only if this succeeds. */
bool writer_init(struct writer *writer, struct store *store);
/* As store_open(). */
bool writer_open(struct writer *writer, const char *path, size_t cache_bytes, struct error *err);
void writer_close(struct writer *writer);
/* Returns when the task is committed or has failed. It may run on another thread. */
bool writer_run(struct writer *writer, bool (*run)(struct store *store, void *context, struct error *err),
                void *context, struct error *err);
/* Returns when all that was committed before the call would outlast a power cut. */
bool writer_sync(struct writer *writer, struct error *err);
