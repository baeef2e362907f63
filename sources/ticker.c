/* sources/ticker.c: each tick sets the timer for the next. A repeating timer would drift, and targets that were spread
 * across the interval would bunch up over time. */
#include "sources/ticker.h"

#include "core/times.h"

static void on_timer(uv_timer_t *timer);

static void set_timer(struct ticker *ticker)
{
    uv_timer_start(&ticker->timer, on_timer, (uint64_t)(ticker->next_ms - (int64_t)uv_now(ticker->timer.loop)), 0);
    /* The two clocks differ by the time that the host has spent suspended. */
    ticker->next_boot_ms = ticker->next_ms + time_since_boot_ms() - time_monotonic_ms();
}

static void on_timer(uv_timer_t *timer)
{
    struct ticker *ticker = CONTAINER_OF(timer, struct ticker, timer);

    uv_update_time(timer->loop); /* Otherwise a pause in the middle of a turn would make two ticks late. */
    int64_t late_ms = MAX(time_since_boot_ms() - ticker->next_boot_ms, 0);
    int64_t missed_ticks = MAX((int64_t)uv_now(timer->loop) - ticker->next_ms, 0) / ticker->interval_ms;
    ticker->next_ms += (missed_ticks + 1) * ticker->interval_ms;
    set_timer(ticker);
    ticker->on_tick(ticker, late_ms);
}

void ticker_start(struct ticker *ticker, uv_loop_t *loop, int64_t delay_ms, int64_t interval_ms,
                  void (*on_tick)(struct ticker *ticker, int64_t late_ms))
{
    *ticker =
        (struct ticker){.interval_ms = interval_ms, .next_ms = (int64_t)uv_now(loop) + delay_ms, .on_tick = on_tick};
    uv_timer_init(loop, &ticker->timer);
    set_timer(ticker);
}
