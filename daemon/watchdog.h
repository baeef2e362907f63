/* daemon/watchdog.h: finds out whether the pipeline still moves, and reports that to systemd, /healthz and /readyz.
 * Use it on the loop thread only.
 *
 * A heartbeat is a job that takes the same path as a profile: through the decoders' queue and a turn of the writer. It
 * counts even if the commit fails, because a restart would not fix a full disk. */
#pragma once

#include "daemon/collector.h"

struct watchdog {
    struct collector *collector; /* It is NULL if the daemon only serves a database. */
    uv_timer_t timer;
    struct job heartbeat;
    int64_t last_heartbeat_ms;    /* This is by the monotonic clock. */
    bool sends_keep_alives;       /* The unit has WatchdogSec=, so systemd expects a message for each heartbeat. */
    struct error storage_failure; /* It says why nothing is stored. Its kind is 0 if all is well. */
    struct error found_failure;   /* The heartbeat's worker writes this, and the loop thread then copies it above. */
    char status[640];             /* This is the status line that systemd was last sent. */

    /* These measure the longest time that the loop has worked without polling its sockets. */
    uv_prepare_t turn_watcher;
    uint64_t busy_ns, longest_turn_ns;
};

/* Also tells systemd that the daemon is ready. The watchdog must outlive the loop. */
void watchdog_start(struct watchdog *watchdog, uv_loop_t *loop, struct collector *collector);
/* Also tells systemd that the daemon is stopping. Accepts a watchdog that is all zeros. */
void watchdog_stop(struct watchdog *watchdog);
/* Whether a heartbeat has completed recently. */
bool watchdog_is_alive(const struct watchdog *watchdog);
