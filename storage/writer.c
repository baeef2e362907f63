/* storage/writer.c: group commit, without a thread of its own.
 *
 * A caller adds its task to the waiting list, and sleeps while a round is under way. The first caller to find the store
 * free runs every waiting task, its own among them, in one transaction. The others wake up to find theirs done. */
#include "storage/writer.h"

#include "core/threads.h"

bool writer_init(struct writer *writer, struct store *store)
{
    *writer =
        (struct writer){.store = store, .mutex = PTHREAD_MUTEX_INITIALIZER, .round_ended = PTHREAD_COND_INITIALIZER};
    return writer->store;
}

bool writer_open(struct writer *writer, const char *path, size_t cache_bytes, struct error *err)
{
    return writer_init(writer, store_open(path, cache_bytes, err));
}

void writer_open_in_memory(struct writer *writer)
{
    writer_init(writer, NULL);
}

void writer_close(struct writer *writer)
{
    assert(!writer->waiting && writer->rounds_begun == writer->rounds_ended);
    store_close(writer->store);
    pthread_cond_destroy(&writer->round_ended);
    pthread_mutex_destroy(&writer->mutex);
}

/* Call this with the mutex held. It is released while the store works. */
static void run_round(struct writer *writer, struct store_task *tasks)
{
    struct error failure = writer->pause;

    if (!failure.kind && !writer->store)
        writer->store = store_open(STORE_IN_MEMORY, 0, &failure);
    if (writer->pause.kind || !writer->store) {
        for (struct store_task *task = tasks; task; task = task->next)
            *task->err = failure;
        return;
    }
    pthread_mutex_unlock(&writer->mutex);
    store_run(writer->store, tasks);
    pthread_mutex_lock(&writer->mutex);
}

bool writer_run(struct writer *writer, bool (*run)(struct store *store, void *context, struct error *err),
                void *context, struct error *err)
{
    ASSERT_MAY_BLOCK();
    pthread_mutex_lock(&writer->mutex);
    struct store_task task = {.run = run, .context = context, .err = err, .next = writer->waiting};
    uint64_t own_round = writer->rounds_begun + 1;

    writer->waiting = &task;
    while (writer->rounds_ended < own_round && writer->rounds_begun > writer->rounds_ended)
        pthread_cond_wait(&writer->round_ended, &writer->mutex);
    if (writer->rounds_ended < own_round) {
        /* No round is under way, and the task has not run, so this caller runs the next round. */
        struct store_task *tasks = writer->waiting;
        assert(writer->rounds_begun == writer->rounds_ended);
        writer->waiting = NULL;
        writer->rounds_begun++;
        run_round(writer, tasks);
        writer->rounds_ended++;
        pthread_cond_broadcast(&writer->round_ended);
    }
    pthread_mutex_unlock(&writer->mutex);
    return task.ok;
}

static bool sync_commits(struct store *store, void *context, struct error *err)
{
    return store_sync_commits(store, err);
}

bool writer_sync(struct writer *writer, struct error *err)
{
    return writer_run(writer, sync_commits, NULL, err);
}

void writer_pause(struct writer *writer, const struct error *reason)
{
    ASSERT_MAY_BLOCK();
    pthread_mutex_lock(&writer->mutex);
    assert(reason->kind && !writer->pause.kind);
    writer->pause = *reason;
    while (writer->rounds_begun > writer->rounds_ended)
        pthread_cond_wait(&writer->round_ended, &writer->mutex);
    pthread_mutex_unlock(&writer->mutex);
}

void writer_resume(struct writer *writer)
{
    pthread_mutex_lock(&writer->mutex);
    writer->pause = (struct error){0};
    pthread_mutex_unlock(&writer->mutex);
}
