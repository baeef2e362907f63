/* sources/ticker.h: a timer that keeps to a target's interval, and notices when the process has not run for a while.
 * Use it on the loop thread only. */
#pragma once

#include <stdint.h>
#include <uv.h>

/* Calls `on_tick` at each multiple of the interval after the first time. Close `timer` to stop it. */
struct ticker {
    uv_timer_t timer;
    int64_t interval_ms;
    int64_t next_ms;      /* This is by the loop's clock. */
    int64_t next_boot_ms; /* This is the same moment by time_since_boot_ms(), unless the host is suspended first. */
    /* `late_ms` is the time since the tick was due. It is long if the process was stopped or the host was suspended,
     * and the ticks of that time are not made up for. A step of the wall clock does not count. */
    void (*on_tick)(struct ticker *ticker, int64_t late_ms);
};

void ticker_start(struct ticker *ticker, uv_loop_t *loop, int64_t delay_ms, int64_t interval_ms,
                  void (*on_tick)(struct ticker *ticker, int64_t late_ms));
