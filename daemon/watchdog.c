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

void notify_manager(const char *format, ...)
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

static void describe(const struct pulse *pulse, char *text, size_t size)
{
    size_t up = 0, failing = 0;

    if (!pulse->collector) {
        snprintf(text, size, "Serving a database, read-only");
        return;
    }
    for (const struct running_target *running = pulse->collector->targets.first; running; running = running->next) {
        const char *state = running->source->feed.journal.state;
        up += !running->is_retiring && strcmp(state, TARGET_UP) == 0;
        failing += !running->is_retiring && target_state_is_failing(state);
    }
    snprintf(text, size, "%zu of %zu targets up, %zu failing%s%s", up, pulse->collector->targets.count, failing,
             pulse->trouble.kind ? "; not storing: " : "", pulse->trouble.message);
}

static void end_beat(struct pulse *pulse, const char *news)
{
    char raw[sizeof pulse->status], status[sizeof pulse->status];

    pulse->last_beat_ms = time_monotonic_ms();
    describe(pulse, raw, sizeof raw);
    text_printable(status, sizeof status, bytes_of(raw));
    if (strcmp(status, pulse->status) != 0)
        notify_manager("%sSTATUS=%s", news, status);
    memcpy(pulse->status, status, sizeof status);
    if (pulse->feeds_watchdog)
        notify_manager("WATCHDOG=1");
}

static bool find_trouble(struct store *store, void *trouble, struct error *err)
{
    *(struct error *)trouble = store_trouble(store);
    return true;
}

static void run_beat(struct job *job)
{
    struct pulse *pulse = CONTAINER_OF(job, struct pulse, beat);
    struct error err;

    if (!writer_run(&pulse->collector->context.pipeline.writer, find_trouble, &pulse->found, &err))
        pulse->found = err;
}

static void on_beat_done(struct job *job)
{
    struct pulse *pulse = CONTAINER_OF(job, struct pulse, beat);

    pulse->trouble = pulse->found;
    end_beat(pulse, "");
}

static void on_timer(uv_timer_t *timer)
{
    struct pulse *pulse = timer->data;

    if (!pulse->collector)
        end_beat(pulse, "");
    else if (!pulse->beat.is_busy)
        jobs_start(&pulse->beat);
}

static void on_turn(uv_prepare_t *watcher)
{
    struct pulse *pulse = CONTAINER_OF(watcher, struct pulse, turn_watcher);
    uint64_t busy_ns = uv_hrtime() - uv_metrics_idle_time(watcher->loop);

    if (pulse->busy_ns && busy_ns > pulse->busy_ns)
        pulse->longest_turn_ns = MAX(pulse->longest_turn_ns, busy_ns - pulse->busy_ns);
    pulse->busy_ns = busy_ns;
}

void pulse_start(struct pulse *pulse, uv_loop_t *loop, struct collector *collector)
{
    const char *period = getenv("WATCHDOG_USEC"), *pid = getenv("WATCHDOG_PID");
    int64_t period_ms = period && (!pid || strtoll(pid, NULL, 10) == getpid()) ? strtoll(period, NULL, 10) / 1000 : 0;

    *pulse =
        (struct pulse){collector, .beat = {run_beat, on_beat_done, collector ? &collector->context.decodings : NULL},
                       .feeds_watchdog = period_ms > 0};
    uv_loop_configure(loop, UV_METRICS_IDLE_TIME);
    uv_prepare_init(loop, &pulse->turn_watcher);
    uv_prepare_start(&pulse->turn_watcher, on_turn);
    uv_unref((uv_handle_t *)&pulse->turn_watcher);
    uv_timer_init(loop, &pulse->timer);
    pulse->timer.data = pulse;
    uv_timer_start(&pulse->timer, on_timer, 0,
                   (uint64_t)(period_ms > 0 ? MIN(period_ms / 4 + 1, BEAT_EVERY_MS) : BEAT_EVERY_MS));
    end_beat(pulse, "READY=1\n");
}

void pulse_stop(struct pulse *pulse)
{
    if (pulse->timer.data)
        uv_close((uv_handle_t *)&pulse->timer, NULL);
    notify_manager("STOPPING=1");
}

bool pulse_is_alive(const struct pulse *pulse)
{
    return time_monotonic_ms() - pulse->last_beat_ms < DEAD_AFTER_MS;
}
