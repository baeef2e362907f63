/* sources/jfr/repository_watch.c: all JVMs share one inotify instance, because a user may have only 128. The daemon
 * closes its poll handle together with all others that do not keep the loop running. */
#include "sources/jfr/repository_watch.h"

#include <sys/inotify.h>
#include <unistd.h>

#include "core/threads.h"

static int inotify_fd = -1;
static uv_poll_t poll_handle;
static struct repository_watch *first;

static void dispatch(const struct inotify_event *event)
{
    for (struct repository_watch *watch = first; watch; watch = watch->next) {
        if (watch->number != event->wd && !(event->mask & IN_Q_OVERFLOW))
            continue;
        if (event->mask & IN_IGNORED) /* The folder has gone, or another target of this folder has stopped. */
            watch->number = -1;
        watch->on_change(watch);
    }
}

static void on_readable(uv_poll_t *handle, int status, int events)
{
    char block[4096];
    ssize_t size = read(inotify_fd, block, sizeof block);
    struct inotify_event event;

    for (ssize_t at = 0; at < size; at += (ssize_t)(sizeof event + event.len)) {
        memcpy(&event, block + at, sizeof event);
        dispatch(&event);
    }
}

int repository_watch_start(struct repository_watch *watch, uv_loop_t *loop)
{
    ASSERT_LOOP_THREAD();
    watch->number = -1;
    watch->next = first;
    first = watch;
    if (inotify_fd >= 0)
        return inotify_fd;
    inotify_fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    if (inotify_fd >= 0 && uv_poll_init(loop, &poll_handle, inotify_fd) == 0) {
        uv_poll_start(&poll_handle, UV_READABLE, on_readable);
        uv_unref((uv_handle_t *)&poll_handle);
    }
    return inotify_fd;
}

bool repository_watch_set(struct repository_watch *watch, int number)
{
    bool is_new = number >= 0 && number != watch->number;

    if (is_new)
        watch->number = number;
    return is_new;
}

void repository_watch_stop(struct repository_watch *watch)
{
    struct repository_watch **link = &first;

    while (*link != watch)
        link = &(*link)->next;
    *link = watch->next;
    if (watch->number >= 0)
        inotify_rm_watch(inotify_fd, watch->number);
}
