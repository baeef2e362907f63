/* daemon/systemd.c: sd_notify() blocks while the manager's socket is full, and has no option not to. So the loop thread
 * only puts messages in a short queue, and a thread of this file sends them.
 *
 * That thread is not one of libuv's pool, because the loop cannot end while a job is stuck. It starts with the first
 * message, and ends with the process. */
#include "daemon/systemd.h"

#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <systemd/sd-daemon.h>
#include <time.h>

#include "core/log.h"
#include "core/threads.h"

#define MESSAGE_MAX_BYTES 1024
#define QUEUE_CAPACITY 16
#define FLUSH_WITHIN_SECONDS 1

static struct {
    pthread_mutex_t mutex; /* It guards all the other members. */
    pthread_cond_t changed;
    bool has_thread;
    /* This is a ring. The first message stays in it until it has been sent. */
    char messages[QUEUE_CAPACITY][MESSAGE_MAX_BYTES];
    size_t first, count;
} queue = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};

static atomic_bool is_failing;

static void report_failure(int code)
{
    if (!atomic_exchange(&is_failing, true))
        log_warning("notify systemd at %s: %s; it may think that the daemon is stuck, and end it",
                    getenv("NOTIFY_SOCKET"), strerror(code));
}

static char *message_at(size_t position)
{
    return queue.messages[(queue.first + position) % QUEUE_CAPACITY];
}

static void *send_messages(void *unused)
{
    for (;;) {
        pthread_mutex_lock(&queue.mutex);
        while (!queue.count)
            pthread_cond_wait(&queue.changed, &queue.mutex);
        const char *message = message_at(0);
        pthread_mutex_unlock(&queue.mutex);

        int result = sd_notify(false, message);
        if (result < 0)
            report_failure(-result);
        else
            is_failing = false;

        pthread_mutex_lock(&queue.mutex);
        queue.first = (queue.first + 1) % QUEUE_CAPACITY;
        queue.count--;
        pthread_cond_broadcast(&queue.changed);
        pthread_mutex_unlock(&queue.mutex);
    }
    return NULL;
}

/* Returns 0 or an errno. The caller holds the mutex. */
static int enqueue(const char *message)
{
    /* A repeat of the message that still waits is dropped, so that stale keep-alives do not pile up. */
    if (queue.count == QUEUE_CAPACITY || (queue.count > 1 && strcmp(message_at(queue.count - 1), message) == 0))
        return EAGAIN;
    if (!queue.has_thread) {
        pthread_t thread;
        int code = pthread_create(&thread, NULL, send_messages, NULL);
        if (code != 0)
            return code;
        pthread_detach(thread);
        queue.has_thread = true;
    }
    snprintf(message_at(queue.count++), MESSAGE_MAX_BYTES, "%s", message);
    pthread_cond_broadcast(&queue.changed);
    return 0;
}

void systemd_notify(const char *format, ...)
{
    const char *address = getenv("NOTIFY_SOCKET");
    char message[MESSAGE_MAX_BYTES];
    va_list arguments;

    ASSERT_LOOP_THREAD();
    if (!address || !*address)
        return;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);

    pthread_mutex_lock(&queue.mutex);
    int code = enqueue(message);
    pthread_mutex_unlock(&queue.mutex);
    if (code != 0)
        report_failure(code);
}

void systemd_flush(void)
{
    struct timespec deadline;
    int code = 0;

    ASSERT_MAY_BLOCK();
    clock_gettime(CLOCK_MONOTONIC, &deadline);
    deadline.tv_sec += FLUSH_WITHIN_SECONDS;
    pthread_mutex_lock(&queue.mutex);
    while (queue.count && code == 0)
        code = pthread_cond_clockwait(&queue.changed, &queue.mutex, CLOCK_MONOTONIC, &deadline);
    pthread_mutex_unlock(&queue.mutex);
}
