#include "daemon/watchdog.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/un.h>
#include <unistd.h>

#include "core/log.h"
#include "core/text.h"

#define BEAT_EVERY_MS SECOND_MS
#define DEAD_AFTER_MS (2 * MINUTE_MS)

void notify_systemd(const char *format, ...)
{
    static bool is_failing;
    const char *path = getenv("NOTIFY_SOCKET");
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    char message[1024];
    va_list arguments;

    if (!path || (*path != '/' && *path != '@') || strlen(path) >= sizeof address.sun_path)
        return;
    memcpy(address.sun_path, path, strlen(path));
    if (*path == '@')
        address.sun_path[0] = '\0';
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);

    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    bool is_sent = fd >= 0 && sendto(fd, message, strlen(message), MSG_NOSIGNAL, (struct sockaddr *)&address,
                                     (socklen_t)(offsetof(struct sockaddr_un, sun_path) + strlen(path))) >= 0;
    if (!is_sent && !is_failing)
        log_warning("notify systemd at %s: %s; it may take the daemon for stuck, and end it", path, strerror(errno));
    is_failing = !is_sent;
    if (fd >= 0)
        close(fd);
}

static void describe(const struct watchdog *watchdog, char *text, size_t size)
{
    size_t up = 0, failing = 0;

    if (!watchdog->collector) {
        snprintf(text, size, "Serving a database, read-only");
        return;
    }
    for (const struct running_target *running = watchdog->collector->targets.first; running; running = running->next) {
        const char *state = running->source->feed.health.state;
        up += !running->is_retiring && strcmp(state, TARGET_UP) == 0;
        failing += !running->is_retiring && target_state_is_failing(state);
    }
    snprintf(text, size, "%zu of %zu targets up, %zu failing%s%s", up, watchdog->collector->targets.count, failing,
             watchdog->storage_failure.kind ? "; not storing: " : "", watchdog->storage_failure.message);
}

static void end_beat(struct watchdog *watchdog, const char *news)
{
    char raw[sizeof watchdog->status], status[sizeof watchdog->status];

    watchdog->last_heartbeat_ms = time_monotonic_ms();
    describe(watchdog, raw, sizeof raw);
    text_printable(status, sizeof status, bytes_of(raw));
    if (strcmp(status, watchdog->status) != 0)
        notify_systemd("%sSTATUS=%s", news, status);
    memcpy(watchdog->status, status, sizeof status);
    if (watchdog->notifies_systemd)
        notify_systemd("WATCHDOG=1");
}

static bool find_trouble(struct store *store, void *storage_failure, struct error *err)
{
    *(struct error *)storage_failure = store_failure(store);
    return true;
}

static void run_beat(struct job *job)
{
    struct watchdog *watchdog = CONTAINER_OF(job, struct watchdog, heartbeat);
    struct error err;

    if (!writer_run(&watchdog->collector->context.pipeline.writer, find_trouble, &watchdog->found, &err))
        watchdog->found = err;
}

static void on_beat_done(struct job *job)
{
    struct watchdog *watchdog = CONTAINER_OF(job, struct watchdog, heartbeat);

    watchdog->storage_failure = watchdog->found;
    end_beat(watchdog, "");
}

static void on_timer(uv_timer_t *timer)
{
    struct watchdog *watchdog = timer->data;

    if (!watchdog->collector)
        end_beat(watchdog, "");
    else if (!watchdog->heartbeat.is_busy)
        jobs_start(&watchdog->heartbeat);
}

static void on_turn(uv_prepare_t *watcher)
{
    struct watchdog *watchdog = CONTAINER_OF(watcher, struct watchdog, turn_watcher);
    uint64_t busy_ns = uv_hrtime() - uv_metrics_idle_time(watcher->loop);

    if (watchdog->busy_ns && busy_ns > watchdog->busy_ns)
        watchdog->longest_turn_ns = MAX(watchdog->longest_turn_ns, busy_ns - watchdog->busy_ns);
    watchdog->busy_ns = busy_ns;
}

void watchdog_start(struct watchdog *watchdog, uv_loop_t *loop, struct collector *collector)
{
    const char *period = getenv("WATCHDOG_USEC"), *pid = getenv("WATCHDOG_PID");
    int64_t period_ms = period && (!pid || strtoll(pid, NULL, 10) == getpid()) ? strtoll(period, NULL, 10) / 1000 : 0;

    *watchdog = (struct watchdog){
        collector, .heartbeat = {run_beat, on_beat_done, collector ? &collector->context.decodings : NULL},
        .notifies_systemd = period_ms > 0};
    uv_loop_configure(loop, UV_METRICS_IDLE_TIME);
    uv_prepare_init(loop, &watchdog->turn_watcher);
    uv_prepare_start(&watchdog->turn_watcher, on_turn);
    uv_unref((uv_handle_t *)&watchdog->turn_watcher);
    uv_timer_init(loop, &watchdog->timer);
    watchdog->timer.data = watchdog;
    uv_timer_start(&watchdog->timer, on_timer, 0,
                   (uint64_t)(period_ms > 0 ? MIN(period_ms / 4 + 1, BEAT_EVERY_MS) : BEAT_EVERY_MS));
    end_beat(watchdog, "READY=1\n");
}

void watchdog_stop(struct watchdog *watchdog)
{
    if (watchdog->timer.data)
        uv_close((uv_handle_t *)&watchdog->timer, NULL);
    notify_systemd("STOPPING=1");
}

bool watchdog_is_alive(const struct watchdog *watchdog)
{
    return time_monotonic_ms() - watchdog->last_heartbeat_ms < DEAD_AFTER_MS;
}
