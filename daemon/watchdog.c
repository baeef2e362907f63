/* daemon/watchdog.c: a timer starts a heartbeat, unless the previous one is still under way. Only the end of a
 * heartbeat sends systemd a keep-alive. So if the loop, the decoders or the writer are stuck, the keep-alives stop, and
 * systemd restarts the daemon. A read-only daemon has no pipeline, so the timer alone is its heartbeat. */
#include "daemon/watchdog.h"

#include <systemd/sd-daemon.h>

#include "core/text.h"
#include "core/threads.h"
#include "daemon/systemd.h"

#define HEARTBEAT_EVERY_MS SECOND_MS
/* With a short WatchdogSec=, heartbeats come more often, so that this many fall into each of its periods. */
#define HEARTBEATS_PER_PERIOD 4
#define DEAD_AFTER_MS (2 * MINUTE_MS)

/* Writes the line that `systemctl status` shows. */
static void format_status(const struct watchdog *watchdog, char *text, size_t size)
{
    size_t up = 0, failing = 0;

    if (!watchdog->collector) {
        snprintf(text, size, "Serving a database, read-only");
        return;
    }
    for (const struct running_target *running = watchdog->collector->targets.first; running; running = running->next) {
        const char *state = running->source->feed.health.state;
        if (running->is_retiring)
            continue;
        up += strcmp(state, TARGET_UP) == 0;
        failing += target_state_is_failing(state);
    }
    snprintf(text, size, "%zu of %zu targets up, %zu failing%s%s", up, watchdog->collector->targets.count, failing,
             watchdog->storage_failure.kind ? "; not storing: " : "", watchdog->storage_failure.message);
}

/* The status is sent only when it has changed, as it has the first time. `prefix` goes in the same message. */
static void end_heartbeat(struct watchdog *watchdog, const char *prefix)
{
    char raw[sizeof watchdog->status], status[sizeof watchdog->status];

    ASSERT_LOOP_THREAD();
    watchdog->last_heartbeat_ms = time_monotonic_ms();
    format_status(watchdog, raw, sizeof raw);
    text_printable(status, sizeof status, bytes_of(raw)); /* A line break would start another assignment. */
    if (strcmp(status, watchdog->status) != 0)
        systemd_notify("%sSTATUS=%s", prefix, status);
    memcpy(watchdog->status, status, sizeof status);
    if (watchdog->sends_keep_alives)
        systemd_notify("WATCHDOG=1");
}

static bool read_storage_failure(struct store *store, void *storage_failure, struct error *err)
{
    *(struct error *)storage_failure = store_failure(store);
    return true;
}

static void run_heartbeat(struct job *job)
{
    struct watchdog *watchdog = CONTAINER_OF(job, struct watchdog, heartbeat);
    struct error err;

    ASSERT_MAY_BLOCK();
    if (!writer_run(&watchdog->collector->context.pipeline.writer, read_storage_failure, &watchdog->found_failure,
                    &err))
        watchdog->found_failure = err;
}

static void on_heartbeat_done(struct job *job)
{
    struct watchdog *watchdog = CONTAINER_OF(job, struct watchdog, heartbeat);

    watchdog->storage_failure = watchdog->found_failure;
    end_heartbeat(watchdog, "");
}

static void on_timer(uv_timer_t *timer)
{
    struct watchdog *watchdog = timer->data;

    if (!watchdog->collector)
        end_heartbeat(watchdog, "");
    else if (!watchdog->heartbeat.is_busy)
        jobs_start(&watchdog->heartbeat);
}

/* Runs before each poll. The clock minus the loop's idle time advances only while the loop works, so its difference
 * between two calls is the length of one turn. */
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
    uint64_t period_us = 0, every_ms = HEARTBEAT_EVERY_MS;

    ASSERT_LOOP_THREAD();
    *watchdog = (struct watchdog){
        .collector = collector,
        .heartbeat = {run_heartbeat, on_heartbeat_done, collector ? &collector->context.decodings : NULL},
        .sends_keep_alives = sd_watchdog_enabled(false, &period_us) > 0,
    };
    if (watchdog->sends_keep_alives) /* The 1 keeps the interval above 0, with which the timer would not repeat. */
        every_ms = MIN(period_us / 1000 / HEARTBEATS_PER_PERIOD + 1, every_ms);
    uv_loop_configure(loop, UV_METRICS_IDLE_TIME);
    uv_prepare_init(loop, &watchdog->turn_watcher);
    uv_prepare_start(&watchdog->turn_watcher, on_turn);
    uv_unref((uv_handle_t *)&watchdog->turn_watcher);
    uv_timer_init(loop, &watchdog->timer);
    watchdog->timer.data = watchdog;
    uv_timer_start(&watchdog->timer, on_timer, 0, every_ms);
    end_heartbeat(watchdog, "READY=1\n");
}

void watchdog_stop(struct watchdog *watchdog)
{
    ASSERT_LOOP_THREAD();
    if (watchdog->timer.data)
        uv_close((uv_handle_t *)&watchdog->timer, NULL);
    systemd_notify("STOPPING=1");
}

bool watchdog_is_alive(const struct watchdog *watchdog)
{
    return time_monotonic_ms() - watchdog->last_heartbeat_ms < DEAD_AFTER_MS;
}
