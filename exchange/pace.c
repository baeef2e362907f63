/* exchange/pace.c: the rate is halved when the destination objects, and grows slowly while it holds the sender back. It
 * has no upper limit, so a host that produces much can use a destination that allows much. */
#include "exchange/pace.h"

#include "core/bytes.h"
#include "core/times.h"

#define FIRST_BYTES_PER_SECOND (2.0 * MIB) /* This is half of Pyroscope's default limit. */
#define LEAST_BYTES_PER_SECOND (64.0 * KIB)
#define CREDIT_MS 250      /* After a pause, this much time's worth of bytes causes no wait. */
#define GROWTH_SHARE 0.125 /* The rate grows by this share of itself in a second. */

void pace_init(struct pace *pace)
{
    *pace = (struct pace){.bytes_per_second = FIRST_BYTES_PER_SECOND};
}

size_t pace_burst_bytes(const struct pace *pace)
{
    return (size_t)(pace->bytes_per_second / 2);
}

void pace_spend(struct pace *pace, size_t bytes, int64_t sent_ms, bool is_throttled)
{
    if (is_throttled)
        pace->bytes_per_second = MAX(pace->bytes_per_second / 2, LEAST_BYTES_PER_SECOND);
    int64_t from_ms = MAX(pace->due_ms, is_throttled ? sent_ms : sent_ms - CREDIT_MS);
    pace->due_ms = from_ms + (int64_t)((double)bytes * SECOND_MS / pace->bytes_per_second);
    /* If the rate grew while it holds nothing back, a backlog after a quiet day would start at full speed. */
    bool holds_back = pace->due_ms > time_monotonic_ms() || bytes >= pace_burst_bytes(pace) / 2;
    if (holds_back && !is_throttled)
        pace->bytes_per_second += (double)bytes * GROWTH_SHARE;
}
