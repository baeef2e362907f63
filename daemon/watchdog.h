/* daemon/watchdog.h: tells whether the pipeline moves, to systemd and to /healthz. Loop thread only.
 *
 * A beat is a job that goes the way of a profile: through the decoders' queue and a turn of the writer. It counts even
 * if the commit fails, as a restart does not mend a full disk. */
#pragma once

#include "daemon/collector.h"

struct pulse {
    struct collector *collector; /* NULL if the daemon only serves a database. */
    uv_timer_t timer;
    struct job beat;
    int64_t last_beat_ms; /* Monotonic. */
    bool feeds_watchdog;
    struct error trouble; /* Why nothing is stored. Its kind is 0 if all is well. */
    struct error found;   /* The beat's. */
    char status[640];
    /* The longest that the loop has worked without a look at its sockets. */
    uv_prepare_t turn_watcher;
    uint64_t busy_ns, longest_turn_ns;
};

/* Also says that the daemon is ready. It must outlive the loop. */
void pulse_start(struct pulse *pulse, uv_loop_t *loop, struct collector *collector);
/* Accepts one that is all zeros. */
void pulse_stop(struct pulse *pulse);
bool pulse_is_alive(const struct pulse *pulse);

/* One datagram of sd_notify(3), if the service manager listens. Loop thread. A run of failures is logged once. */
void notify_manager(const char *format, ...) PRINTF_LIKE(1);
