/* daemon/watchdog.h: tells whether the pipeline moves, to systemd and to /healthz. Loop thread only.
 *
 * A beat is a job that goes the way of a profile: through the decoders' queue and a turn of the writer. It counts even
 * if the commit fails, as a restart does not mend a full disk. */
#pragma once

#include "daemon/collector.h"

struct watchdog {
    struct collector *collector; /* NULL if the daemon only serves a database. */
    uv_timer_t timer;
    struct job heartbeat;
    int64_t last_heartbeat_ms; /* Monotonic. */
    bool notifies_systemd;
    struct error storage_failure; /* Why nothing is stored. Its kind is 0 if all is well. */
    struct error found;           /* The beat's. */
    char status[640];
    /* The longest that the loop has worked without a look at its sockets. */
    uv_prepare_t turn_watcher;
    uint64_t busy_ns, longest_turn_ns;
};

/* Also says that the daemon is ready. It must outlive the loop. */
void watchdog_start(struct watchdog *watchdog, uv_loop_t *loop, struct collector *collector);
/* Accepts one that is all zeros. */
void watchdog_stop(struct watchdog *watchdog);
bool watchdog_is_alive(const struct watchdog *watchdog);

/* One datagram of sd_notify(3), if the service manager listens. Loop thread. A run of failures is logged once. */
void notify_systemd(const char *format, ...) PRINTF_LIKE(1);
